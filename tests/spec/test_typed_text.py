"""A file's values mean the same however it is deployed."""

from schedapp.client import http
from schedapp.engine.access import SYSTEM
from schedapp.engine.accounts.users import create_token
from schedapp.models import Job, Run
from schedapp.services.folder_sync import Watcher

FILE = """
defaults: {env_vars: {DEBUG: False}}
jobs:
  - name: 007
    shell: true
    workdir: 2024.10
    env_vars: {A: 1.10, B: true, C: 1e-3, D: 2.5}
    backoff: 1.50
    timeout: 1e3
    interruptible: True
    inputs: {version: 1.10, sha: 1234e56, rows: 5, full: False, rate: 1e-3}
"""
MEANT = {
    "shell": "true",
    "workdir": "2024.10",
    "env_vars": {"DEBUG": "False", "A": "1.10", "B": "true", "C": "1e-3", "D": "2.5"},
    "backoff": 1.5,
    "timeout": "16m40s",
    "interruptible": True,
    "inputs": {"version": "1.10", "sha": "1234e56", "rows": 5, "full": False, "rate": 0.001},
}


def stored():
    definition = Job.objects.get(name="007").current.definition
    return {key: value for key, value in definition.items() if key != "folder"}


def test_deployed_locally(terminal):
    terminal.deploy(FILE)
    assert stored() == MEANT
    assert terminal.deploy(terminal("export").out, name="export.yaml").out == "Nothing changed.\n"


def test_a_fault_keeps_its_line(terminal):
    assert "line 7: jobs[0].backoff" in terminal.deploy(FILE.replace("1.50", "fast"), status=2).err


def test_deployed_over_http(terminal, live_server, user_with, world, monkeypatch):
    monkeypatch.setenv("SCHEDAPP_URL", live_server.url)
    monkeypatch.setenv("SCHEDAPP_TOKEN", create_token(user_with("editor"), SYSTEM, world.now))
    terminal.deploy(FILE)
    http._client().close()  # A connection that is kept alive would keep the server's hold on the database.
    http._client.cache_clear()
    assert stored() == MEANT


def test_deployed_by_folder_sync(world, tmp_path):
    (tmp_path / "jobs.yaml").write_text(FILE)
    watcher = Watcher(tmp_path)
    watcher.sync(watcher.look(), world.now)
    assert stored() == MEANT


def test_sent_to_the_api_as_json(api, world):
    body = '{"name": "007", "shell": "x", "workdir": 2024.10, "backoff": 1.50, "inputs": {"rate": 0.50}}'
    assert api("editor").post("/api/v1/jobs", body, "application/json").status_code < 300
    assert stored() == {"shell": "x", "workdir": "2024.10", "backoff": 1.5, "inputs": {"rate": 0.5}}
    api("editor").post("/api/v1/jobs/007/runs", '{"inputs": {"rate": 2.50}}', "application/json")
    assert Run.objects.get().settings["inputs"] == {"rate": 2.5}


def test_set_as_options(terminal):
    terminal.deploy(FILE.replace("2024.10", "old").replace("1234e56", "old"))
    terminal("jobs", "update", "007", "--set", "workdir=2024.10", "--set", "inputs.sha=1234e56")
    assert stored() == MEANT


def test_typed_over_a_number_when_starting_a_run(world, pages):
    world.deploy("jobs: [{name: j, shell: x, inputs: {version: 1.9, sha: 1234567, rows: 5}}]")
    pages().post("/jobs/j/run/", {"input-version": "1.10", "input-sha": "1234e56", "input-rows": "6"})
    assert Run.objects.get().settings["inputs"] == {"version": "1.10", "sha": "1234e56", "rows": 6}
