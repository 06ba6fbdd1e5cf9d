"""Local commands about runs are answered by the home's web server, but never depend on it."""

import json
import shutil
import signal
import stat
import tempfile
from pathlib import Path

import pytest

from tests.support.installation import copy_of, eventually


@pytest.fixture
def site(template_installation):
    with tempfile.TemporaryDirectory() as folder, copy_of(template_installation, Path(folder)) as made:  # A short path.
        made.deploy("jobs: [{name: hello, shell: echo héllo}]")
        made.socket = made.home / "commands.sock"
        yield made


def ask(site, *arguments, status=0, **env):
    """Return what the command printed, and whether it did the work itself."""
    done = site.cli(*arguments, status=status, env=env | {"PYTHONVERBOSE": "1"})
    return done.stdout or done.stderr, "import 'django.db'" in done.stderr


def test_the_server_answers_as_the_command_would_have(site):
    server = site.up()
    assert stat.S_IMODE(site.socket.stat().st_mode) == 0o600
    assert ask(site, "run", "hello", "--wait", LOGNAME="ada") == ("héllo\n", False)
    refusal, by_itself = ask(site, "run", "helo", status=2)
    assert "did you mean 'hello'" in refusal and not by_itself
    runs, by_itself = ask(site, "runs", "list", "--json")
    assert [run["created_by"] for run in json.loads(runs)] == ["ada"] and not by_itself
    server.terminate()
    server.wait()
    assert not site.socket.exists()
    assert ask(site, "runs", "list", "--json") == (runs, True)


@pytest.mark.once
def test_a_command_does_the_work_itself_if_the_server_is_another_installations_or_frozen_or_dead(site):
    shutil.copy(site.home / "schedapp.db", other := site.folder / "other.db")
    server = site.serve("web", "--port", 0)
    eventually(site.socket.exists)
    assert "another secret key" in site.cli("runs", "list", status=1, env={"SCHEDAPP_SECRET_KEY": "k" * 50}).stderr
    site.cli("run", "hello", env={"SCHEDAPP_DATABASE_URL": f"sqlite:///{other}"})
    server.send_signal(signal.SIGSTOP)
    site.cli("run", "hello")
    server.kill()
    server.wait()
    assert len(site.json("runs", "list")) == 1
