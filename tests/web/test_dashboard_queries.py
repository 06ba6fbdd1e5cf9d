"""Counted beneath Django, so that hand-written SQL is counted too."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from schedapp.models import sql


def grow(world, size):
    """Triggers that fail, run, skip and wait, in equal numbers."""
    triggers = [{"name": "t", "cron": "* * * * *", "timezone": "Europe/London"}]
    for kind in ("failing", "running", "waiting"):
        jobs = [{"name": f"{kind}-{size}-{number}", "shell": "true", "triggers": triggers} for number in range(size)]
        if kind == "waiting":
            jobs = [job | {"queue": "idle", "triggers": [{"name": "t", "cron": "@once"}]} for job in jobs]
        world.deploy({"jobs": jobs}, source=f"{kind}-{size}")
        for _ in range(4):
            world.tick("+1m")
            if kind != "waiting":
                claimed = world.claim()
                world.finish(claimed if kind == "failing" else [], "failed", "It broke.")


@pytest.mark.parametrize("path", ["/", "/problems/", "/triggers/", "/search/?q=t", "/triggers/{}/"])
def test_the_number_of_queries_does_not_grow_with_the_rows(pages, shown_world, monkeypatch, path):
    client, raw, query, counts = pages(), [], sql.query, []
    monkeypatch.setattr(sql, "query", lambda *arguments: raw.append(arguments) or query(*arguments))
    for size in (1, 30):
        grow(shown_world, size)
        address = path.format(shown_world.trigger("failing-1-0").pk)
        client.get(address)
        raw.clear()
        with CaptureQueriesContext(connection) as captured:
            assert client.get(address).status_code == 200
        counts.append(len(captured) + len(raw))
    assert counts[1] <= counts[0] <= 50
