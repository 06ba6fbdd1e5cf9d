"""Write transactions. They run one at a time on both databases, so every limit and every check holds exactly."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from schedapp.models import sql

_LOCK = 0x5C4ED


@contextmanager
def writing(patience: int = 60) -> Iterator[None]:
    """SQLite has one writer anyway; on PostgreSQL a lock that ends with the transaction does the same.

    PostgreSQL drops a holder that falls silent for `patience` seconds, so a frozen process cannot stop the rest.
    """
    with transaction.atomic():
        if sql.is_postgres():
            statement = "SELECT set_config('idle_in_transaction_session_timeout', ?, true), pg_advisory_xact_lock(?)"
            sql.query(statement, f"{patience}s", _LOCK)
        yield
