"""The calendar's figures and its agenda, against what the scheduler does."""

from collections import Counter
from datetime import timedelta
from itertools import pairwise
from random import Random

import pytest

from schedapp.engine.heartbeats import beat, new_process
from schedapp.engine.scheduling.pause import end_pause, pause_triggers, resume_triggers, start_maintenance
from schedapp.models import Run, Trigger
from schedapp.models.scope import EVERYTHING, Scope
from schedapp.reports.upcoming.agenda import agenda
from schedapp.reports.upcoming.forecast import forecast
from schedapp.reports.upcoming.interruptions import interruptions
from schedapp.reports.upcoming.periods import figures_between
from schedapp.timetable.instants import DAY, to_instant
from tests.support.planning import add_scheduler, deploy
from tests.support.world import ADMIN, utc


def june(day):
    return to_instant(utc(f"2026-06-{day:02}"))


def figures(world, edges, scope=EVERYTHING):
    return figures_between(world.now, edges, scope, forecast(world.now, edges[0], edges[-1], scope))


def lines(world, day):
    found = agenda(world.now, june(day), june(day + 1))
    return [(e.job, e.state, e.count, f"{e.due_at:%d %H:%M}", f"{e.last_due_at:%d %H:%M}") for e in found.passed]


def listed(world, scope=EVERYTHING):
    found = interruptions(world.now, june(1), june(8), scope)
    return [(e.kind, f"{e.starts_at:%d %H}", e.ends_at and f"{e.ends_at:%d %H}", e.covers) for e in found]


@pytest.mark.parametrize("seed", range(3))
def test_the_runs_planned_for_each_period_are_those_that_then_run_are_missed_or_are_skipped(world, seed):
    random = Random(seed)
    schedules = [{"every": seconds} for seconds in (1, 7, 45, 60, 90, 660)]
    schedules += [{"cron": cron} for cron in ("*/5 * * * *", "10,50 */3 * * * ?", "30 7 * * * ?")]
    schedules += [{"rrule": "FREQ=SECONDLY;INTERVAL=25"}, {"every": 20, "max_fires": 200}]
    deploy(world.set("+17s"), **{f"job{n}": keys | {"missed": "skip"} for n, keys in enumerate(schedules)})
    begins = world.now + timedelta(seconds=random.randrange(3600))
    start_maintenance(ADMIN, world.now, begins + timedelta(seconds=random.randrange(1, 3600)), start=begins)
    edges = list(range(june(1) + 12 * 3600, june(1) + 15 * 3600 + 1, 900))
    planned = [period.planned for period in figures(world, edges)]
    coming = [agenda(world.now, *period).coming for period in pairwise(edges)]
    assert planned == [sum(entry.count for entry in entries if entry.state == "planned") for entries in coming]
    paused = [sum(entry.count for entry in entries if entry.state == "maintenance") for entries in coming]

    def passed(state):
        found = (agenda(world.now, *period).passed for period in pairwise(edges))
        return [sum(entry.count for entry in entries if entry.state == state) for entries in found]

    world.set("+4h")
    assert (passed("pending"), passed("maintenance")) == (planned, paused)
    world.tick()
    assert (passed("missed"), passed("maintenance"), any(passed("pending"))) == (planned, paused, False)
    assert [period.missed for period in figures(world, edges)] == planned
    assert [period.missed for period in figures(world, edges[3:6])] == planned[3:5]


def test_a_frequent_trigger_is_counted_in_the_period_in_which_its_jitter_starts_it(world):
    deploy(world, job={"every": "25s", "jitter": "20s", "max_fires": 12})
    Trigger.objects.update(jitter=17_000_000)
    edges = list(range(june(1) + 12 * 3600, june(1) + 12 * 3600 + 421, 60))
    planned = [period.planned for period in figures(world, edges)]
    while wakes := world.tick():
        world.work(wakes)
    started = Counter(run.started_at.minute for run in world.runs())
    assert planned == [started[minute] for minute in range(7)] and sum(planned) == 12


