"""On SQLite, the web server runs quick requests one at a time."""

from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import pytest

from schedapp.cli.server import turns


@pytest.mark.parametrize(("turn_seconds", "order"), [(60, ["first", "second"]), (0.001, ["second", "first"])])
def test_a_request_waits_for_another_only_while_that_ones_turn_lasts(monkeypatch, turn_seconds, order):
    monkeypatch.setattr(turns, "_TURN_SECONDS", turn_seconds)
    has_begun, may_end, ended = Event(), Event(), []

    @turns.taking_turns
    def application(name, _):
        if name == "first":
            has_begun.set()
            may_end.wait()
        ended.append(name)

    with ThreadPoolExecutor(2) as threads:
        threads.submit(application, "first", None)
        has_begun.wait()
        wait([threads.submit(application, "second", None)], 0.05 if order[0] == "first" else 60)
        may_end.set()
    assert ended == order
