"""`--wait` while its server restarts."""

import io
from types import SimpleNamespace

import pytest

from schedapp.cli.client import patience
from schedapp.cli.commands.runs import logs
from schedapp.client.http import Server
from schedapp.client.replies import CallFailed, ServerAway
from tests.support.servers import free_port


@pytest.fixture
def slept(monkeypatch):
    slept = []
    monkeypatch.setattr(patience, "time", SimpleNamespace(monotonic=lambda: sum(slept), sleep=slept.append))
    return slept


def test_a_run_is_followed_across_outages_and_no_line_is_lost_or_repeated(monkeypatch, slept):
    attempt = {"id": 1, "step": "main", "number": 1, "started_at": "then", "finished_at": None}
    run = {"id": 1, "steps": ["main"], "attempts": [attempt], "finished_at": None, "reason": ""}

    def page(text, end, more):
        return {"items": [{"number": end, "text": text, "stream": "stdout"}], "next": end, "more": more}

    pages = [page("one\n", 1, True), page("two\n", 2, False), page("three\n", 3, False)]
    is_away = iter([False, True, False, True, True, False, False])

    def call(method, path, after=0):
        if next(is_away):
            raise ServerAway("Cannot reach it.")
        return pages[after] if path.endswith("log") else run | {"finished_at": "now"}

    monkeypatch.setattr(logs, "call", call)
    output = io.StringIO()
    assert logs.follow(run, logs.LogReader(), output)["finished_at"]
    assert (output.getvalue().split(), len(slept)) == (["one", "two", "three"], 3)


def test_it_gives_up_on_a_server_that_stays_away(monkeypatch, slept, capsys):
    monkeypatch.setenv("no_proxy", "*")
    server = Server(f"http://127.0.0.1:{free_port()}", "token", "test")
    with pytest.raises(CallFailed, match="Cannot reach"):
        patience.patiently(lambda: server.exchange("GET", "runs/1", "", {}))
    assert (sum(slept), capsys.readouterr().err.count("Trying again")) == (300, 1)
