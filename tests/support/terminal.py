"""The CLI inside the test's own process, on the test's database: far quicker than `installation`."""

import gc
import json
import sys
from dataclasses import dataclass
from textwrap import dedent

import pytest

from schedapp.cli.main import main


@dataclass
class Printed:
    out: str
    err: str


class Terminal:
    def __init__(self, folder, capsys, monkeypatch):
        self.folder, self._capsys, self._monkeypatch = folder, capsys, monkeypatch

    def __call__(self, *arguments, status=0):
        self._monkeypatch.setattr(sys, "argv", ["schedapp", *map(str, arguments)])
        self._capsys.readouterr()
        thresholds = gc.get_threshold()
        with pytest.raises(SystemExit) as ended:
            main()
        gc.set_threshold(*thresholds)
        printed = Printed(*self._capsys.readouterr())
        assert (ended.value.code or 0) == status, printed
        return printed

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).out)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"))
        return name

    def deploy(self, text, *options, name="jobs.yaml", status=0):
        return self("deploy", "-f", self.write(name, text), *options, status=status)


@pytest.fixture
def terminal(db, tmp_path, capsys, monkeypatch):
    """`terminal("jobs", "list").out`, run in a scratch folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SCHEDAPP_URL", raising=False)
    monkeypatch.setattr("schedapp.cli.main.close_installation", lambda: None)  # The connection is the test's.
    return Terminal(tmp_path, capsys, monkeypatch)
