"""During a maintenance pause nothing starts that nobody asked for then, and every report says the same."""

from datetime import timedelta

import pytest

from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.scheduling.pause import end_pause, pause_triggers, resume_triggers, skip_fire, start_maintenance
from schedapp.reports.history.why import explain
from schedapp.reports.upcoming.agenda import agenda
from schedapp.reports.upcoming.fires import Pauses, next_fire
from schedapp.timetable.instants import to_instant
from tests.support.world import ADMIN, utc

DUE, SECOND = utc("2026-06-01 13:00"), timedelta(seconds=1)
TWO_STEPS = [{"name": "a", "shell": "x"}, {"name": "b", "shell": "x", "needs": "a"}]


@pytest.fixture
def jittered(world):
    """A daily trigger that starts 20 minutes after 13:00."""
    trigger = world.schedule(cron="0 13 * * *", jitter="30m")
    trigger.jitter, trigger.next_fire_at = 1_200_000_000, DUE + 1200 * SECOND
    trigger.save()
    return trigger


def foretold(world):
    """Whether today's fire will run: by the next run shown, the calendar, and the answer to why."""
    trigger, now = world.trigger(), world.now
    [entry] = agenda(now, to_instant(DUE), to_instant(DUE) + 3600).coming
    why = explain(trigger, DUE.isoformat(), now)
    return next_fire(trigger, now, Pauses(now)).day == 1, entry.state == "planned", why.code == "planned"


@pytest.mark.parametrize(
    ("start", "end", "runs"), [("13:10", "14:00", False), ("13:20", "13:21", False), ("12:30", "13:20", True)]
)
def test_a_jittered_fire_is_skipped_if_it_would_start_inside(world, jittered, start, end, runs):
    start_maintenance(ADMIN, world.now, utc(f"2026-06-01 {end}"), start=utc(f"2026-06-01 {start}"))
    assert foretold(world) == (runs,) * 3
    assert len(world.work("2026-06-01 13:20")) == runs
    assert world.work("2026-06-01 15:00") == []
    assert explain(world.trigger(), DUE.isoformat(), world.now).code == ("ran" if runs else "maintenance")


@pytest.mark.parametrize("by_pausing", [True, False])
def test_a_skipped_due_time_is_not_shown_as_coming_while_its_jitter_passes(world, jittered, by_pausing):
    if by_pausing:
        pause_triggers([jittered], ADMIN, world.now)
        resume_triggers([jittered], ADMIN, DUE + SECOND)
    else:
        skip_fire(jittered, DUE, ADMIN, world.now)
    world.set("2026-06-01 13:10")
    assert foretold(world) == (False,) * 3
    assert world.work("2026-06-01 13:20") == []


@pytest.mark.parametrize(
    ("job", "first_result"),
    [
        ({}, None),
        ({"window": {"from": "13:30", "to": "16:00"}}, None),
        ({"retries": 1}, "failed"),
        ({"sensor": {"every": "1m"}}, "failed"),
        ({"steps": TWO_STEPS}, "succeeded"),
    ],
)
def test_a_step_of_a_run_that_exists_waits_for_the_end(world, job, first_result):
    world.schedule(job, cron="0 13 * * *")
    world.tick(DUE)
    running = world.claim() if first_result else []
    start_maintenance(ADMIN, world.set("+1s").now, utc("2026-06-01 15:00"), note="Upgrade")
    world.finish(running, first_result)
    assert world.work("2026-06-01 14:00") == []
    assert world.reason().endswith("Held until 15:00 UTC. Maintenance pause by admin: Upgrade")
    world.tick("2026-06-01 15:00")
    assert not world.runs()[0].attempts.filter(reason__contains="Upgrade")
    assert len(world.work()) == 1
    assert world.history() == ["13:00 succeeded"]


def test_held_steps_keep_no_other_label_waiting_and_go_when_the_last_pause_is_ended(world):
    world.schedule({"labels": {"team": "db"}}, cron="0 13 * * *")
    world.schedule({"name": "other"}, cron="1 13 * * *")
    world.tick(DUE), world.tick("+1m")
    pauses = [start_maintenance(ADMIN, world.now, None, label=label) for label in ("team=db", "team")]
    assert [attempt.job_name for attempt in world.claim(slots=1)] == ["other"]
    for pause, started in zip(pauses, (0, 1), strict=True):
        assert "until the pause is ended" in world.reason()
        end_pause(pause, ADMIN, world.now)
        assert len(world.work("+1s")) == started


def test_a_held_step_keeps_to_its_window_and_its_max_late(world):
    world.schedule({"window": {"from": "13:00", "to": "14:00"}}, cron="0 13 * * *")
    world.schedule({"name": "prompt"}, cron="0 13 * * *", max_late="10m")
    world.tick(DUE)
    start_maintenance(ADMIN, world.now, utc("2026-06-01 15:00"))
    assert world.work() == world.work("2026-06-01 15:00") == []
    assert "its window" in world.reason()
    assert world.history("prompt") == ["13:00 missed"]


def test_a_run_started_by_hand_goes_ahead_only_if_that_was_during_the_pause(world):
    world.schedule(cron="0 0 * * *")
    world.start()
    start_maintenance(ADMIN, world.set("+1s").now, None)
    during = world.start()
    assert [attempt.run.id for attempt in world.work()] == [during.pk]


@pytest.mark.parametrize("already_held", [False, True])
def test_a_cancelled_run_cleans_up(world, already_held):
    world.schedule({"steps": [TWO_STEPS[0], TWO_STEPS[1] | {"when": "always"}]}, cron="0 13 * * *")
    world.tick(DUE)
    running = world.claim()
    start_maintenance(ADMIN, world.now, None)
    if already_held:
        world.finish(running)
        assert world.work() == []
    cancel_run(world.runs()[0], ADMIN, world.now)
    world.finish(running, "cancelled")
    assert [attempt.step_name for attempt in world.work()] == ["b"]