def test_a_day_in_the_middle_of_an_outage_lists_its_own_due_times(world):
    deploy(world, hourly={"cron": "15 * * * *"}, daily={"cron": "0 9 * * *"}, friday={"cron": "0 9 * * FRI"})
    world.set("2026-06-05 12:00")
    expected = [("hourly", 24, "03 00:15", "03 23:15"), ("daily", 1, "03 09:00", "03 09:00")]
    assert lines(world, 3) == [(job, "pending", *rest) for job, *rest in expected]
    world.work()
    assert lines(world, 3) == [(job, "missed", *rest) for job, *rest in expected]
    assert lines(world, 1) == [("hourly", "missed", 12, "01 12:15", "01 23:15")]
    days = [june(2), june(3), june(4)]
    assert [(day.runs, day.missed) for day in figures(world, days)] == [(0, 25), (0, 25)]
    assert [day.missed for day in figures(world, days, Scope.of("daily"))] == [1, 1]


def test_a_day_in_the_middle_of_a_pause_lists_its_due_times_as_the_schedule_then_was(world):
    trigger = world.schedule(cron="15 * * * *")
    pause_triggers([trigger], ADMIN, world.now)
    expected = [("job", "paused", 24, "03 00:15", "03 23:15")]
    assert lines(world.set("2026-06-05 12:00"), 3) == expected
    resume_triggers([world.trigger()], ADMIN, world.now)
    world.schedule(cron="0 9 * * *")
    assert lines(world, 3) == expected
    assert agenda(world.now, june(3), june(4)).passed[0].reason == "Paused by admin."
    assert listed(world) == [("pause", "01 12", "05 12", "job/t")]


def test_the_agenda_is_paged_through_its_skips_and_on_into_what_is_coming(world):
    deploy(world, **{f"job{n}": {"cron": f"{5 - n} 13,20 * * *", "missed": "skip"} for n in range(5)})
    world.tick("2026-06-01 14:00")
    pages = [agenda(world.now, june(1), june(2), limit=3, offset=offset) for offset in (0, 3, 6, 9)]
    seen = [(entry.job, entry.state) for page in pages for entry in page.passed + page.coming]
    assert seen == [(f"job{n}", state) for state in ("missed", "planned") for n in (4, 3, 2, 1, 0)]
    assert {page.total for page in pages} == {10}


def test_a_run_that_max_late_dropped_is_missed_and_not_a_run(world):
    world.schedule(cron="0 13 * * *", max_late="5m")
    world.tick("2026-06-01 13:00")
    world.tick("+10m")
    [day] = figures(world, [june(1), june(2)])
    assert (Run.objects.get().state, day.runs, day.missed) == ("missed", 0, 1)


def test_a_maintenance_pause_is_listed_for_the_triggers_that_it_covers(world):
    deploy(world, data={"cron": "0 9 * * *", "labels": {"team": "data"}}, web={"cron": "0 9 * * *"})
    start_maintenance(ADMIN, world.now, utc("2026-06-02 04:00"), start=utc("2026-06-02"), label="team=data")
    assert listed(world) == [("maintenance", "02 00", "02 04", "label team=data")]
    assert listed(world, Scope.of("data")) == [("maintenance", "02 00", "02 04", "")]
    assert listed(world, Scope.of("web")) == []
    end_pause(start_maintenance(ADMIN, world.now, None), ADMIN, world.set("+2h").now)
    assert listed(world, Scope.of("web")) == [("maintenance", "01 12", "01 14", "")]


def test_many_paused_triggers_are_summed_up(world):
    deploy(world, **{f"job{n}": {"cron": "0 9 * * *"} for n in range(7)})
    pause_triggers(Trigger.objects.all(), ADMIN, world.now)
    assert listed(world) == [("pause", "01 12", None, "some triggers")]
    assert listed(world, Scope.of("job3")) == [("pause", "01 12", None, "job3/t")]


def test_an_outage_is_listed_but_a_quick_restart_is_not(world):
    add_scheduler("2026-06-01 00:00", "2026-06-01 06:00")
    add_scheduler("2026-06-01 06:00:30", "2026-06-02 10:00")
    add_scheduler("2026-06-04 08:00", "2026-06-04 09:00")
    assert listed(world.set("2026-06-05")) == [("outage", "02 10", "04 08", ""), ("outage", "04 09", None, "")]


def test_an_outage_of_weeks_is_still_known_once_a_scheduler_is_back(world):
    add_scheduler("2026-06-01 00:00", "2026-06-01 06:00")
    beat(new_process("scheduler"), world.set("2026-06-25 08:00").now)
    [outage] = interruptions(world.set("+1s").now, june(10), june(10) + DAY)
    assert (outage.starts_at, outage.ends_at) == (utc("2026-06-01 06:00"), utc("2026-06-25 08:00"))
