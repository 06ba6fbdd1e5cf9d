"""Makes pages and routes read the time from `world`."""

from datetime import datetime

import pytest

from schedapp.models import clock


@pytest.fixture
def shown_world(world, monkeypatch):
    class WorldClock(datetime):
        @classmethod
        def now(cls, tz=None):
            return world.now

    # Only the clock's own view of the database changes, so that it does not ask PostgreSQL for the time.
    monkeypatch.setattr(clock, "sql", type("sql", (), {"is_postgres": staticmethod(lambda: False)}))
    monkeypatch.setattr(clock, "datetime", WorldClock)
    return world
