import json
import shelve
import subprocess
import sys
from datetime import timedelta
from itertools import islice
from pathlib import Path
from textwrap import dedent

import pytest
from celery import Celery
from celery.beat import ScheduleEntry
from celery.schedules import crontab

from schedapp.importers.beat import CRONTAB_FIELDS
from schedapp.importers.beat_app import read_app
from schedapp.importers.beat_dump import read_dump
from schedapp.importers.options import ImportOptions
from schedapp.spec.actions import CeleryConfig
from schedapp.spec.definitions import Definitions
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleSpec
from tests.support.installation import eventually
from tests.support.world import utc

EXAMPLES = Path(__file__).parents[2] / "examples/importing"
APP = """
from celery import Celery
app = Celery(broker="memory://")

def work():
    pass
"""
NOW = utc("2026-06-01 12:00")


def dump(schedule, **task):
    kind = "interval" if "every" in schedule else "clocked" if "clocked_time" in schedule else "crontab"
    rows = [
        {"model": f"django_celery_beat.{kind}schedule", "pk": 1, "fields": schedule},
        {"model": "django_celery_beat.periodictask", "pk": 1, "fields": {"name": "n", "task": "t", kind: 1, **task}},
    ]
    return read_dump(rows, ImportOptions(broker="memory://", default_queue="q"), NOW)


def test_a_dump_keeps_phase_pauses_and_arguments(world):
    found = read_dump(json.loads((EXAMPLES / "beat.json").read_text()), ImportOptions(), NOW)
    assert world.deploy(found.as_yaml()).starts_at_once == 0
    assert world.trigger("Add-up", "beat").next_fire_at == utc("2026-06-01 16:17:05")
    assert world.trigger("invoice", "beat").next_fire_at is None
    assert world.trigger("launch", "beat").next_fire_at == utc("2099-01-01 09:00")
    sent_with = {"headers": {"periodic_task_name": "Add up"}, "expires": 60}
    assert found.jobs[0]["connector"]["config"] == {"task": "shop.add", "args": [2, 3], **sent_with}
    assert [notice.place for notice in found.notices] == ["queue", "broker", "invoice", "lights"]


@pytest.mark.parametrize(
    "fields",
    [
        "0 9 1-7 * mon",
        "30 22-2 * * fri-mon",
        "0 0 */10 jan,jul 1,3",
        "*/20 3 13 * 5",
        "0 4 1-31 * sun",
        "0 4 15 * 0-6",
        "0 6 * 11-2 */2",
    ],
)
def test_a_crontab_fires_when_celery_says_it_does(fields):
    written = dict(zip(CRONTAB_FIELDS, fields.split(), strict=True))
    [job] = Definitions.parse({"jobs": dump(written).jobs}).jobs
    ours = ScheduleSpec.parse(job.triggers[0].own_schedule()).timetable(int(NOW.timestamp())).fires(NOW)
    last, app = NOW, Celery(set_as_current=False)
    for fire in islice(ours, 25):
        theirs = crontab(**written, nowfun=lambda last=last: last, app=app)
        assert fire == last + theirs.remaining_estimate(last)
        last = fire
    assert last > NOW


@pytest.mark.parametrize(
    ("schedule", "task", "reason"),
    [
        ({"clocked_time": "2020-01-01T00:00:00Z"}, {}, "has passed"),
        ({"every": 1, "period": "days"}, {"expires": "2020-01-01T00:00:00Z"}, "expired"),
        ({"clocked_time": "2099-01-01T00:00:00Z"}, {"expires": "2098-01-01T00:00:00Z"}, "before its one time"),
        ({"every": 1, "period": "days"}, {"args": "[1,"}, "args field is not JSON"),
        ({"every": 1, "period": "days"}, {"interval": 2}, "not in the file"),
        ({"every": 1_500_000, "period": "microseconds"}, {}, "whole seconds"),
        ({"minute": "61"}, {}, "Celery cannot read"),
        ({"timezone": "Mars"}, {}, "not a time zone"),
    ],
)
def test_an_entry_that_cannot_be_carried_over_is_named(schedule, task, reason):
    found = dump(schedule, **task)
    assert (found.jobs, reason in found.notices[-1].message) == ([], True), found.notices


@pytest.mark.parametrize("rows", [None, {}, [], [1], [{"model": "auth.user", "fields": {}}]])
def test_another_file_is_refused_with_the_command_that_makes_one(rows):
    with pytest.raises(InvalidInput, match="dumpdata django_celery_beat"):
        read_dump(rows, ImportOptions(), NOW)


def test_an_apps_phase_comes_from_beats_own_file_and_its_password_stays_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHOP_BROKER", "memory://:hunter2@localhost/")
    with shelve.open("celerybeat-schedule") as state:
        state["entries"] = {"Add up": ScheduleEntry("Add up", "shop.add", NOW - timedelta(seconds=7), schedule=300)}
    found = read_app(str(EXAMPLES / "shop.py"), sys.executable, ImportOptions(), NOW)
    assert found.jobs[0]["triggers"][0]["start"] == "2026-06-01T11:59:53+00:00"
    assert "hunter2" not in found.as_yaml()
    with pytest.raises(InvalidInput, match="No module named 'absent'"):
        read_app("absent", sys.executable, ImportOptions(), NOW)


def test_an_apps_routes_give_more_than_the_queue(tmp_path):
    (tmp_path / "routed.py").write_text(
        """from celery import Celery
app = Celery(broker="memory://")
app.conf.task_routes = {"a": {"queue": "slow", "priority": 9}, "b": {"exchange": "news", "routing_key": "news.eu"}}
app.conf.beat_schedule = {name: {"task": name, "schedule": 60} for name in "ab"}
"""
    )
    found = read_app(str(tmp_path / "routed.py"), sys.executable, ImportOptions(), NOW)
    assert [job["connector"]["config"] for job in found.jobs] == [
        {"task": "a", "queue": "slow", "priority": 9, "broker": "memory://"},
        {"task": "b", "exchange": "news", "routing_key": "news.eu", "broker": "memory://"},
    ]


