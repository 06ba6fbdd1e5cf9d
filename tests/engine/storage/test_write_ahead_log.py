"""A project's SQLite file is put in WAL mode by our first command, perhaps while the project is writing to it."""

import sqlite3
from contextlib import closing

import pytest
from django.db import OperationalError
from django.db.utils import ConnectionHandler

from schedapp import home


@pytest.fixture
def writer(tmp_path, django_db_blocker):
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as other, django_db_blocker.unblock():
        other.executescript("CREATE TABLE orders (id); BEGIN IMMEDIATE; INSERT INTO orders VALUES (1)")
        yield other


def journal_mode(path, **options):
    settings = home.tuned({"ENGINE": home.SQLITE, "NAME": str(path), "OPTIONS": options})
    with closing(ConnectionHandler({"default": settings})["default"]) as ours:
        return ours.cursor().execute("PRAGMA journal_mode").fetchone()[0]


def test_it_waits_for_the_projects_writer(tmp_path, writer, monkeypatch):
    monkeypatch.setattr(home.time, "sleep", lambda _: writer.commit())
    assert journal_mode(tmp_path / "shop.db") == "wal"


def test_it_waits_no_longer_than_the_time_out(tmp_path, writer):
    with pytest.raises(OperationalError, match="database is locked"):
        journal_mode(tmp_path / "shop.db", timeout=0.05)
