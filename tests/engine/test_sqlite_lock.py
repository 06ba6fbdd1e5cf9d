"""A writer finds SQLite's lock even if it is free only for a moment. The clock is a stand-in."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from django.db import OperationalError

from schedapp.engine import sqlite_lock
from schedapp.engine.isolation import is_outage
from schedapp.engine.transactions import write_transaction
from schedapp.models import Setting, sql
from schedapp.models.disk import database_file

pytestmark = [pytest.mark.once, pytest.mark.django_db(transaction=True)]


@pytest.fixture
def other_writer(monkeypatch):
    """It has the lock, except from `free_from` for a millisecond."""
    with closing(sqlite3.connect(database_file(), isolation_level=None, timeout=0)) as other:
        writer = SimpleNamespace(now=0.0, free_from=float("inf"))

        def sleep(seconds):
            writer.now += seconds
            if writer.free_from <= writer.now < writer.free_from + 0.001:
                other.execute("ROLLBACK")

        other.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr(sqlite_lock, "time", SimpleNamespace(monotonic=lambda: writer.now, sleep=sleep))
        yield writer


@pytest.mark.parametrize("free_from", [0.004, 0.25, 1.5])
def test_a_writer_gets_in_between_the_transactions_of_a_loop(other_writer, free_from):
    other_writer.free_from = free_from
    with write_transaction():
        Setting.write("key", 1)
    assert other_writer.now < free_from + 0.001
    assert Setting.objects.get(key="key").value == 1


def test_it_gives_up_at_the_connections_time_out_and_leaves_that_as_it_was(other_writer):
    with pytest.raises(OperationalError, match="locked") as caught, write_transaction():
        pass
    assert is_outage(caught.value)
    assert other_writer.now == pytest.approx(30, abs=0.1)
    assert sql.query("PRAGMA busy_timeout") == [(30_000,)]
