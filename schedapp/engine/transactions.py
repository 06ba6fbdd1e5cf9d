"""Write transactions. They run one at a time on both databases, so every limit and every check holds exactly."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from schedapp.models import sql

# The queue's tables swing between empty and huge faster than statistics follow, so the planner is told to use indexes.
_BEGIN = """SELECT set_config('idle_in_transaction_session_timeout', ?, true), pg_advisory_xact_lock(378093),
    set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
    set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
    set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)"""


@contextmanager
def writing(patience: int = 60) -> Iterator[None]:
    """SQLite has one writer anyway; on PostgreSQL a lock that ends with the transaction does the same.

    PostgreSQL drops a holder that falls silent for `patience` seconds, so a frozen process cannot stop the rest.
    """
    with transaction.atomic():
        if sql.is_postgres():
            sql.often(_BEGIN, f"{patience}s")
        yield
