"""A deadline that passes without a success is on the overview and is alerted once, whatever the cause."""

from itertools import pairwise

import pytest

from schedapp.alerts.channels import set_channel
from schedapp.alerts.detect import detect
from schedapp.engine.operations.clear import clear_run
from schedapp.engine.operations.run_now import start_run
from schedapp.engine.scheduling.pause import pause_triggers, resume_triggers, skip_fire, start_maintenance
from schedapp.models import Alert
from schedapp.reports.health.problems import overview
from schedapp.spec.alerts import ChannelSpec
from tests.support.world import ADMIN, utc

NIGHTLY = {"cron": "0 2 * * *", "deadline": "06:00"}
DUE, JUST_BEFORE, DEADLINE = "2026-06-02 02:00", "2026-06-02 05:59:59", "2026-06-02 06:00"


@pytest.fixture(autouse=True)
def channel(world):
    set_channel(ChannelSpec.parse({"name": "ops", "url": "json://127.0.0.1/", "default": True}), ADMIN, world.now)


def shown(world):
    return [f"{each.title}: {each.cause}" for each in overview(world.now, 100).problems if each.kind == "deadline"]


def told(world, occasion="deadline"):
    detect(world.now)
    detect(world.now, world.now)
    return [f"{alert.title}: {alert.body}" for alert in Alert.objects.filter(occasion=occasion).order_by("id")]


def missed_at(world, just_before=JUST_BEFORE, deadline=DEADLINE):
    """Returns what the overview says from the deadline on, which must be what its one alert says."""
    assert (shown(world.set(just_before)), told(world)) == ([], [])
    [problem], [alert] = shown(world.set(deadline)), told(world)
    assert alert.startswith(problem)
    assert len(told(world.set("+1m"))) == 1
    return problem


def chain(world, *jobs, **last):
    definitions = [{"name": jobs[0], "shell": "x", "triggers": [{"name": "t", "cron": "0 2 * * *"}]}]
    for before, name in pairwise(jobs):
        own = {"deadline": "06:00", **last} if name == jobs[-1] else {}
        definitions.append({"name": name, "shell": "x", "triggers": [{"name": "t", "after": before, **own}]})
    world.deploy({"jobs": definitions})


def test_a_success_in_time_is_no_news(world):
    world.schedule(**NIGHTLY)
    world.work(DUE)
    assert (shown(world.set(DEADLINE)), told(world)) == ([], [])


def test_a_failure_misses_it_until_a_retry_succeeds(world):
    world.schedule(**NIGHTLY)
    world.work(DUE, fail=["main"])
    assert missed_at(world) == "job/t missed its deadline: The run failed. It broke."
    assert "Due 2026-06-02 02:00:00 UTC, to succeed by 2026-06-02 06:00:00 UTC." in told(world)[0]
    clear_run(world.runs()[0], ADMIN, world.now)
    world.work()
    assert (shown(world), len(told(world))) == ([], 1)


def test_running_it_again_later_does_not_undo_a_success_in_time(world):
    world.schedule(**NIGHTLY)
    world.work(DUE)
    clear_run(world.runs()[0], ADMIN, world.set("+8h").now)
    assert (shown(world), told(world)) == ([], [])


def test_a_clock_that_was_a_year_ahead_silences_nothing(world):
    world.schedule(deadline="4h")
    told(world.set("+365d"))
    told(world.set(DUE))
    start_run(world.trigger(), ADMIN, world.now)
    missed_at(world)


def test_no_worker(world):
    world.schedule(**NIGHTLY)
    world.tick(DUE)
    assert missed_at(world).endswith("The run has not started. No worker serves the queue default.")


def test_no_scheduler(world):
    world.schedule(**NIGHTLY)
    assert missed_at(world).endswith("The run has not started. No scheduler is running.")


def test_a_skip(world):
    world.schedule(**NIGHTLY, missed="skip")
    world.tick("2026-06-02 03:00")
    assert "The run was missed. The scheduler first saw" in missed_at(world)


def test_an_outage_of_days_is_one_alert_even_if_the_run_has_since_succeeded(world):
    world.schedule(**NIGHTLY)
    world.work("2026-06-05 06:20")
    [alert] = told(world)
    assert "The run succeeded 20m too late." in alert
    assert "3 earlier due times also missed" in alert
    assert shown(world) == []


def test_the_time_of_day_is_in_the_triggers_zone_across_a_clock_change(world):
    world.set("2026-10-31 12:00").schedule(cron="0 22 * * *", timezone="America/New_York", deadline="06:00")
    missed_at(world, "2026-11-01 10:59:59", "2026-11-01 11:00")


@pytest.mark.parametrize("trigger", [{"cron": "0 2 * * *"}, {}])
def test_a_duration_counts_from_the_due_time(world, trigger):
    made = world.schedule(**trigger, deadline="4h")
    for moment in ("2026-06-01 23:00", DUE):
        told(world.set(moment))
    world.tick() if trigger else start_run(made, ADMIN, world.now)
    world.claim()
    assert "The run is still going." in missed_at(world)


def test_running_the_trigger_by_hand_in_time_makes_up_for_a_failure(world):
    trigger = world.schedule(**NIGHTLY)
    world.work(DUE, fail=["main"])
    start_run(trigger, ADMIN, world.set("+1h").now)
    world.work()
    assert (shown(world.set(DEADLINE)), told(world)) == ([], [])


