"""Write transactions. They run one at a time on both databases, so every limit and every check holds exactly."""

import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from datetime import UTC, datetime
from enum import Enum
from typing import TypeVar

from django.db import DatabaseError, connections, transaction

from schedapp.engine.sqlite_lock import atomic_without_backing_off
from schedapp.models import sql

BATCH = 500  # Triggers that one transaction changes, where there may be very many.
_GIVE_WAY_SECONDS = 0.025  # How often SQLite's own wait tries again at first. A project's writes wait like that.
_Item = TypeVar("_Item")


class Lock(Enum):
    """A writer holds both of PostgreSQL's locks, unless it is one of two kinds that cannot touch each other's rows."""

    WORK = "pg_advisory_xact_lock(378093)"  # Changes only runs that exist, and what follows from them.
    # Only creates runs that depend on no other run. It is always taken last, so nest nothing in it.
    FIRE = "pg_advisory_xact_lock(378094)"
    BOTH = f"{WORK}, {FIRE}"
    # Only inserts rows that a scheduler takes up later. It may be part of a caller's transaction, of any length.
    NONE = ""


# The queue's tables swing between empty and huge faster than statistics follow, so the planner is told to use indexes.
_BEGIN = """SET LOCAL idle_in_transaction_session_timeout = '{idle_timeout}s'; SET LOCAL jit = off;
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_hashjoin = off;
    SET LOCAL enable_mergejoin = off; SET LOCAL plan_cache_mode = force_generic_plan;
    SELECT {locks}, clock_timestamp()"""
_HOLDS_A_LOCK = """SELECT 1 FROM pg_locks
    WHERE pid = pg_backend_pid() AND locktype = 'advisory' AND objid IN (378093, 378094)"""
_holds_both = ContextVar("holds_both", default=False)


@contextmanager
def write_transaction(idle_timeout: int = 60, lock: Lock = Lock.BOTH) -> Iterator[datetime]:
    """SQLite has one writer anyway; on PostgreSQL locks that end with the transaction do the same.

    PostgreSQL drops a holder that falls silent for `idle_timeout` seconds, so a frozen process cannot stop the rest.
    It yields the time at which it got the lock, which spares the worker a query.
    Nothing is withheld inside it, since one team's change can start another's work.
    """
    begins_on_sqlite = not (sql.is_postgres() or sql.connection.in_atomic_block)
    atomic = atomic_without_backing_off() if begins_on_sqlite else transaction.atomic(sql.ALIAS)
    with _dropping_failed_cursors(), sql.reading(), atomic:
        if sql.is_postgres() and lock != Lock.NONE:
            now = sql.begin_with(_BEGIN.format(idle_timeout=idle_timeout, locks=lock.value))[0][-1].astimezone(UTC)
        else:
            now = datetime.now(UTC)
        token = _holds_both.set(_holds_both.get() or lock == Lock.BOTH)
        try:
            yield now
        finally:
            _holds_both.reset(token)


@contextmanager
def _dropping_failed_cursors() -> Iterator[None]:
    """Free the cursor that an error's traceback holds, here and not in whichever thread collects the garbage.

    Python 3.11 needs the cursor's SQLite connection for that. A thread that has the write lock would wait for a
    connection that is itself waiting for the lock, and stop every writer until that one times out.
    """
    try:
        yield
    except DatabaseError as error:
        traceback.clear_frames(error.__traceback__)
        raise


def under_write_lock() -> AbstractContextManager[object]:
    """Join the write transaction that is open, or begin one. Joining makes no savepoint, so an error undoes nothing."""
    return nullcontext() if _holds_both.get() else write_transaction()


def in_batches(items: Sequence[_Item], size: int | None = None) -> Iterator[Sequence[_Item]]:
    """Yield batches to write in a transaction each, and let fires through between them."""
    size = size or BATCH
    for start in range(0, len(items), size):
        began = time.monotonic()
        yield items[start : start + size]
        if start + size < len(items) and not (sql.is_postgres() or sql.connection.in_atomic_block):
            time.sleep(min(time.monotonic() - began, _GIVE_WAY_SECONDS))


def locks_would_outlast_call() -> bool:
    """Whether a transaction is open on PostgreSQL, so that any lock taken now would be held until it ends."""
    return sql.is_postgres() and transaction.get_connection(sql.ALIAS).in_atomic_block


def apart_from_caller(work: Callable[[], object]) -> None:
    """Do work that takes the write locks, without leaving them to the caller's open transaction.

    On PostgreSQL it then has a connection of its own, and stands even if the caller rolls back.
    """
    # A caller that has the locks already, as a `TestCase` may, would wait for itself.
    if not locks_would_outlast_call() or sql.query(_HOLDS_A_LOCK):
        work()
        return
    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(work)
        thread.submit(connections.close_all)
    done.result()


def after_commit(work: Callable[[], object]) -> None:
    """A fault in the work is only logged, since what was committed stands."""
    transaction.on_commit(work, sql.ALIAS, robust=True)
