"""Puts a recorded installation back as its release left it. Its key, passwords and tokens guard nothing else."""

import os
import shutil
import socket
from contextlib import closing

SECRET = "quince-harbour-1987"
PASSWORD = "plum-orbit-4-window"
# These stand in a recording for the folder and the machine in which it was made.
FOLDER, HOST = "/srv/recorded-jobs", "recorded-host"


def put_back(recording, installation):
    """`installation` is new and empty. Returns the token that works and the one that was revoked."""
    is_postgres = bool(installation.env.get("SCHEDAPP_DATABASE_URL"))
    saved = recording / ("postgres" if is_postgres else "sqlite")
    script = (saved / "database.sql").read_text()
    script = script.replace(FOLDER, str(installation.folder)).replace(HOST, socket.gethostname())
    (installation.home / "wakeups").mkdir(parents=True)
    shutil.copy(saved / "secret.key", installation.home)
    with closing(installation.connect()) as connection:
        if is_postgres:
            connection.execute(script)
            # This is the original database, so it must not be held as a restored copy would be.
            connection.execute(
                "UPDATE public.schedapp_setting SET value = 'public.schedapp_setting'::regclass::oid::text"
                " WHERE key = 'table_id'"
            )
        else:
            connection.executescript(f"PRAGMA journal_mode=WAL; {script}")
    # Processes that are killed leave their named pipes behind.
    for (name,) in installation.query("SELECT name FROM schedapp_process"):
        os.mkfifo(installation.home / "wakeups" / name)
    return (saved / "tokens.txt").read_text().split()
