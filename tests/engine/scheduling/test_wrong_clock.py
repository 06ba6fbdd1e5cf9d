"""After the clock is set back, what is listed as the next run is what comes, and the overview says what happened."""

import pytest

from schedapp.engine.scheduling.pause import pause_triggers, resume_triggers
from schedapp.engine.scheduling.tick import record_paused
from schedapp.engine.scheduling.wrong_clock import repair_clock
from schedapp.reports.health.problems import overview
from schedapp.reports.history.why import explain
from schedapp.reports.upcoming.fires import Pauses, coming_fires, next_fire
from tests.support.world import ADMIN, utc


def on_and_back(world, ahead="2026-06-04 12:00"):
    began = world.now
    world.work(ahead)
    repair_clock(world.set(began).now)


def next_run(world):
    return next_fire(world.trigger(), world.now, Pauses(world.now))


def problems(world):
    return [problem.kind for problem in overview(world.now, 5).problems]


@pytest.mark.parametrize(("missed", "runs_then"), [("latest", False), ("skip", True)])
def test_a_single_fire_is_listed_only_if_it_is_still_to_run(world, missed, runs_then):
    due = utc("2026-06-02 09:00")
    world.schedule(at="2026-06-02 09:00", missed=missed)
    on_and_back(world)
    assert next_run(world) == (due if runs_then else None)
    assert problems(world) == ["flagged"]
    assert bool(world.work(due)) == runs_then
    assert world.history() == ["09:00 succeeded"]


def test_a_due_time_that_ran_early_is_not_listed_run_again_or_counted_twice(world):
    world.schedule(cron="0 9 * * *", max_fires=4)
    on_and_back(world)
    listed = [fire.due for fire in coming_fires(world.trigger(), world.now, Pauses(world.now))]
    assert [due.day for due in listed] == [2, 3, 5]
    assert [explain(world.trigger(), f"2026-06-0{day}", world.now).code for day in (3, 4)] == ["planned", "ran"]
    assert [day for day in range(2, 8) if world.work(f"2026-06-0{day} 09:00")] == [2, 3, 5]
    assert world.history() == ["09:00 succeeded"] * 4


def test_a_new_schedule_is_held_only_where_it_meets_a_run(world):
    world.schedule(cron="0 9 * * *")
    on_and_back(world, "2026-06-02 09:00")
    world.schedule(cron="0 9,10 * * *")
    assert next_run(world) == utc("2026-06-02 10:00")


def test_half_an_hour_back_is_a_problem_until_the_clock_has_caught_up(world):
    world.schedule(cron="*/10 * * * *")
    for _ in range(3):
        world.work("+10m")
    repair_clock(world.set("2026-06-01 12:00").now)
    assert (next_run(world), problems(world)) == (utc("2026-06-01 12:40"), ["clock_set_back"])
    assert [bool(world.work("+10m")) for _ in range(4)] == [False, False, False, True]
    assert (len(world.runs()), problems(world)) == (4, [])


def test_a_trigger_that_was_paused_while_the_clock_was_ahead_stays_paused(world):
    trigger = world.schedule(cron="0 9 * * *", missed="skip")
    pause_triggers([trigger], ADMIN, world.set("2026-06-04 12:00").now)
    repair_clock(world.set("2026-06-01 12:00").now)
    assert next_run(world) is None
    record_paused(world.set("2026-06-02 09:00").now)
    assert world.history() == ["09:00 skipped"]


def test_a_pause_that_was_lifted_while_the_clock_was_ahead_stays_lifted(world):
    trigger, began = world.schedule(cron="0 9 * * *"), world.now
    pause_triggers([trigger], ADMIN, world.now)
    resume_triggers([trigger], ADMIN, world.set("2026-06-20 12:00").now)
    world.work("2026-06-21 09:00")
    repair_clock(world.set(began).now)
    assert next_run(world) == utc("2026-06-02 09:00")
    assert world.work("2026-06-02 09:00")
