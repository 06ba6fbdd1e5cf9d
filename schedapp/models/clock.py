"""The time that pages, commands and loops pass to everything else."""

from datetime import UTC, datetime

from schedapp.models import sql


def current_time() -> datetime:
    """On PostgreSQL, read the database's clock, so that a machine whose own is wrong does no harm."""
    if sql.is_postgres():
        moment: datetime = sql.prepared("SELECT clock_timestamp()")[0][0]
        return moment.astimezone(UTC)
    return datetime.now(UTC)
