"""The CLI as real processes, in process and against a real server."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.installation import eventually
from tests.support.servers import free_port

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_examples_deploy_and_run(installation):
    installation.up()
    for folder in ("basics", "loc"):
        installation.cli(
            "deploy", "-f", shutil.copytree(EXAMPLES / folder, installation.folder / folder), "--source", folder
        )
    assert installation.cli("run", "disk-space", "--wait").stdout.endswith("% full\n")
    log = installation.cli("run", "sales-report/america", "--wait").stdout.splitlines()
    assert (log[0], *log[-2:]) == ("[total] Adding up 2 orders", "[tidy] Tidied", "Result of total: 215")
    eventually(lambda: installation.json("triggers", "show", "pong")["state"] == "ended")
    assert sum(run["count"] for run in installation.json("runs", "list", "--job", "pong")) == 3
    eventually(lambda: installation.json("runs", "list", "--job", "ping", "--state", "succeeded"))


def test_against_a_server(installation):
    installation.cli("users", "create", "editor", "--role", "editor", "--password-stdin", input="plum-orbit-4-window")
    token = installation.cli("tokens", "create", "editor").stdout.strip()
    installation.up()
    unused = installation.folder / "unused"
    remote = {"SCHEDAPP_URL": installation.url, "SCHEDAPP_TOKEN": token, "SCHEDAPP_HOME": str(unused), "NO_PROXY": "*"}

    def cli(*arguments, **options):
        return installation.cli(*arguments, env=remote, **options)

    installation.write("work.py", "def run(n): print('twice', n * 2)")
    installation.write("go.sh", "#!/bin/sh\necho travelled").chmod(0o755)
    text = r"""
        jobs:
          - {name: née 1, python: work:run, triggers: {name: t, cron: "@yearly"}}
          - {name: script, shell: ./go.sh ./data.csv}
          - name: noisy
            shell: printf '\033[31mred\033[0m \033]0;title\007'; sleep 0.3; seq 1200; exit 3
    """
    assert "not uploaded: data.csv." in cli("deploy", "-f", installation.write("jobs.yaml", text)).stderr
    faulty = installation.write("faulty.yaml", "jobs:\n- name: x\n  shell: x\n  pool: none")
    assert "faulty.yaml, line 4: jobs[0].pool" in cli("deploy", "-f", faulty, status=2).stderr
    (installation.folder / "work.py").unlink()
    (installation.folder / "go.sh").unlink()
    assert cli("run", "script", "--wait").stdout == "travelled\n"
    assert cli("run", "née 1", "--input", "n=21", "--wait").stdout == "twice 42\n"

    followed = cli("run", "noisy", "--wait", status=1)
    assert followed.stdout == "red \\x1b]0;title\\x07" + "".join(f"{n}\n" for n in range(1, 1201))
    key = followed.stderr.split()[2]
    assert cli("runs", "logs", key).stdout == followed.stdout
    assert cli("runs", "logs", key, "--raw").stdout.startswith("\x1b[31mred")
    assert cli("runs", "logs", key, "--search", "1199").stdout == "1199\n"
    assert cli("runs", "list", "--json").stdout == installation.cli("runs", "list", "--json").stdout
    assert not unused.exists()

    assert (
        "refused the token" in installation.cli("jobs", "list", env=remote | {"SCHEDAPP_TOKEN": "x"}, status=1).stderr
    )
    elsewhere = remote | {"SCHEDAPP_URL": f"{installation.url}/nowhere"}
    assert "answered 404" in installation.cli("jobs", "list", env=elsewhere, status=1).stderr


@pytest.mark.once
def test_against_a_server_whose_address_has_a_path(installation):
    installation.cli("users", "create", "editor", "--role", "editor", "--password-stdin", input="plum-orbit-4-window")
    token, port = installation.cli("tokens", "create", "editor").stdout.strip(), free_port()
    address = f"http://127.0.0.1:{port}/jobs/"
    installation.up("--port", port, env={"SCHEDAPP_PUBLIC_URL": address})
    remote = {"SCHEDAPP_URL": address, "SCHEDAPP_TOKEN": token, "NO_PROXY": "*"}

    installation.cli("deploy", "-f", installation.write("jobs.yaml", "jobs: {jobs: {shell: echo hello}}"), env=remote)
    assert installation.cli("run", "jobs", "--wait", env=remote).stdout == "hello\n"
    assert installation.json("feeds", "create", "all", env=remote)["url"].startswith(f"{address}feeds/")
    assert "there is no run 9" in installation.cli("runs", "show", 9, env=remote, status=2).stderr
    for spelling in (address.rstrip("/"), f"{address}api/v1/"):
        assert installation.cli("runs", "logs", 1, "--raw", env=remote | {"SCHEDAPP_URL": spelling}).stdout == "hello\n"


@pytest.mark.once
@pytest.mark.parametrize("command", ["schema", "--version"])
def test_a_closed_pipe_is_no_fault_worth_a_word(installation, command):
    process = subprocess.Popen(
        [sys.executable, "-m", "schedapp", command],
        env={name: value for name, value in installation.env.items() if name != "PYTHONUNBUFFERED"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    process.stdout.close()
    assert process.communicate()[1] == b""


def test_the_shell_completes_commands_and_names(installation):
    installation.deploy("jobs: [{name: report, shell: x}, {name: other, shell: x}]")
    for typed, offered in (("schedapp dep", "deploy"), ("schedapp run re", "report")):
        env = {"_SCHEDAPP_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
        assert installation.cli(env=env).stdout.split() == [offered]
