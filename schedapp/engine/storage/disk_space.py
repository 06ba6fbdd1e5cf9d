"""Makes a SQLite database give disk space back: its free pages always, and its oldest logs if the disk is filling."""

import logging
import os
from contextlib import suppress

from django.db import OperationalError
from django.db.models import Max
from django.db.models.functions import Length

from schedapp.engine.transactions import write_transaction
from schedapp.models import Attempt, LogChunk, Setting, sql
from schedapp.models.disk import database_disk, database_file, file_size
from schedapp.models.fields import to_micros
from schedapp.models.installation import REMOVED_UNTIL

log = logging.getLogger(__name__)

# Deleting writes about twice as much to the write-ahead log as it frees, so each batch is small.
_BYTES_AT_ONCE = 2_000_000
_CHUNKS_AT_ONCE = 2000
_SLOW_TO_REWRITE_BYTES = 50_000_000
_BALLAST_BYTES = 32_000_000


def enable_auto_vacuum() -> None:
    """Make the file shrink whenever rows are deleted. A file that was made without this is rewritten once."""
    if sql.is_postgres() or _pragma("auto_vacuum"):
        return
    size = used_bytes()
    try:
        # VACUUM makes a temporary copy, and then passes all of it through the write-ahead log.
        if database_disk().free < 2 * size:
            raise OperationalError(f"it needs {2 * size:,} bytes free")
        if size > _SLOW_TO_REWRITE_BYTES:
            log.info("Rewriting the database once, so that pruning can shrink it.")
        sql.query("PRAGMA auto_vacuum=FULL")
        sql.query("VACUUM")
    except OperationalError as error:
        log.warning("The database cannot shrink until it is rewritten, which the next start tries again: %s", error)


def used_bytes() -> int:
    """Count what is still in the write-ahead log, and not the free pages of a file without auto-vacuum."""
    return (_pragma("page_count") - _pragma("freelist_count")) * _pragma("page_size")


def _pragma(name: str) -> int:
    return int(sql.query(f"PRAGMA {name}")[0][0])


def remove_oldest_logs() -> bool:
    """Delete one batch in the order of writing, so that a log loses its start first. Return whether there was any."""
    with write_transaction():
        chunks = LogChunk.objects.order_by("id").values_list("id", "attempt_id", Length("data"))
        last_id, attempts, size = 0, set(), 0
        for chunk_id, attempt_id, length in chunks[:_CHUNKS_AT_ONCE]:
            last_id, size = chunk_id, size + length
            attempts.add(attempt_id)
            if size >= _BYTES_AT_ONCE:
                break
        if not attempts:
            return False
        LogChunk.objects.filter(pk__lte=last_id).delete()
        started = Attempt.objects.filter(pk__any=attempts).aggregate(last=Max("started_at"))["last"]
        Setting.write(REMOVED_UNTIL, max(to_micros(started) if started else 0, Setting.read(REMOVED_UNTIL, 0)))
    return True


def adjust_ballast() -> None:
    """Keep a filler file beside a large database, and delete it when the disk is full.

    Deleting logs itself needs room, which another program could take between two looks at the disk.
    """
    ballast, smaller = database_file("-ballast"), min(database_disk().free, file_size())
    if smaller < _BALLAST_BYTES / 2:
        ballast.unlink(missing_ok=True)
    elif smaller > 2 * _BALLAST_BYTES and not ballast.exists():
        with suppress(OSError):
            ballast.write_bytes(os.urandom(_BALLAST_BYTES))  # A disk that compresses would store zeros in no room.
