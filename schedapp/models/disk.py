"""How much room a SQLite database has on its disk. PostgreSQL's disk cannot be seen from here."""

import shutil
from pathlib import Path
from typing import NamedTuple

from schedapp.models.sql import connection

_MOST_RESERVED = 500_000_000


class Disk(NamedTuple):
    free: int
    reserve: int  # Logs are removed to keep this many bytes free.


def database_file(suffix: str = "") -> Path:
    return Path(f"{connection.settings_dict['NAME']}{suffix}")


def file_size(suffix: str = "") -> int:
    try:
        return database_file(suffix).stat().st_size
    except FileNotFoundError:
        return 0


def database_disk() -> Disk:
    usage = shutil.disk_usage(database_file().resolve().parent)
    return Disk(usage.free, min(_MOST_RESERVED, usage.total // 3))
