"""Windows, sensors, `depends_on_past` and `wait_for`: none of them holds a slot."""

from functools import partial

import pytest

from schedapp.engine.operations.backfill import start_backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.operations.clear import clear_run, mark_step, waive_past
from schedapp.models import Attempt
from schedapp.spec.problems import InvalidInput
from tests.support.world import ADMIN, utc

WINDOW = {"from": "14:30", "to": "19:45"}


def test_a_step_waits_for_its_window(world):
    world.schedule({"window": WINDOW}, cron="30 11 * * *")
    assert world.work("2026-06-02 11:30") == []
    assert world.reason() == "Waiting for its window (14:30 to 19:45 UTC), which opens at 14:30 UTC."
    assert world.tick() == utc("2026-06-02 14:30")
    assert len(world.work("2026-06-02 14:30")) == 1


def test_a_backlog_never_starts_a_step_outside_its_window(world):
    world.schedule({"window": WINDOW}, cron="0 15 * * *")
    world.tick("2026-06-01 15:00")
    assert world.set("2026-06-01 19:45").claim() == []
    assert world.tick() == utc("2026-06-02 14:30")
    assert world.work("2026-06-02 20:00") == []  # The scheduler slept through the next opening too.


def test_a_retry_waits_for_the_window_too(world):
    world.schedule({"window": WINDOW, "retries": 1, "retry_delay": "10m"}, cron="40 19 * * *")
    world.work("2026-06-01 19:40", fail=["main"])
    assert world.tick() == utc("2026-06-02 14:30")


@pytest.mark.parametrize(
    ("window", "now", "opens"),
    [
        ({"from": "22:00", "to": "02:00"}, "2026-06-02 05:59", None),
        ({"from": "22:00", "to": "02:00"}, "2026-06-02 06:00", "2026-06-03 02:00"),
        ({"from": "22:00", "to": "02:00", "weekdays": ["Fri"]}, "2026-06-06 05:00", None),
        ({"from": "09:00", "to": "10:00", "weekdays": "mon-fri"}, "2026-06-06 13:30", "2026-06-08 13:00"),
        ({"from": "02:30", "to": "04:00"}, "2026-03-08 05:00", "2026-03-08 07:00"),
        ({"from": "02:10", "to": "02:50"}, "2026-03-08 05:00", "2026-03-09 06:10"),
        ({"from": "09:00", "to": "10:00"}, "2026-11-01 04:00", "2026-11-01 14:00"),
        ({"from": "09:00", "to": "10:00", "timezone": "UTC"}, "2026-11-01 04:00", "2026-11-01 09:00"),
    ],
)
def test_windows_cross_midnight_and_follow_the_triggers_clock(world, window, now, opens):
    world.set(now).schedule({"window": window}, cron="@once", timezone="America/New_York")
    assert world.tick() == (opens and utc(opens))
    assert len(world.claim()) == (opens is None)


def test_a_step_can_be_skipped_instead_of_waiting(world):
    world.schedule({"window": WINDOW | {"outside": "skip"}}, cron="@once")
    assert world.work() == []
    assert (world.history(), world.reason()) == (["12:00 skipped"], "It was outside its window, 14:30 to 19:45 UTC.")


def test_among_equal_priorities_the_window_that_closes_first_goes_first(world):
    for name, keys in [
        ("none", {}),
        ("late", {"window": {"from": "11:00", "to": "18:00"}}),
        ("soon", {"window": {"from": "11:00", "to": "13:00"}}),
        ("urgent", {"priority": 1}),
    ]:
        world.schedule({"name": name, "shell": name, **keys}, cron="@once")
    world.tick()
    assert [world.claim(1)[0].step.shell for _ in range(4)] == ["urgent", "soon", "late", "none"]


def test_a_sensor_checks_on_one_row_without_using_retries(world):
    world.schedule({"sensor": {"every": "1m"}, "retries": 1}, cron="@once")
    for _ in range(5):
        assert len(world.work(fail=["main"])) == 1
        assert world.work("+59s") == []
        world.set("+1s")
    assert "not ready after 5 checks" in world.reason()
    world.work()
    assert [(attempt.state, attempt.retries_used) for attempt in Attempt.objects.all()] == [("succeeded", 0)]


@pytest.mark.parametrize(("on_timeout", "state"), [("fail", "failed"), ("skip", "skipped")])
def test_a_sensor_gives_up_at_its_timeout(world, on_timeout, state):
    world.schedule({"sensor": {"every": "1h", "timeout": "90m", "on_timeout": on_timeout}}, cron="@once")
    world.work(fail=["main"])
    while next_at := world.tick():
        world.work(next_at, fail=["main"])
    assert (world.now, world.runs()[0].state) == (utc("2026-06-01 13:30"), state)
    assert "not ready within 1h30m" in world.reason()


def test_fresh_work_goes_before_a_sensors_next_check(world):
    world.schedule({"name": "sensor", "sensor": {"every": 1}}, cron="@once")
    world.work(fail=["main"])
    world.schedule({"shell": "fresh"}, every=5)
    world.tick("+5s")
    assert world.claim(1)[0].step.shell == "fresh"


def test_depends_on_past_waits_for_the_previous_due_time_and_exempts_the_first(world):
    world.schedule({"depends_on_past": True}, cron="0 * * * *")
    assert len(world.work("+1h", fail=["main"])) == 1
    assert world.work("+1h") == []
    first = world.runs()[0]
    assert f"previous due time, 13:00 UTC; run {first.pk} is failed" in world.reason()
    clear_run(first, ADMIN, world.now)
    world.work()
    assert world.history() == ["13:00 succeeded", "14:00 succeeded"]


