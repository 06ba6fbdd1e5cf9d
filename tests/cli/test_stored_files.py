"""What a deploy stores beside a job, and the commit that it records."""

import json
import subprocess

import pytest

from schedapp.models import Job
from schedapp.reports.catalog.revisions import stored_files
from schedapp.services.folder_sync import Watcher

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nb3Blbn\n"


@pytest.fixture
def folder(terminal):
    programs = ("run.sh", "bin/tool", "rotate-secrets.sh", "my script.sh", "venv/bin/pip")
    for name in programs:
        (terminal.folder / terminal.write(name, "#!/bin/sh\necho one\n")).chmod(0o755)
    others = ("helper.py", "credentials.py", "lib.sh", "dump.sql", "sql/a.sql", "sql/old/b.sql", "venv/pyvenv.cfg")
    for name in (*others, ".env", "bin/.env", "bin/prod.env", "bin/tls.key", "bin/.git/config"):
        terminal.write(name, "")
    terminal.write("report.py", "import helper, credentials")
    terminal.write("secrets.sh", "#!/bin/sh\nexport PASSWORD=1")
    terminal.write("bin/deploy", KEY)
    (terminal.folder / "outside.sh").symlink_to("/bin/sh")
    return terminal.folder


def deploy(terminal, status=0, **job):
    return terminal.deploy(json.dumps({"jobs": [{"name": "j", "shell": "true", **job}]}), status=status)


def stored():
    return sorted(stored_files(Job.objects.get().current))


@pytest.mark.parametrize(
    ("job", "names"),
    [
        ({"shell": "./run.sh; X=$(bin/tool -v)|cat"}, ["bin/tool", "run.sh"]),
        ({"shell": "sh 'my script.sh' && ./rotate-secrets.sh"}, ["my script.sh", "rotate-secrets.sh"]),
        ({"shell": "timeout 9 sh -c './run.sh --all'"}, ["run.sh"]),
        ({"shell": "# don't run lib.sh\r\n./run.sh\r\n"}, ["run.sh"]),
        ({"shell": "python report.py"}, ["helper.py", "report.py"]),
        ({"shell": "cd bin && ./tool"}, ["bin/tool"]),
        ({"shell": "./tool; ../run.sh", "workdir": "bin"}, ["bin/tool", "run.sh"]),
        ({"shell": "./run.sh", "workdir": "/srv"}, []),
        ({"shell": "cd /srv; ./run.sh"}, []),
        ({"shell": ". ./lib.sh; cat .env secrets.sh bin/deploy dump.sql >run.sh"}, []),
        ({"shell": "venv/bin/pip; ./outside.sh; ../run.sh"}, []),
        ({"include": "bin"}, ["bin/tool"]),
        ({"include": ["sql/*.sql", ".env"]}, [".env", "sql/a.sql"]),
        ({"include": "./sql/**/*.sql"}, ["sql/a.sql", "sql/old/b.sql"]),
        ({"include": "sql/**"}, ["sql/a.sql", "sql/old/b.sql"]),
        ({"shell": None, "steps": [{"name": "a", "shell": "./run.sh", "include": "lib.sh"}]}, ["lib.sh", "run.sh"]),
    ],
)
def test_what_is_stored(terminal, folder, job, names):
    deploy(terminal, **job)
    assert stored() == names


def test_secrets_that_a_pattern_matches_are_named_and_left_out(terminal, folder):
    assert "possible secrets: bin/.env, bin/deploy, bin/prod.env, bin/tls.key." in deploy(terminal, include="bin/*").err


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("../x", "is outside this file's folder"),
        ("/bin/sh", "is outside this file's folder"),
        ("outside.sh", "is a link that leads out"),
        ("*.sh", "outside.sh is a link that leads out"),
        ("sqll/*", "matches no file"),
        ("bin/*.key", "but bin/tls.key, which may be a secret"),
    ],
)
def test_a_pattern_that_will_not_do_is_refused_at_its_line(terminal, folder, pattern, message):
    error = terminal.deploy(f"jobs:\n- name: j\n  shell: x\n  include: '{pattern}'", status=2).err
    assert error.startswith("jobs.yaml, line 4: jobs[0].include: ")
    assert message in error


def test_a_script_over_the_limit_stops_a_deploy_only_if_it_was_asked_for(terminal):
    terminal.write("big.sh", "#" * 21_000_000)
    assert "limit of 20 MB" in deploy(terminal, status=2, include="big.sh").err
    deploy(terminal, shell="sh big.sh")
    assert stored() == []


def test_a_changed_script_or_run_bit_makes_a_revision_that_shows_it(terminal, folder):
    deploy(terminal, shell="./run.sh")
    assert deploy(terminal, shell="./run.sh").out == "Nothing changed.\n"
    (folder / terminal.write("run.sh", "#!/bin/sh\necho two\n")).chmod(0o644)
    deploy(terminal, shell="./run.sh")
    revision = terminal.json("jobs", "show", "j", "--revision", 2)
    assert revision["files"] == ["run.sh"]
    assert {" It is no longer executable.", "-echo one", "+echo two"} <= set(revision["diff"])


def test_an_export_carries_the_files(terminal, folder):
    deploy(terminal, shell="./run.sh", include="sql")
    exported = terminal("export").out
    assert len(terminal.json("export")["exported"]["code"]) == 1
    terminal.write("run.sh", "changed")
    assert terminal.deploy(exported, name="export.yaml").out == "Nothing changed.\n"


def test_an_edit_by_hand_keeps_the_files_and_cannot_add_any(terminal, folder):
    deploy(terminal, include="sql")
    terminal("jobs", "update", "j", "--set", "retries=1")
    assert stored() == ["sql/a.sql", "sql/old/b.sql"]
    assert "only a deploy can store" in terminal("jobs", "update", "j", "--set", "include=bin", status=2).err
    assert "only a deploy" in terminal("jobs", "create", "k", "--shell", "x", "--set", "include=bin", status=2).err


def test_a_watched_folder_follows_its_scripts(world, terminal):
    watcher = Watcher(terminal.folder)

    def save(name, text):
        terminal.write(name, text)
        for _ in range(2):
            watcher.sync(watcher.look(), world.now)
        assert watcher.look() == watcher.stamps

    save("jobs.yaml", "jobs: [{name: j, shell: sh run.sh, include: sql/*}]")
    assert not Job.objects.exists()
    for name, text in (("sql/a", ""), ("sql/b", ""), ("run.sh", "one"), ("run.sh", "two"), ("unrelated", "")):
        save(name, text)
    assert (world.job("j").current.number, stored()) == (4, ["run.sh", "sql/a", "sql/b"])


def test_a_revision_has_the_commit_that_made_it(terminal, folder):
    def git(*words):
        person = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *person, *words], text=True).strip()

    def commit():
        git("add", "-A")
        git("commit", "--allow-empty", "-qm", "Change")
        return git("rev-parse", "HEAD")

    git("init", "-q")
    deploy(terminal, shell="./run.sh")
    terminal.write("run.sh", "two")
    first = commit()
    deploy(terminal, shell="./run.sh")
    second = commit()
    assert deploy(terminal, shell="./run.sh").out == "Nothing changed.\n"
    git("pack-refs", "--all")
    terminal.write("run.sh", "three")
    deploy(terminal, shell="./run.sh")
    assert [each["commit"] for each in terminal.json("jobs", "revisions", "j")] == [f"{second}-dirty", first, ""]
    assert first in terminal("jobs", "show", "j", "--revision", 2).out
