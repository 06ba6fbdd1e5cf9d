import random
from datetime import timedelta
from itertools import islice

from schedapp.engine.operations.backfill import start_backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.scheduling.pause import pause_triggers, resume_triggers, skip_fire, start_maintenance
from schedapp.models import Process, Trigger
from schedapp.models.fields import from_micros, to_micros
from schedapp.reports.history.timeline import BUCKETS, Window, outages, past_marks
from schedapp.reports.upcoming.fires import Pauses, coming_fires
from schedapp.reports.upcoming.timeline import coming_lanes
from tests.support.world import ADMIN, utc

HOUR = timedelta(hours=1)


def window_of(world, length=HOUR, shift=timedelta()):
    return Window.around(world.now + shift, length, world.now)


def marks(world, *arguments):
    key = world.job().pk
    return past_marks([key], window_of(world, *arguments)).get(key, [])


def coming(world, *arguments):
    key = world.job().pk
    return coming_lanes([key], window_of(world, *arguments), world.now)[key]


def test_a_failure_stays_visible_among_the_runs_that_share_its_bucket(world):
    world.schedule(every=1)
    for second in range(20):
        world.work("+1s", fail={"main"} if second == 7 else ())
    [mark] = marks(world, 24 * HOUR)
    assert (mark.run.state, mark.neighbours) == ("failed", 19)


def test_a_run_that_began_before_the_window_reaches_into_it(world):
    world.schedule(cron="1 12 * * *")
    world.tick("+1m")
    running = world.claim()
    assert [mark.end for mark in marks(world.set("+3h"))] == [to_micros(world.now)]
    world.finish(running)
    assert [mark.run.state for mark in marks(world.set("+10m"))] == ["succeeded"]
    assert marks(world.set("+1h")) == []


def test_a_backfill_is_drawn_when_it_ran(world):
    trigger = world.schedule(cron="0 0 * * *")
    start_backfill(plan_backfill(trigger, "2026-01-01", "2026-01-01", "none", world.now), ADMIN, world.now)
    world.work()
    assert [from_micros(mark.start) for mark in marks(world)] == [world.now]


def test_missed_fires_are_one_span(world):
    world.schedule(cron="* * * * *", missed="skip")
    world.work("+10m30s")
    missed = marks(world)[0]
    assert (missed.run.state, missed.run.count_, missed.end - missed.start) == ("missed", 9, 8 * 60_000_000)


def test_the_future_is_the_first_true_fire_of_each_bucket(world):
    rng = random.Random(4)
    triggers = [
        {"name": "a", "every": "7m", "jitter": "5m", "max_fires": 40},
        {"name": "b", "cron": "*/20 * * * *", "timezone": "America/New_York"},
        {"name": "c", "cron": "30 2 * * *", "timezone": "America/New_York"},
        {"name": "d", "cron": "* * * * *", "end": "2027-03-14 05:00"},
    ]
    world.set("2027-03-14 03:00").deploy({"jobs": [{"name": "job", "shell": "true", "triggers": triggers}]})
    skip_fire(world.trigger(name="b"), utc("2027-03-14 06:20"), ADMIN, world.now)
    start_maintenance(ADMIN, world.now, world.now + HOUR, start=world.now + HOUR / 2)
    fires, pauses = [], Pauses(world.now)
    for trigger in Trigger.objects.all():
        fires += [to_micros(fire.starts) for fire in islice(coming_fires(trigger, world.now, pauses), 300)]
    for _ in range(12):
        view = rng.choice([1, 6, 24]) * HOUR, rng.uniform(0, 9) * HOUR
        window, buckets = window_of(world, *view), {}
        for fire in sorted(fire for fire in fires if fire >= window.start):
            buckets.setdefault(window.floor(fire), []).append(fire)
        expected = [(first, bool(more)) for first, *more in buckets.values() if first <= window.end]
        assert [(plan.start, plan.has_more) for plan in coming(world, *view).planned] == expected


def test_an_every_second_trigger_gets_one_mark_a_bucket(world):
    world.schedule(every=1)
    assert len(coming(world, 168 * HOUR, 400 * HOUR).planned) in (BUCKETS, BUCKETS + 1)


def test_planned_bars_take_the_median_of_successful_runs(world):
    world.schedule(cron="0 * * * *")
    for hour, (took, state) in enumerate(
        [("1m", "succeeded"), ("2m", "succeeded"), ("30m", "succeeded"), ("1s", "failed")]
    ):
        world.tick(f"2026-06-01 {13 + hour}:00")
        running = world.claim()
        world.set(f"+{took}").finish(running, state)
    assert coming(world).usual_seconds == 120


def test_a_pause_is_kept_after_it_ends(world):
    trigger = world.schedule(cron="0 0 * * *")
    pause_triggers([trigger], ADMIN, world.now)
    resume_triggers([trigger], ADMIN, world.set("+10m").now)
    [pause] = coming(world.set("+5m")).pauses
    assert (round((pause.end - pause.start) / 60e6), pause.reason) == (10, "Paused by admin.")


def test_an_outage_is_a_gap_that_no_scheduler_covers(world):
    for name, start, end in [("a", "11:00", "11:30"), ("b", "11:10", "11:20"), ("c", "11:40", "11:55")]:
        lived = {"started_at": utc(f"2026-06-01 {start}"), "seen_at": utc(f"2026-06-01 {end}")}
        Process.objects.create(name=name, role="scheduler", host="host", pid=1, **lived)
    gaps = [tuple(f"{from_micros(edge):%H:%M}" for edge in gap) for gap in outages(window_of(world))]
    assert gaps == [("11:30", "11:40"), ("11:55", "12:00")]


def test_a_lane_with_nothing_planned_knows_its_next_true_fire(world):
    triggers = [{"name": "a", "cron": "0 15 * * *"}, {"name": "b", "cron": "0 18 * * *"}]
    world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": triggers}]})
    skip_fire(world.trigger(name="a"), utc("2026-06-01 15:00"), ADMIN, world.now)
    assert from_micros(coming(world).beyond) == utc("2026-06-01 18:00")


def test_a_job_with_many_triggers_has_a_mark_in_just_the_buckets_where_one_fires(world):
    triggers = [{"name": f"t{minute}", "cron": f"{minute} {minute % 2 * 6} * * *"} for minute in range(60)]
    world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": triggers}]})
    view = 168 * HOUR, 200 * HOUR
    window = window_of(world, *view)
    tables = [trigger.timing().table for trigger in Trigger.objects.all()]
    fires = {due * 10**6 for table in tables for due in table.instants(window.start // 10**6, window.end // 10**6)}
    starts = [plan.start for plan in coming(world, *view).planned]
    assert set(starts) <= fires
    assert [window.floor(start) for start in starts] == sorted({window.floor(fire) for fire in fires})


def test_triggers_that_fire_together_share_a_mark_and_a_skip_sets_one_apart(world):
    triggers = [{"name": f"t{number}", "cron": "30 12 * * *"} for number in range(5)]
    world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": triggers}]})
    marks = []
    for number in range(5):
        marks += [(mark.trigger, mark.has_more) for mark in coming(world, HOUR, HOUR / 2).planned]
        skip_fire(world.trigger(name=f"t{number}"), utc("2026-06-01 12:30"), ADMIN, world.now)
    assert marks == [("t0", True), ("t1", True), ("t2", True), ("t3", True), ("t4", False)]
    assert not coming(world, HOUR, HOUR / 2).planned
