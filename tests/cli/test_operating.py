"""Commands that act on jobs, triggers, runs and backfills."""

import re
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from schedapp.cli.commands.runs import logs
from schedapp.models import Run

JOBS = """
    pools: {db: 0}
    jobs:
      - name: report
        shell: "true"
        labels: {team: data}
        triggers: [{name: t, cron: "0 9 * * *", timezone: Asia/Tokyo, inputs: {region: eu}}]
      - name: flow
        description: "[bold]red\\e[31m\\nsecond line"
        steps: [{name: a, shell: "true"}, {name: b, needs: a, shell: "true"}, {name: c, needs: b, shell: "true"}]
"""


@pytest.fixture(autouse=True)
def deployed(terminal, world):
    terminal.deploy(JOBS)
    world.set(datetime.now(UTC) + timedelta(seconds=30))


def drain(world, fail=()):
    """As `world.work`, but with no scheduler, so that no trigger fires."""
    done = []
    while claimed := world.claim():
        for attempt in claimed:
            world.finish(attempt, *(("failed", "It broke.") if attempt.step_name in fail else ()))
            done.append(attempt.step_name)
    return done


def test_lists_are_arrays_with_the_promised_keys(terminal):
    terminal("run", "report/t")
    promised = {
        "jobs": "id name revision",
        "triggers": "job name active next_fire_at",
        "runs": "id job trigger state reason count scheduled_for interval_start interval_end started_at finished_at",
    }
    for group, keys in promised.items():
        [row] = terminal.json(group, "list", "--label", "team=data")
        assert set(keys.split()) <= row.keys()
        assert terminal.json(group, "list", "--label", "team=data", "--label", "other") == []
    assert terminal.json("triggers", "list")[0]["next_fire_at"].endswith("T00:00:00Z")


def test_users_text_stays_text_and_on_one_line(terminal):
    assert terminal("jobs", "list").out.splitlines()[1].endswith(r"[bold]red\x1b[31m second line")
    assert "\x1b" not in terminal("jobs", "show", "flow").out + terminal("export").out
    assert "\x1b" not in terminal("run", "flow", "--input", "\x1b[2J=1", status=2).err


def test_inputs_are_json_unless_that_would_change_them(terminal):
    given = ["n=5", "zip=007", "v=1.10", "list=[1, 2]", "text=a=b", 'quoted="5"', "nan=NaN"]
    run = terminal.json("run", "report/t", *(f"--input={pair}" for pair in given))
    typed = {"n": 5, "zip": "007", "v": "1.10", "list": [1, 2], "text": "a=b", "quoted": "5", "nan": "NaN"}
    assert run["inputs"] == {"region": "eu"} | typed
    assert terminal.json("run", "report", "--overwrite-cache")["settings"] == {"overwrite_cache": True}


def test_a_waiting_run_says_what_for_and_can_be_cancelled(terminal):
    key = terminal.json("run", "report")["id"]
    assert terminal.json("runs", "list")[0]["reason"] == "No worker serves the queue default."
    assert terminal.json("runs", "cancel", key)["state"] == "cancelled"
    assert "already ended" in terminal("runs", "cancel", key, status=2).err


def test_clear_and_mark(terminal, world):
    key = terminal.json("run", "flow")["id"]
    drain(world, fail=["b"])
    for options, again in ((["--failed"], "bc"), (["--step", "c"], "c"), ([], "abc")):
        assert "revision 1" in terminal("runs", "clear", key, *options).out
        assert "".join(drain(world)) == again
    assert "name one of a, b, c" in terminal("runs", "mark", key, "failed", status=2).err
    assert terminal.json("runs", "mark", key, "failed", "--step", "c")["state"] == "failed"
    assert "Marked failed" in terminal("runs", "show", key).out


@pytest.mark.parametrize(
    ("verb", "state", "said"), [("approve", "succeeded", "Approved"), ("reject", "failed", "Rejected")]
)
def test_approve_and_reject(terminal, world, verb, state, said):
    world.schedule({"steps": [{"name": "gate", "approval": "editor"}]})
    key = world.start().pk
    assert terminal.json("runs", "show", key)["awaiting_approval"] == ["gate"]
    run = terminal.json("runs", verb, key, "--note", "I looked")
    assert (run["state"], run["awaiting_approval"]) == (state, [])
    assert re.fullmatch(f"{said} by .+: I looked", run["attempts"][0]["reason"])