def app_with(tmp_path, code):
    (tmp_path / "own.py").write_text(APP + dedent(code))
    found = read_app(str(tmp_path / "own.py"), sys.executable, ImportOptions(), NOW)
    return {job["name"]: job for job in found.jobs}


def test_delays_and_time_limits_are_kept_and_results_followed(tmp_path):
    jobs = app_with(
        tmp_path,
        """
        app.conf.result_backend = "redis://:hunter2@127.0.0.1:1/0"
        app.task(name="a", time_limit=90, soft_time_limit=80)(work)
        app.task(name="quiet", ignore_result=True)(work)
        app.conf.beat_schedule = {
            "a": {"task": "a", "schedule": 60, "options": {"countdown": 5, "soft_time_limit": 70}},
            "quiet": {"task": "quiet", "schedule": 60},
        }
        """,
    )
    limits = {"countdown": 5, "time_limit": 90, "soft_time_limit": 70}
    assert jobs["a"]["connector"]["config"].items() >= (limits | {"follow": True}).items()
    assert jobs["a"]["secrets"] == {"BACKEND_URL": "celery-backend"}
    assert "hunter2" not in str(jobs)
    assert "follow" not in jobs["quiet"]["connector"]["config"]
    assert "celery.backend_cleanup" not in jobs


def test_a_backend_that_keeps_old_results_is_cleaned_as_beat_would(tmp_path):
    jobs = app_with(tmp_path, f"app.conf.result_backend = 'file://{tmp_path}'")
    assert jobs["celery.backend_cleanup"]["triggers"][0]["cron"] == "0 4 * * *"


def test_a_backend_that_only_the_sender_can_read_is_not_followed(tmp_path):
    code = "app.conf.result_backend = 'rpc://'; app.add_periodic_task(60, app.task(name='a')(work).s(), name='a')"
    assert app_with(tmp_path, code)["a"]["connector"]["config"].keys() == {"task", "queue", "broker"}


def test_a_clocked_task_waits_for_its_start_and_nothing_is_due_at_the_expiry():
    [job] = dump({"clocked_time": "2099-01-01T00:00:00Z"}, start_time="2099-02-01T00:00:00Z").jobs
    assert job["triggers"][0]["at"] == "2099-02-01T00:00:00+00:00"
    [job] = dump({"minute": "0"}, expires="2099-01-01T00:00:00Z").jobs
    assert job["triggers"][0]["end"] == "2098-12-31T23:59:59+00:00"


@pytest.mark.parametrize(
    "broker",
    [
        "sqs://KEY:hunter2/x@",
        "sentinel://one:26379;sentinel://:hunter2@two:26379",
        "redis+socket:///run/redis.sock?password=hunter2",
        "amqp://guest:hunter2[@localhost",
    ],
)
def test_a_brokers_password_stays_out_wherever_in_its_address_it_is(broker):
    found = read_dump(json.loads((EXAMPLES / "beat.json").read_text()), ImportOptions(broker=broker), NOW)
    assert found.jobs
    assert "hunter2" not in found.as_yaml()
    with pytest.raises(InvalidInput, match="holds a password"):
        CeleryConfig.parse({"task": "t", "broker": broker})


def test_what_was_disabled_can_be_told_from_what_the_import_paused():
    found = read_dump(json.loads((EXAMPLES / "beat.json").read_text()), ImportOptions(paused=True), NOW)
    labels = {job["name"]: job["triggers"][0]["labels"]["beat"] for job in found.jobs}
    assert (labels["Add-up"], labels["invoice"]) == ("enabled", "disabled")
    assert "resume --label beat=enabled" in str(found.notices)


def test_imported_entries_reach_the_teams_own_worker(redis_server, steps, monkeypatch):
    monkeypatch.setenv("SHOP_BROKER", redis_server.url)
    monkeypatch.setenv("SHOP_BACKEND", redis_server.url)
    found = read_app(str(EXAMPLES / "shop.py"), sys.executable, ImportOptions(), NOW)
    add, invoice = (job["connector"] for job in found.jobs)
    assert (invoice["config"]["queue"], found.jobs[1]["triggers"][0]["timezone"]) == ("billing", "Europe/London")

    def send(connector, **config):
        connector = connector | {"config": connector["config"] | config}
        handle = steps.run(connector=connector).handle
        return lambda **context: steps.run(connector=connector, context={"handle": handle, **context})

    def ending(poll):
        return eventually(lambda: (outcome := poll()).state != "waiting" and outcome)

    added, failing, expired = send(add), send(invoice), send(add, expires="1ms")
    assert "is PENDING" in added().reason
    command = [sys.executable, "-m", "celery", "-A", "shop", "worker", "-P", "threads", "-Q", "celery,billing"]
    with subprocess.Popen([*command, "--without-mingle", "--without-gossip"], cwd=EXAMPLES) as worker:
        try:
            assert ending(added).value == {"result": 5}
            assert "LookupError: there is no customer 7" in ending(failing).reason
            assert "aborted" in ending(expired).reason
            unserved = send(add, queue="unserved")
            assert "Revoked the task" in unserved(stop="cancelled").log
            assert "revoked" in ending(unserved).reason
        finally:
            worker.kill()


def test_a_name_keeps_its_vowel_signs():
    [job] = dump({"every": 1, "period": "hours"}, name="* दैनिक रिपोर्ट (v2)").jobs
    assert job["name"] == "दैनिक-रिपोर्ट-v2"
