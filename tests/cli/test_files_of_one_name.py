"""Two files called jobs.yaml are two sources, and one file is one source from wherever it is deployed."""

import json
import shutil
import subprocess

import pytest

from schedapp.models import Job, Setting
from schedapp.sdk.file_origin import FileOrigin

BILLING, REPORTS = "git@git.example.com:team/billing.git", "git@git.example.com:team/reports.git"


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)


def checkout(folder, *remotes):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    for name, address in zip(("origin", "upstream"), remotes, strict=False):
        git(folder, "remote", "add", name, address)


@pytest.fixture
def prune(terminal):
    """Deploys a jobs.yaml of these jobs with --prune. Returns what the command said on standard error."""

    def deploy(folder, names, *options, shell="x", status=0, **keys):
        text = json.dumps(keys | {"pools": {"db": 1}, "jobs": [{"name": name, "shell": shell} for name in names]})
        return terminal.deploy(text, "--prune", *options, name=f"{folder}/jobs.yaml", status=status).err

    return deploy


def sources():
    return dict(Job.objects.live().values_list("name", "source"))


@pytest.mark.parametrize("layout", ["two repositories", "one repository", "no git"])
def test_each_prunes_only_its_own(prune, tmp_path, layout):
    if layout == "two repositories":
        checkout(tmp_path / "one", BILLING)
        checkout(tmp_path / "two", REPORTS)
    elif layout == "one repository":
        checkout(tmp_path, BILLING)
    prune("one", "ab")
    assert "Another jobs.yaml, from " in prune("two", "xy")
    assert sorted(sources()) == list("abxy")
    assert prune("one", "a") + prune("two", "z") == ""
    own = {"two repositories": "team/reports", "one repository": "team/billing:two", "no git": tmp_path / "two"}
    assert sources() == {"a": "jobs.yaml", "z": f"jobs.yaml ({own[layout]})"}


def test_both_can_be_deployed_at_once(terminal):
    files = [terminal.write(f"{name}/jobs.yaml", f"jobs: [{{name: {name}, shell: x}}]") for name in "ab"]
    terminal("deploy", "-f", files[0], "-f", files[1])
    assert terminal("deploy", "-f", files[1], "--prune").out == "Nothing changed.\n"


def test_another_repository_overwrites_nothing_unasked_even_from_the_same_folder(prune, tmp_path):
    checkout(tmp_path / "ci", BILLING)
    prune("ci", "ab")
    git(tmp_path / "ci", "remote", "set-url", "origin", REPORTS)
    assert "--take-over" in prune("ci", "ab", shell="theirs", status=2)
    prune("ci", "ab", "--take-over", shell="renamed")
    prune("ci", "a")
    assert sources() == {"a": "jobs.yaml (team/reports)"}


def test_a_fresh_checkout_is_the_same_source_whatever_it_holds(prune, tmp_path):
    checkout(tmp_path / "laptop", BILLING)
    checkout(tmp_path / "build-17", "https://ci:hunter2@git.example.com/Team/billing")
    prune("laptop", "ab")
    assert prune("build-17", "z") == ""
    assert sources() == {"z": "jobs.yaml"}
    assert "hunter2" not in str(list(Setting.objects.values_list("value")))


def test_a_fresh_checkout_prunes_a_file_that_was_deleted_from_its_folder(terminal, tmp_path):
    checkout(tmp_path / "laptop", BILLING)
    for name in "ab":
        terminal.write(f"laptop/jobs/{name}.yaml", f"jobs: [{{name: {name}, shell: x}}]")
    terminal("deploy", "-f", "laptop/jobs")
    shutil.copytree(tmp_path / "laptop", tmp_path / "ci", ignore=shutil.ignore_patterns("b.yaml"))
    terminal("deploy", "-f", "ci/jobs", "--prune")
    assert sources() == {"a": "a.yaml"}


@pytest.mark.parametrize("where", ["old/moved", "fork", "without-git"])
def test_a_file_from_a_new_location_changes_nothing_until_it_takes_over_and_then_only_what_it_declares(
    prune, tmp_path, where
):
    checkout(tmp_path / "old", BILLING)
    checkout(tmp_path / "fork", "git@git.example.com:developer/billing.git", BILLING)
    prune("old", "abc")
    assert "--take-over" in prune(where, "ab", status=2)
    assert {job.current.number for job in Job.objects.all()} == {1}
    prune(where, "ab", "--take-over")
    prune(where, "a", shell="edited")
    assert (sorted(sources()), sources()["c"]) == (["a", "c"], "jobs.yaml")


def test_an_unrelated_file_with_the_same_job_is_refused(prune):
    prune("a", ["backup"])
    assert "--take-over" in prune("b", ["backup"], shell="theirs", status=2)
    assert Job.objects.get().current.definition["shell"] == "x"


def test_a_file_that_names_its_source_keeps_it_anywhere_and_brings_its_jobs_along(prune):
    prune("laptop", "ab")
    assert prune("laptop", "ab", source="billing") + prune("build-17", "a", source="billing") == ""
    assert sources() == {"a": "billing"}
    prune("build-17", "z", source="reports")
    prune("build-18", "y", "--source", "given", source="reports")
    assert sources() == {"a": "billing", "z": "reports", "y": "given"}


def test_one_location_that_names_two_sources_in_turn_prunes_neither_with_the_other(terminal):
    for name in ("staging", "production"):
        terminal.write("out/jobs.yaml", f"source: {name}\njobs: [{{name: {name}, shell: x}}]")
        terminal("deploy", "-f", "out", "--prune")
    assert sources() == {"staging": "staging", "production": "production"}


def test_two_files_cannot_name_one_source(terminal):
    for name in "ab":
        terminal.write(f"jobs/{name}.yaml", f"source: billing\njobs: [{{name: {name}, shell: x}}]")
    assert "also the source of" in terminal("deploy", "-f", "jobs", status=2).err


def test_namesakes_in_one_repository_overwrite_nothing_unasked(prune, tmp_path):
    checkout(tmp_path, BILLING)
    prune("one", ["backup"])
    assert "--take-over" in prune("two", ["backup", "report"], shell="theirs", status=2)


def test_the_advice_joins_a_file_that_was_moved_and_rewritten(prune):
    prune("old", "ab")
    name = prune("new", "xy").partition("the line: source: ")[2].strip()
    prune("new", "xyz", source=name)
    assert sources() == dict.fromkeys("xyz", "jobs.yaml")


@pytest.mark.parametrize(
    "address",
    [
        BILLING,
        "work:team/billing",
        "ssh://git@git.example.com:7999/team/billing.git/",
        "git+ssh://git@git.example.com/team/billing.git",
        "https://ci:p@ss/w#rd@git.example.com/scm/TEAM/billing.git",
        "https://git.example.com/team/billing.git?token=secret",
        "https://team@git.example.com/team/_git/billing",
        "git@git.example.com:v3/team/billing",
        "/team/billing.git",
    ],
)
def test_every_spelling_of_a_remote_is_one_name_without_credentials(tmp_path, address):
    checkout(tmp_path, address)
    assert str(FileOrigin.of(tmp_path / "jobs.yaml")) == "team/billing:jobs.yaml"


def test_a_worktree_is_in_its_repository(tmp_path):
    checkout(tmp_path / "main", BILLING)
    git(
        tmp_path / "main", "-c", "user.name=ci", "-c", "user.email=ci@example.com", "commit", "--allow-empty", "-m", "-"
    )
    git(tmp_path / "main", "worktree", "add", "../branch")
    assert str(FileOrigin.of(tmp_path / "branch") / "jobs.yaml") == "team/billing:jobs.yaml"