def test_waive(terminal, world):
    world.set("2026-06-01 12:00").schedule({"depends_on_past": True}, cron="@hourly")
    world.work("+1h", fail=["main"])
    world.work("+1h")
    waiting = terminal.json("runs", "list", "--job", "job", "--state", "queued")[0]
    assert "previous due time" in waiting["reason"]
    assert terminal.json("runs", "waive", waiting["id"])["attempts"][0]["state"] == "queued"


def test_pause_until_is_in_the_triggers_zone_or_a_duration(terminal):
    paused = terminal.json("triggers", "pause", "report/t", "--until", "2999-01-01 12:00")
    assert (paused["active"], paused["resume_at"]) == (False, "2999-01-01T03:00:00Z")
    assert paused["next_fire_at"] == "2999-01-02T00:00:00Z"
    resumes = datetime.fromisoformat(terminal.json("triggers", "pause", "report", "--until", "2d")["resume_at"])
    assert round((resumes - datetime.now(UTC)) / timedelta(hours=1)) == 48
    assert len(terminal.json("triggers", "list", "--paused")) == 1
    assert terminal.json("triggers", "resume", "report/t")["active"]


def test_many_triggers_pause_and_resume_at_once(terminal):
    terminal("triggers", "create", "flow/t", "--cron", "@daily")
    terminal("triggers", "create", "flow/off", "--cron", "@daily")
    terminal("triggers", "pause", "flow/off")
    paused = terminal.json("triggers", "pause", "--all", "--until", "2999-01-01 12:00")
    assert [row["resume_at"] for row in paused] == ["2999-01-01T03:00:00Z", "2999-01-01T12:00:00Z"]
    assert terminal.json("triggers", "show", "flow/off")["resume_at"] is None
    assert [row["job"] for row in terminal.json("triggers", "resume", "--label", "team=data")] == ["report"]
    assert terminal("triggers", "resume", "flow/t", "report").out.count("Resumed") == 1
    assert "choose the triggers" in terminal("triggers", "pause", status=2).err
    assert "no such triggers" in terminal("triggers", "pause", "--label", "team=other", status=2).err


def test_a_jobs_failed_runs_are_cleared_together(terminal, world):
    keys = [terminal.json("run", job)["id"] for job in ("flow", "flow", "report")]
    drain(world, fail=["b", "main"])
    assert "2 failed runs" in terminal("runs", "clear", "--job", "flow", status=2).err
    assert [run["id"] for run in terminal.json("runs", "clear", "--job", "flow", "--yes")] == keys[:2]
    assert sorted(drain(world)) == ["b", "b", "c", "c"]


def test_typed_times_are_on_the_clock_that_tables_show(terminal):
    terminal("run", "report")
    an_hour_on = f"{datetime.now(UTC) + timedelta(hours=1):%Y-%m-%d %H:%M}"
    for command in (["runs", "list"], ["audit"]):
        assert terminal.json(*command, "--since", an_hour_on, "--tz", "Asia/Tokyo")
        assert not terminal.json(*command, "--since", an_hour_on, "--tz", "UTC")


def test_update_revert_and_version_conflicts(terminal):
    version = terminal.json("jobs", "show", "report")["version"]
    terminal("jobs", "update", "report", "--set", "retries=2", "--set", "env_vars.A=1", "--unset", "labels.team")
    stale = terminal("triggers", "update", "report/t", "--every", "5m", "--version", version, status=2)
    assert "since you opened it" in stale.err
    assert "(every, cron)" in terminal("triggers", "update", "report/t", "--every", "5m").out
    assert "+retries: 2" in terminal("jobs", "diff", "report", 2).out
    terminal("jobs", "revert", "report", 1)
    assert [row["number"] for row in terminal.json("jobs", "revisions", "report")] == [3, 2, 1]
    assert terminal.json("jobs", "list", "--label", "team")[0]["revision"] == 3


def test_delete_names_what_goes_needs_yes_and_keeps_history(terminal):
    terminal("run", "report")
    assert "trigger report/t\n  job report" in terminal("jobs", "delete", "report", status=2).err
    terminal("jobs", "delete", "report", "--yes")
    assert terminal.json("triggers", "list") == []
    assert len(terminal.json("runs", "list", "--job", "report")) == 1


def test_pools_and_calendars(terminal):
    terminal("pools", "save", "db", "--set", "slots=4")
    assert terminal("pools", "list").out.splitlines()[1].split()[:4] == ["db", "4", "0", "jobs.yaml"]
    terminal("calendars", "save", "closed", "--set", "weekends=true")
    terminal("triggers", "update", "report/t", "--set", "calendar=closed")
    assert "still used by report/t" in terminal("calendars", "delete", "closed", "--yes", status=2).err
    terminal("pools", "delete", "db", "--yes")
    assert terminal.json("pools", "list") == []


