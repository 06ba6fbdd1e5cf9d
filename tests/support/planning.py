"""A world whose clock the planning pages and routes read too."""

import sys

import pytest

from schedapp.models import Process


def add_worker(now, slots):
    Process.objects.create(name="worker", role="worker", host="host", pid=1, started_at=now, seen_at=now, slots=slots)


@pytest.fixture
def stopped_clock(world, monkeypatch):
    import schedapp.urls  # noqa: F401  Loads every page and route, so that each can be patched.

    for name, module in list(sys.modules.items()):
        # Sessions expire by the real clock.
        is_door = name.startswith(("schedapp.web.", "schedapp.api.routes.")) and name != "schedapp.web.sessions"
        if is_door and hasattr(module, "current_time"):
            monkeypatch.setattr(module, "current_time", lambda: world.now)
    return world