def test_a_new_deadline_says_nothing_of_the_past(world):
    world.schedule(cron="0 2 * * *")
    world.work(DUE, fail=["main"])
    world.set("2026-06-02 09:00").schedule(**NIGHTLY)
    assert (shown(world.set("+1m")), told(world)) == ([], [])


def test_removing_a_deadline_removes_its_problem(world):
    world.schedule(**NIGHTLY)
    missed_at(world)
    world.schedule(cron="0 2 * * *")
    assert (shown(world.set("+2d")), len(told(world))) == ([], 1)


@pytest.mark.parametrize(("paused", "resumed"), [("01:00", "03:00"), ("03:00", "07:00")])
@pytest.mark.parametrize("follows", [False, True])
def test_pausing_the_trigger_itself_waives_it(world, paused, resumed, follows):
    chain(world, "extract", "job") if follows else world.schedule(**NIGHTLY)
    for moment, act in sorted({paused: pause_triggers, "02:00": None, resumed: resume_triggers}.items()):
        world.tick(f"2026-06-02 {moment}")
        if act:
            act([world.trigger()], ADMIN, world.now)
    assert (shown(world.set("2026-06-02 08:00")), told(world)) == ([], [])


def test_skipping_a_fire_by_hand_waives_only_its_own(world):
    trigger = world.schedule(cron="0 2,6 * * *", deadline="4h")
    skip_fire(trigger, utc(DEADLINE), ADMIN, world.now)
    missed_at(world)
    assert len(told(world.set("+5h"))) == 1


def test_maintenance_does_not_waive_it(world):
    world.schedule(**NIGHTLY)
    start_maintenance(ADMIN, world.now, until=utc("2026-06-02 03:00"))
    world.tick(DUE)
    assert "The run was skipped." in missed_at(world)


def test_three_in_a_row_are_told_and_then_only_reminders_until_one_is_met(world):
    world.schedule(cron="*/10 * * * *", deadline="5m")
    counts = []
    for fails in (True, True, True, True, True, False, True):
        world.work("+5m" if counts else "+10m", fail=["main"] * fails)
        counts.append(len(told(world.set("+5m"))))
    assert counts == [1, 2, 3, 3, 3, 3, 4]


def test_a_chain_that_ends_in_time_is_no_news(world):
    chain(world, "extract", "clean", "job")
    world.work(DUE)
    assert (shown(world.set(DEADLINE)), told(world)) == ([], [])


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        (lambda world: world.work(DUE, fail=["main"]), "failed. It broke."),
        (lambda world: (world.tick(DUE), world.claim()), "is still going."),
        (lambda world: None, "has not started. No scheduler is running."),
        (lambda world: pause_triggers([world.trigger("extract")], ADMIN, world.now), "has not started. Paused by"),
    ],
)
@pytest.mark.parametrize("deadline", ["06:00", "4h"])
def test_trouble_far_upstream_is_named(world, trouble, cause, deadline):
    chain(world, "extract", "clean", "job", deadline=deadline)
    trouble(world)
    assert missed_at(world).startswith(f"job/t missed its deadline: It waits for extract, whose run {cause}")


def test_a_follower_that_starts_after_its_deadline_is_not_told_of_again(world):
    chain(world, "extract", "job")
    world.tick(DUE)
    going = world.claim()
    missed_at(world)
    world.finish(going)
    assert "The run has not started" in shown(world)[0]
    world.work("+1m")
    assert (shown(world), len(told(world))) == ([], 1)


def test_a_follower_of_failures_expects_none(world):
    chain(world, "extract", "job", after={"jobs": "extract", "state": "failed"})
    world.work(DUE)
    assert (shown(world.set(DEADLINE)), told(world)) == ([], [])


def test_a_follower_of_an_hourly_and_a_nightly_job_is_due_once_a_night(world):
    world.deploy("""
        jobs:
          - {name: hourly, shell: x, triggers: {name: t, cron: "30 * * * *"}}
          - {name: nightly, steps: [{name: big, shell: x}], triggers: {name: t, cron: "0 2 * * *"}}
          - {name: job, shell: x, triggers: {name: t, after: [hourly, nightly], deadline: 1h}}
    """)
    for _ in range(32):
        world.work("+30m")
        assert (shown(world), told(world)) == ([], [])
    world.work("2026-06-03 02:00", fail=["big"])
    assert "It waits for nightly, whose run failed" in missed_at(world, "2026-06-03 02:59", "2026-06-03 03:00")


def test_many_at_once_are_one_summary(world):
    world.deploy({"jobs": [{"name": f"j{n}", "shell": "x", "triggers": {"name": "t", **NIGHTLY}} for n in range(12)]})
    [alert] = told(world.set(DEADLINE))
    assert alert.startswith("12 jobs or triggers missed a deadline")
    assert "j3/t: The run has not started." in alert


def test_successes_are_told_only_where_asked_for_and_failures_still_go_to_the_default(world):
    world.deploy("""
        jobs:
          - {name: job, shell: x, alerts: {on: succeeded}, triggers: {name: t, every: 1m}}
          - {name: quiet, shell: x, triggers: {name: t, every: 1m}}
    """)
    world.work("+1m")
    world.work("+1m")
    assert [alert.partition(":")[0] for alert in told(world, "succeeded")] == ["job/t succeeded"] * 2
    world.work("+1m", fail=["main"])
    assert len(told(world, "failed")) == 2
