"""What is told, to whom, and how often."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from schedapp.alerts.channels import delete_channel, find_channel, set_channel
from schedapp.alerts.detect import detect
from schedapp.engine.access import SYSTEM
from schedapp.engine.operations.clear import clear_run
from schedapp.engine.operations.run_now import start_run
from schedapp.engine.public_address import remember_address
from schedapp.engine.scheduling.pause import pause_triggers, resume_triggers, start_maintenance
from schedapp.models import Alert, Noticed, Run
from schedapp.models.fields import to_micros
from schedapp.spec.alerts import ChannelSpec
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput
from tests.support.attempt_log import Log
from tests.support.workers import renew_leases

MINUTELY, HOURLY = "* * * * *", "0 * * * *"


@pytest.fixture
def channel(world):
    def channel(name="ops", **settings):
        set_channel(ChannelSpec.parse({"name": name, "url": "json://127.0.0.1/", **settings}), SYSTEM, world.now)

    channel(default=True)
    return channel


@pytest.fixture
def told(world, channel):
    """Looks, and returns the titles that are new since the last look."""
    seen = set()

    def told(when=None):
        renew_leases(world.set(when or world.now))
        detect(world.now)
        new = list(Alert.objects.exclude(pk__in=seen).order_by("id"))
        seen.update(alert.pk for alert in new)
        return [alert.title for alert in new]

    return told


def last_body():
    return Alert.objects.latest("id").body


def print_from(world, attempt, text):
    Log(attempt.id).store(text, now=to_micros(world.now))


def test_a_failure_is_told_after_the_last_retry_with_its_cause_log_and_link(world, told):
    remember_address("http://127.0.0.1:8123")
    world.schedule({"retries": 1}, cron=HOURLY, timezone="Europe/London")
    world.work("+1h", fail=["main"])
    assert told() == []
    world.tick("+30s")
    [attempt] = world.claim()
    print_from(world, attempt, "".join(f"\x1b[31mline {number}\0\n" for number in range(100)))
    world.finish(attempt, "failed", "The disk is full.")
    assert told() == ["job/t failed"]
    lines = last_body().splitlines()
    link = f"http://127.0.0.1:8123/runs/{attempt.run.id}/"
    assert lines[:3] == ["The disk is full.", "Due 2026-06-01 14:00:00 BST.", link]
    assert [line.rstrip("\ufffd") for line in lines[-21:]] == ["The log's last lines:"] + [
        f"line {n}" for n in range(80, 100)
    ]


def test_a_job_that_keeps_failing_sends_one_alert_then_reminders_then_its_recovery(world, told):
    world.schedule({"alerts": {"remind_every": "10m"}}, cron=MINUTELY)
    by_minute = {}
    for minute in range(1, 27):
        world.work("+1m", fail=["main"] if minute != 24 else [])
        by_minute |= dict.fromkeys(told() and [minute], Alert.objects.latest("id").title)
    assert by_minute == {
        1: "job/t failed",
        11: "job/t is still failing",
        21: "job/t is still failing",
        24: "job/t recovered",
        25: "job/t is failing on and off",
    }
    assert "23 runs failed since 2026-06-01 12:01:00 UTC" in Alert.objects.get(occasion="recovered").body


def test_a_job_that_fails_on_and_off_is_told_as_that_until_it_has_settled(world, told):
    world.schedule({"alerts": {"remind_every": "10m"}}, cron=MINUTELY)
    by_minute = {}
    for minute in range(1, 40):
        world.work("+1m", fail=["main"] if minute in (*range(1, 16, 2), 37) else [])
        if titles := told():
            [by_minute[minute]] = titles
    assert by_minute == {
        1: "job/t failed",
        2: "job/t recovered",
        3: "job/t is failing on and off",
        13: "job/t is failing on and off",
        26: "job/t recovered",
        37: "job/t failed",
        38: "job/t recovered",
    }
    assert "1 run failed since 2026-06-01 12:37" in last_body()


def test_one_triggers_success_is_not_anothers_recovery(world, told):
    triggers = [{"name": "a", "cron": "1 * * * *"}, {"name": "b", "cron": "2 * * * *"}]
    world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": triggers}]})
    world.work("+1m", fail=["main"])
    world.work("+1m")
    assert told() == ["job/a failed"]


def test_a_cleared_run_that_succeeds_is_a_recovery_and_is_not_late(world, told):
    world.schedule(cron="1 12 * * *")
    world.work("+1m", fail=["main"])
    assert told() == ["job/t failed"]
    clear_run(world.runs()[0], SYSTEM, world.set("+2h").now)
    assert told() == []
    world.work()
    assert told() == ["job/t recovered"]


def test_what_happened_while_nobody_looked_is_told_in_order(world, told):
    world.schedule(cron=HOURLY)
    world.work("+1h", fail=["main"])
    world.work("+1h")
    assert told("+30m") == ["job/t failed", "job/t recovered"]
    assert (told("+10m"), Noticed.objects.count()) == ([], 0)


def test_an_end_that_is_committed_out_of_order_is_told_once(world, told):
    world.schedule({"alerts": {"on": "output"}}, cron=HOURLY)
    world.tick("+1h")
    [attempt] = world.claim()
    ended = world.now
    assert told("+90s") == []
    print_from(world, attempt, "hello\n")
    world.set(ended).finish(attempt)
    assert told("+91s") == ["job/t printed something"]
    assert told("+1s") == told("+1h") == []


@pytest.mark.django_db(transaction=True)
def test_racing_schedulers_tell_once(world, channel):
    world.deploy(
        {"jobs": [{"name": f"j{n}", "shell": "x", "triggers": {"name": "t", "cron": HOURLY}} for n in range(5)]}
    )
    world.work("+1h", fail=["main"])

    def look(_):
        try:
            detect(world.now)
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as schedulers:
        list(schedulers.map(look, range(8)))
    assert Alert.objects.count() == 5


def test_a_quiet_look_writes_nothing_and_loads_no_run(world, told, monkeypatch):
    world.schedule(cron=MINUTELY)
    world.work("+1m")
    monkeypatch.setattr(Run, "from_db", lambda *_: pytest.fail("a run was loaded"))
    with CaptureQueriesContext(connection) as queries:
        detect(world.now, world.now - timedelta(minutes=1))
    assert all(query["sql"].startswith("SELECT") for query in queries)


def test_a_new_channel_hears_nothing_of_the_past(world, told, channel):
    world.schedule(cron=HOURLY)
    world.work("+1h", fail=["main"])
    world.set("+1s")
    channel("later", default=True)
    told()
    assert [alert.channel for alert in Alert.objects.all()] == ["ops"]


@pytest.mark.parametrize("to", [[], ["ops@example.com"]])
def test_a_channel_that_is_made_anew_has_been_told_nothing(world, told, channel, to):
    world.schedule({"alerts": {"channels": "ops", "to": to}}, cron=HOURLY)
    for _ in range(2):
        world.work("+1h", fail=["main"])
        assert told() == ["job/t failed"]
        delete_channel(find_channel("ops"), SYSTEM, world.set("+1s").now)
        channel()


def test_a_run_that_does_not_start_is_late_once_and_says_why(world, told):
    world.schedule(cron=HOURLY)
    world.tick("+1h")
    assert told("+4m") == []
    assert told("+2m") == ["job/t is late to start"]
    assert "No worker serves the queue default." in last_body()
    world.work("+1m")
    assert told() == []


def test_a_late_start_is_told_even_if_the_run_is_over_before_anybody_looks(world, told):
    world.schedule(cron=HOURLY)
    world.work("+1h20m")
    assert told() == ["job/t started late"]


@pytest.mark.parametrize(
    ("job", "trigger"),
    [({"window": {"from": "13:30", "to": "14:00"}}, {}), ({}, {"jitter": "50m"})],
)
def test_waiting_by_design_is_not_late(world, told, job, trigger):
    world.schedule(job, cron="0 13 * * *", **trigger)
    world.set("+59m")
    for _ in range(28):
        world.tick("+2m")
        assert told() == []
        world.work()
    assert world.runs()


def test_a_run_past_its_set_time_is_told_once(world, told):
    world.schedule({"alerts": {"long_after": "90s"}}, cron=HOURLY)
    world.tick("+1h")
    attempts = world.claim()
    assert (told("+80s"), told("+20s"), told("+10m")) == ([], ["job/t is running too long"], [])
    world.finish(attempts)
    assert told() == []


def test_a_run_far_past_its_usual_time_is_told(world, told):
    world.schedule(cron=HOURLY)
    for hour in range(13, 19):
        world.tick(f"2026-06-01 {hour}:00")
        attempts = world.claim()
        if hour < 18:
            assert told("+10m") == []
            world.finish(attempts)
    assert (told("+29m"), told("+2m")) == ([], ["job/t is running too long"])
    assert "it should end within 30m" in last_body()


def test_missed_due_times_are_told_with_their_count_and_paused_ones_are_not(world, told):
    trigger = world.schedule(cron=MINUTELY, missed="skip")
    pause_triggers([trigger], SYSTEM, world.now)
    resume_triggers([trigger], SYSTEM, world.set("+1h").now)
    assert told() == []
    world.work("+30m30s")
    assert told() == ["job/t missed a run"]
    assert "29 due times got no run" in last_body()


def test_three_skips_in_a_row_are_told_once_with_a_link_to_the_run_in_the_way(world, told):
    world.schedule(cron=MINUTELY)
    world.tick("+1m")
    [attempt] = world.claim()
    titles = []
    for _ in range(5):
        world.tick("+1m")
        titles.append(told())
    assert titles == [[], [], ["job/t keeps being skipped"], [], []]
    assert Alert.objects.get().path == f"/runs/{attempt.run.id}/"


def test_every_run_that_prints_is_mailed_and_a_silent_one_is_not(world, told):
    world.schedule({"alerts": {"channels": "ops", "on": "output"}}, cron=MINUTELY)
    for text in ("one\n", "", "three\n"):
        world.tick("+1m")
        [attempt] = world.claim()
        print_from(world, attempt, text)
        world.finish(attempt)
    told()
    assert [alert.body.splitlines()[-1] for alert in Alert.objects.order_by("id")] == ["one", "three"]


@pytest.mark.parametrize(
    ("job", "channels"),
    [
        ({}, ["ops"]),
        ({"labels": {"team": "data"}}, ["data"]),
        ({"labels": {"team": "web"}}, ["ops"]),
        ({"labels": {"team": "data", "critical": "yes"}}, ["data", "pager"]),
        ({"labels": {"team": "data"}, "alerts": ["pager", "pager"]}, ["pager"]),
        ({"alerts": {"channels": "pager", "on": "output"}}, ["ops"]),
        ({"alerts": "misspelt"}, ["ops"]),
        ({"alerts": {"on": []}}, []),
    ],
)
def test_the_most_specific_channels_hear(world, told, channel, job, channels):
    channel("data", labels="team=data")
    channel("pager", labels="critical")
    world.schedule(job, cron=HOURLY)
    start_run(world.job(), SYSTEM, world.now)
    world.work(fail=["main"])
    told()
    assert sorted(Alert.objects.values_list("channel", flat=True)) == channels


def test_many_jobs_failing_together_are_one_summary(world, told):
    jobs = [{"name": f"job-{n}", "shell": "x", "triggers": {"name": "t", "cron": HOURLY}} for n in range(40)]
    world.deploy({"jobs": jobs})
    world.work("+1h", fail=["main"])
    assert told() == ["40 jobs or triggers failed"]
    world.work("+1h")
    assert told() == ["40 jobs or triggers recovered"]


@pytest.mark.parametrize(
    ("rule", "field"),
    [
        ({"on": "faild"}, "on"),
        ({"to": "ops@example.com"}, "channels"),
        ({"channels": "mail", "to": "ops@example.com\nBcc: x@example.com"}, "to"),
        ({"on": "failed", "long_after": "1h"}, "long_after"),
    ],
)
def test_a_bad_rule_is_refused_by_field(rule, field):
    with pytest.raises(InvalidInput, match=rf"alerts\[0\]\.{field}"):
        JobSpec.parse({"name": "job", "shell": "true", "alerts": rule})


def test_time_held_by_a_maintenance_pause_is_neither_late_nor_long(world, told):
    steps = [{"name": "a", "shell": "x"}, {"name": "b", "shell": "x", "needs": "a"}]
    for name in ("between-steps", "overrunning", "unstarted"):
        world.schedule({"name": name, "steps": steps, "alerts": {"long_after": "10m"}}, cron="0 13 * * *")
    world.tick("+1h")
    first, _ = world.claim(slots=2)
    start_maintenance(SYSTEM, world.now, world.now + timedelta(hours=1))
    world.finish(first)
    assert (world.work("+30m"), told()) == ([], ["overrunning/t is running too long"])
    assert (len(world.work("+30m")), told()) == (3, [])