@pytest.mark.parametrize("remedy", ["waive", "backfill"])
@pytest.mark.parametrize("limit", [None, 1])
def test_a_gap_in_the_past_is_named_and_can_be_waived_or_backfilled(world, remedy, limit):
    trigger = world.schedule({"depends_on_past": True, "max_active_runs": limit}, cron="0 * * * *")
    world.work("+1h")
    assert world.work("2026-06-01 16:00") == []
    assert "15:00 UTC, which was missed. Backfill that, or waive it." in world.reason()
    if remedy == "waive":
        assert waive_past(world.runs()[-1], ADMIN, world.now) == ["main"]
    else:
        start_backfill(
            plan_backfill(trigger, "2026-06-01 14:00", "2026-06-01 15:00", "none", world.now), ADMIN, world.now
        )
    assert len(world.work()) == (1 if remedy == "waive" else 3)
    assert world.history()[-1] == "16:00 succeeded"


UPSTREAM = """
jobs:
  - name: up
    steps: [{name: a, shell: a}, {name: b, shell: b, needs: a}]
    triggers: [{name: t, cron: "0 13 * * *"}]
  - name: job
    steps: [{name: wait, wait_for: %s, timeout: 2h}, {name: go, shell: go, needs: wait}]
    triggers: [{name: t, cron: "30 13 * * *"}]
"""


def test_wait_for_another_jobs_step(world):
    world.deploy(UPSTREAM % "{job: up, step: a, offset: 30m}")
    world.tick("2026-06-01 13:00")
    [a] = world.claim()
    world.tick("2026-06-01 13:30")
    assert world.claim() == []
    assert "Waiting for step a of up to succeed for 13:00 UTC" in world.reason()
    world.finish(a)
    assert {attempt.step_name for attempt in world.claim()} == {"b", "go"}


def test_wait_for_a_run_that_has_already_succeeded_or_never_does(world):
    world.deploy(UPSTREAM % "{job: up, offset: 30m}")
    world.work("2026-06-01 13:00")
    world.work("2026-06-01 13:30")
    world.work("2026-06-02 13:00", fail=["b"])
    assert world.work("2026-06-02 13:30") == []
    world.work("+2h")
    assert world.history() == ["13:30 succeeded", "13:30 failed"]
    assert world.steps() == {"wait": "timed_out", "go": "upstream_failed"}


def test_a_run_that_is_already_waiting_follows_a_renamed_job(world):
    definitions = UPSTREAM % "{job: up, offset: 30m}"
    world.deploy(definitions)
    world.tick("2026-06-01 13:00")
    world.tick("2026-06-01 13:30")
    world.deploy(definitions.replace("name: up", "name: new\n    renamed_from: up").replace("job: up", "job: new"))
    world.work()
    assert world.history() == ["13:30 succeeded"]


@pytest.mark.parametrize(("worker_at", "state"), [("14:39", "succeeded"), ("14:41", "missed")])
def test_max_late_counts_from_the_opening_of_the_window(world, worker_at, state):
    world.schedule({"window": {"from": "14:30", "to": "19:45"}}, cron="0 13 * * *", max_late="10m")
    world.tick("+1h")
    world.work(f"2026-06-01 {worker_at}")
    assert world.history() == [f"13:00 {state}"]


@pytest.mark.parametrize("retry_delay", ["1m", "2h"])
def test_a_step_whose_retry_falls_outside_a_skipping_window_stays_failed(world, retry_delay):
    window = {"from": "12:00", "to": "13:00", "outside": "skip"}
    world.deploy({"jobs": [{"name": "job", "shell": "x", "window": window, "retries": 1, "retry_delay": retry_delay}]})
    world.start()
    world.finish(world.claim(), "failed")
    assert world.work("+3h") == []
    assert world.history() == ["12:00 failed"]


def test_a_manual_run_waits_for_the_other_jobs_last_run_before_it(world):
    other = {"name": "other", "shell": "true", "triggers": [{"name": "t", "every": "1h"}]}
    world.deploy({"jobs": [other, {"name": "job", "wait_for": "other"}]})
    world.tick("+1h")
    run = world.set("+5m").start()
    assert world.steps(run) == {"main": "waiting"}
    world.work()
    assert world.history() == ["13:05 succeeded"]


@pytest.mark.parametrize("action", ["clear", "mark", "waive"])
def test_no_correction_starts_a_run_that_has_lent_its_place(world, action):
    steps = [{"name": "a", "shell": "x", "depends_on_past": True}, {"name": "b", "shell": "x", "needs": "a"}]
    world.schedule({"steps": steps, "max_active_runs": 1}, cron="0 * * * *")
    world.work("+1h", fail=["a"])
    world.work("+1h")
    earlier, lender = world.runs()
    clear_run(earlier, ADMIN, world.now)
    assert len(world.claim()) == 1
    world.schedule({"steps": [{"name": "a", "shell": "x"}], "max_active_runs": 1}, cron="0 * * * *")
    correct = {"clear": clear_run, "mark": partial(mark_step, step="a", state="succeeded"), "waive": waive_past}[action]
    with pytest.raises(InvalidInput, match="lent its place"):
        correct(lender, actor=ADMIN, now=world.now)
