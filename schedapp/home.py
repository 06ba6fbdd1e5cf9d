"""The folder that holds an installation's database, key and working state. Only `create_home` makes anything."""

import os
import secrets
import sqlite3
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from schedapp import environment

SQLITE = "django.db.backends.sqlite3"


class _WalConnection(sqlite3.Connection):
    """Puts the file in WAL mode. SQLite does not wait for another writer to do that, whatever the time-out."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        until = time.monotonic() + options["timeout"]
        while True:
            try:
                self.execute("PRAGMA journal_mode=WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > until:
                    raise
            time.sleep(0.01)


def home_folder() -> Path:
    return Path(os.environ.get("SCHEDAPP_HOME") or platformdirs.user_data_dir("schedapp")).expanduser().absolute()


def chosen_database() -> dict[str, Any]:
    return environment.database() or {"ENGINE": SQLITE, "NAME": str(home_folder() / "schedapp.db")}


def tuned(database: dict[str, Any]) -> dict[str, Any]:
    """Return a database's settings with those that the scheduler, the worker and the commands rely on."""
    given = dict(database.get("OPTIONS", {}))
    given.pop("pool", None)  # Its connections would be shared across a fork.
    if database.get("ENGINE") == SQLITE:
        options: dict[str, Any] = {
            "transaction_mode": "IMMEDIATE",  # A transaction that reads first could not wait for the write lock.
            "timeout": 30,
            "factory": _WalConnection,
            # FULL, or a power cut could undo a finished run; macOS needs fullfsync for that too.
            # For checkpoints see engine/storage/checkpoints.py.
            "init_command": "PRAGMA synchronous=FULL; PRAGMA fullfsync=ON;"
            " PRAGMA wal_autocheckpoint=0; PRAGMA journal_size_limit=8000000",
        }
        options["init_command"] = f"{given.pop('init_command', '')}; {options['init_command']}"
    else:
        options = {"connect_timeout": 5, "tcp_user_timeout": 20_000}
        # Without these, a process would wait many minutes for a database whose machine has vanished.
        options |= {"keepalives_idle": 5, "keepalives_interval": 5, "keepalives_count": 3}
    return database | {
        "OPTIONS": options | given,
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
        "DISABLE_SERVER_SIDE_CURSORS": True,  # They do not survive PgBouncer's transaction mode.
    }


def sqlite_file() -> Path | None:
    """Return the database's file, or None on PostgreSQL."""
    database = chosen_database()
    return Path(database["NAME"]) if database.get("ENGINE") == SQLITE else None


def secret_key() -> str:
    """Return the key, which is empty if there is none yet."""
    return os.environ.get("SCHEDAPP_SECRET_KEY") or read_key(home_folder() / "secret.key")


def read_key(path: Path) -> str:
    try:
        return path.read_text().strip()
    except FileNotFoundError:
        return ""


def create_home() -> None:
    """Make whichever of the home, the key and an empty SQLite file are missing, for their owner's eyes only."""
    home, database = home_folder(), sqlite_file()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not secret_key():
        # Linked into place, so that processes starting together agree on one complete key.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft:
            draft.write(secrets.token_urlsafe(48) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, home / "secret.key")
    if database and not database.exists():
        database.touch(0o600)