def test_a_run_list_includes_the_whole_of_its_last_second(terminal, world):
    world.set(world.now.replace(microsecond=500_000))
    world.start("report")
    assert len(terminal.json("runs", "list", "--until", f"{world.now:%Y-%m-%dT%H:%M:%SZ}")) == 1


def test_jobs_are_found_by_words_in_any_order_and_by_label(terminal):
    for search, found in (("line red", ["flow"]), ("team=data", ["report"])):
        assert [job["name"] for job in terminal.json("jobs", "list", "--search", search)] == found


def test_a_long_dry_run_lists_its_first_due_times_and_counts_all(terminal):
    asked = ["backfill", "report/t", "--from", "2020-01-01", "--to", "2022-12-31", "--dry-run"]
    shown = terminal(*asked)
    assert "the first 1,000 of 1,096 due times" in shown.err
    assert "would make 1,096 runs" in shown.out
    entries = terminal.json(*asked, "--limit", 2000)
    assert len(entries) == 1096
    assert [entry["interval_start"] for entry in entries[1:]] == [entry["scheduled_for"] for entry in entries[:-1]]


def test_backfill_dry_run_progress_and_cancel(terminal, world):
    asked = ["backfill", "report/t", "--from", "2026-01-01", "--to", "2026-01-03"]
    first, _, _ = terminal.json(*asked, "--dry-run")
    assert (first["interval_start"], first["scheduled_for"]) == ("2025-12-31T00:00:00Z", "2026-01-01T00:00:00Z")
    assert not Run.objects.exists()
    terminal("triggers", "pause", "report/t")
    key = terminal.json(*asked, "--concurrency", 2)["id"]
    world.tick()
    assert drain(world) == ["main", "main"]
    assert "2 of 3" in terminal("backfills", "list").out
    terminal("backfills", "cancel", key)
    assert "cancelled: 2 of 3 done" in terminal("backfills", "show", key, "--wait", status=1).out


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("run reprot", "did you mean 'report'"),
        ("run report --input x", "KEY=VALUE"),
        ("run ..", "not a name"),
        ("run a%2Fb?c", "no job 'a%2Fb?c'"),
        ("jobs show \udcff", "not a name"),
        ("triggers pause flow", "flow has none"),
        ("triggers pause report/t --until soon", "not a date or time"),
        ("triggers pause report/t --until 2020-01-01", "until: "),
        ("runs show 99999999999999999999999", "no run"),
        ("runs list --state broken", "use one of queued"),
        ("runs list --limit 0", "--limit"),
        ("backfill report/t --from 2026-02-01 --to 2026-01-01", "to: the end is before"),
        ("backfill report/t --from 2026-01-01 --to 2026-01-02 --reprocess some", "reprocess: should be"),
        ("jobs update report --set shell.x=1", "no keys of its own"),
        ("deploy -f nowhere.yaml", "cannot read this"),
        ("init job no/such/folder.yaml", "cannot write"),
    ],
)
def test_bad_input_exits_with_2_and_a_message(terminal, command, words):
    assert words in terminal(*command.split(), status=2).err


@pytest.fixture
def working_meanwhile(world, monkeypatch):
    """Makes `--wait` finish every step, with this output, whenever it would pause."""
    monkeypatch.setattr(logs, "time", SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: finish_all()))

    def finish_all():
        world.finish(world.claim(), output={"rows": "é"})


@pytest.mark.usefixtures("working_meanwhile")
def test_waiting_for_a_run_prints_what_its_python_steps_returned(terminal, world):
    steps = [{"name": "a", "shell": "true"}, {"name": "b", "python": "os:getcwd", "needs": "a"}]
    world.deploy({"jobs": [{"name": "one", "python": "os:getcwd"}, {"name": "two", "steps": steps}]}, "more.yaml")
    assert terminal("run", "one", "--wait").out == 'Result: {"rows": "é"}\n'
    assert terminal("run", "two", "--wait").out == 'Result of b: {"rows": "é"}\n'
    assert terminal.json("run", "one", "--wait")["attempts"][0]["output"] == {"rows": "é"}


@pytest.mark.usefixtures("working_meanwhile")
def test_running_a_job_names_a_failing_trigger_that_the_run_did_not_stand_for(terminal, world):
    terminal("run", "report/t")
    drain(world, fail=["main"])
    assert "report/t is still failing. To run it: schedapp run report/t" in terminal("run", "report", "--wait").err
    terminal("run", "report/t", "--wait")
    assert "failing" not in terminal("run", "report", "--wait").err
