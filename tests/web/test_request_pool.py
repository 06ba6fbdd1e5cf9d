"""The web server's threads take turns, so that on SQLite quick requests run one at a time."""

import sys
from contextlib import contextmanager
from threading import Barrier, Event
from types import SimpleNamespace

from schedapp.cli.server.request_pool import RequestPool


@contextmanager
def pool_of(threads, turn_seconds):
    pool = RequestPool(threads, turn_seconds)
    yield lambda service: pool.add(SimpleNamespace(service=service))
    pool.close(seconds=60)


def test_a_request_waits_while_anothers_turn_lasts_and_no_longer_than_that_one_takes():
    first_may_end, second = Event(), Event()
    with pool_of(4, turn_seconds=600) as request:
        request(first_may_end.wait)
        request(second.set)
        assert not second.wait(0.05)
        first_may_end.set()
        assert second.wait(60)
        request((third := Event()).set)
        assert third.wait(60)


def test_slow_requests_get_every_thread():
    all_under_way = Barrier(5, timeout=60)
    with pool_of(4, turn_seconds=0.001) as request:
        for _ in range(50):
            for _ in range(4):
                request(all_under_way.wait)
            all_under_way.wait()
    assert not all_under_way.broken


def test_a_request_that_raises_costs_no_thread(caplog):
    with pool_of(1, turn_seconds=600) as request:
        request(sys.exit)
        request((later := Event()).set)
        assert later.wait(60)
    assert "could not be answered" in caplog.text
