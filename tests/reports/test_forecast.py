from collections import Counter
from datetime import timedelta
from itertools import takewhile
from random import Random

import pytest
from django.db import connection

from schedapp.engine.scheduling.pause import end_pause, pause_triggers, skip_fire, start_maintenance
from schedapp.models import Trigger, sql
from schedapp.models.queries.volume import Volume, volumes
from schedapp.models.scope import Scope
from schedapp.reports.upcoming.agenda import agenda
from schedapp.reports.upcoming.clock_changes import coming_changes
from schedapp.reports.upcoming.fires import Pauses, coming_fires
from schedapp.reports.upcoming.forecast import forecast
from schedapp.reports.upcoming.forecast.durations import JobDurations
from schedapp.reports.upcoming.quiet_minute import quieter_minute
from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.instants import to_instant
from schedapp.timetable.tally import Tally
from tests.support.planning import add_worker, deploy
from tests.support.world import ADMIN, utc


def at(text):
    return to_instant(utc(f"2026-06-01 {text}"))


def run_for(world, start, duration):
    world.tick(f"2026-06-01 {start}")
    attempts = world.claim()
    world.set(f"+{duration}").finish(attempts)


def test_a_tally_adds_up_each_place():
    random, tally = Random(0), Tally()
    added = [(random.getrandbits(100), random.randint(1, 900)) for _ in range(200)]
    for mask, times in added:
        tally.add(mask, times)
    assert tally.totals(90) == [sum(times for mask, times in added if mask >> place & 1) for place in range(90)]


def test_concurrency_comes_from_real_durations(world):
    deploy(world, slow={"cron": "10 * * * *"}, quick={"cron": "12 13 * * *"})
    run_for(world, "12:10", "3m30s")
    add_worker(world.now, slots=1)
    load = forecast(world.now, at("13:09"), at("13:16"))
    assert load.running == [0, 1, 1, 2, 1, 0, 0]
    assert (load.capacity, load.minutes_over_capacity(), load.unmeasured) == (1, 1, 1)
    assert [(f"{minute.at:%H:%M}", minute.running) for minute in load.busiest()] == [("13:12", 2), ("13:10", 1)]
    assert forecast(world.now, at("13:13"), at("13:15")).running == [1, 0]


def test_runs_pile_up_only_where_overlap_is_allowed(world):
    deploy(world, one={"cron": "* * * * *"}, many={"cron": "* * * * *", "overlap": "allow"})
    run_for(world, "12:01", "5m")
    assert forecast(world.now, at("13:00"), at("13:02"), Scope.of("one")).running == [1, 1]
    assert forecast(world.now, at("13:00"), at("13:02"), Scope.of("many")).running == [5, 5]


@pytest.mark.parametrize("overlap", ["skip", "allow"])
def test_triggers_that_are_alike_each_count(world, overlap):
    deploy(world, **{name: {"cron": "10 * * * *", "overlap": overlap} for name in "abc"})
    run_for(world, "12:10", "90s")
    load = forecast(world.now, at("13:09"), at("13:13"))
    assert (load.running, load.starting) == ([0, 3, 3, 0], [0, 3, 0, 0])
    pause_triggers([world.trigger("a"), world.trigger("b")], ADMIN, world.now)
    assert forecast(world.now, at("13:09"), at("13:13")).running == [0, 1, 1, 0]


def test_a_run_under_way_counts_until_it_should_end(world):
    deploy(world, job={"cron": "10 * * * *"})
    run_for(world, "12:10", "3m")
    world.tick("2026-06-01 13:10")
    world.claim()
    assert forecast(world.set("+1m").now, at("13:00"), at("13:15")).running == [1, 1, 0, 0]


def test_the_forecast_follows_each_edit_pause_and_finished_run_at_once(world):
    def running():
        return forecast(world.now, at("13:10"), at("13:14")).running

    deploy(world, a={"cron": "10 * * * *"}, b={"cron": "11 13 * * *"})
    assert running() == [1, 1, 0, 0]
    run_for(world, "12:10", "2m30s")
    assert running() == [1, 2, 1, 0]
    deploy(world, a={"cron": "10 * * * *"}, b={"cron": "13 13 * * *"})
    assert running() == [1, 1, 1, 1]
    pause = start_maintenance(ADMIN, world.now, utc("2026-06-01 13:12"))
    assert running() == [0, 0, 0, 1]
    end_pause(pause, ADMIN, world.now)
    assert running() == [1, 1, 1, 1]
    pause_triggers([world.trigger("a")], ADMIN, world.now)
    assert running() == [0, 0, 0, 1]


@pytest.mark.parametrize("seed", range(4))
def test_a_kept_forecast_of_any_span_equals_one_added_up_fire_by_fire(world, seed, monkeypatch):
    random = Random(seed)
    zones = ["UTC", "Asia/Kolkata", "Pacific/Auckland", "Asia/Tokyo", "America/New_York"]
    weekly = {
        f"weekly{n}": {"cron": f"{n * 2} {n},23 * * {random.choice(['*', '1-5', n % 7])}", "timezone": zones[n % 5]}
        for n in range(22)
    }
    deploy(
        world.set(utc("2027-02-20") + timedelta(hours=random.randrange(400))),
        **weekly,
        monthly={"cron": "0 9 1,15 * *"},
        nth={"cron": "0 0 9 ? * MON#2"},
        hours={"every": "6h", "overlap": "allow"},
        uneven={"every": "11h"},
        ends={"cron": "5 5 * * *", "end": "2027-03-25"},
        begins={"cron": "6 6 * * *", "start": "2027-03-22"},
        spent={"cron": "7 7 * * *", "max_fires": 25},
    )
    lengths = {job: random.choice([1, 2, 5, 90, 400]) for job in Trigger.objects.values_list("job_id", flat=True)}
    monkeypatch.setattr(JobDurations, "at", lambda *_: {job: minutes * 60 for job, minutes in lengths.items()})
    skipping = world.trigger("weekly0")
    skip_fire(skipping, next(skipping.timing().table.fires(utc("2027-03-24"))), ADMIN, world.now)
    start_maintenance(ADMIN, world.now, world.now + timedelta(5, 7200), start=world.now + timedelta(5))
    under_way = start_maintenance(ADMIN, world.now, world.now + timedelta(1))
    for turn in range(3):
        world.work(f"+{random.randrange(30, 400)}m")
        if turn == 1:
            end_pause(under_way, ADMIN, world.now)
        now = to_instant(world.now)
        for start, days in ((now, 7), (now, 42), (now + random.randrange(30 * 1440) * 60, 9)):
            running, starting, pauses = Counter(), Counter(), Pauses(world.now)
            for trigger in Trigger.objects.select_related("schedule"):
                fires = (to_instant(fire.starts) for fire in coming_fires(trigger, world.now, pauses))
                minutes = [(at - start) // 60 for at in takewhile((start + days * 86_400).__gt__, fires)]
                busy = [minute + more for minute in minutes for more in range(lengths[trigger.job_id])]
                running.update(busy if trigger.overlap == "allow" else set(busy))
                starting.update(minutes)
            load = forecast(world.now, start, start + days * 86_400)
            assert load.starting == [starting[minute] for minute in range(days * 1440)]
            assert load.running == [running[minute] for minute in range(days * 1440)]


def test_a_trigger_that_fires_every_second_is_one_line_and_one_slot(world):
    deploy(world, job={"every": "1s"})
    start = to_instant(world.now)
    assert set(forecast(world.now, start, start + 7 * 86_400).running) == {1}
    assert [entry.count for entry in agenda(world.now, at("13:00"), at("14:00")).coming] == [3600]


def test_jitter_moves_a_fire_into_the_minute_in_which_it_starts(world):
    deploy(world, **{f"job{n}": {"every": "1d", "start": "2026-06-01 13:20:50", "jitter": "40s"} for n in range(12)})
    for number, trigger in enumerate(Trigger.objects.all()):
        Trigger.objects.filter(pk=trigger.pk).update(jitter=(5 + number) * 1_000_000)
    assert forecast(world.now, at("13:20"), at("13:23")).starting == [5, 7, 0]


def test_the_forecast_of_jittered_triggers_agrees_with_their_own_pages(world):
    deploy(world.set("2026-06-01 11:20:50"), **{f"job{n}": {"every": "1d", "jitter": "40s"} for n in range(60)})
    pauses, start = Pauses(world.now), at("11:20") + 86_400
    starts = Counter(next(coming_fires(trigger, world.now, pauses)).starts.minute for trigger in Trigger.objects.all())
    assert forecast(world.now, start, start + 180).starting == [starts[20], starts[21], 0] and starts[21]


def shortages(world, *jobs, pools=None):
    """Each of `jobs` is how many there are, and their keys. All fire at 13:00."""
    every = [keys for count, keys in jobs for _ in range(count)]
    trigger = {"name": "t", "cron": "0 13 * * *"}
    written = [
        {"name": f"job{n}", "shell": "true", **keys, "triggers": [trigger | keys.get("triggers", {})]}
        for n, keys in enumerate(every)
    ]
    world.deploy({"pools": {name: {"slots": slots} for name, slots in (pools or {}).items()}, "jobs": written})
    load = forecast(world.now, at("13:00"), at("13:02"))
    return [(short.kind, short.name, short.slots, short.needed) for short in load.shortages], sum(load.waiting)


def test_a_full_pool_is_over_capacity_however_many_slots_the_workers_have(world):
    add_worker(world.now, slots=4)
    assert shortages(world, (5, {"pool": "db"}), (2, {}), pools={"db": 2}) == ([("pool", "db", 2, 5)], 3)
    world.tick("2026-06-01 13:00")
    assert len(world.claim(slots=4)) == 7 - 3


def test_a_queue_has_only_the_slots_of_the_workers_that_serve_it(world):
    add_worker(world.now, slots=8)
    add_worker(world.now, slots=1, queues=["gpu"])
    jobs = (2, {"queue": "gpu"}), (1, {"triggers": {"queue": "gpu"}}), (4, {})
    assert shortages(world, *jobs) == ([("queue", "gpu", 1, 3)], 2)
    far = forecast(world.now, at("00:00") + 30 * 86_400, at("00:00") + 37 * 86_400)
    assert [(short.needed, short.minutes) for short in far.shortages] == [(3, 7)]


def test_queues_that_share_a_worker_share_its_slots_and_a_queue_may_have_none(world):
    add_worker(world.now, slots=3, queues=["default", "mail"])
    found = shortages(world, (2, {}), (2, {"queue": "mail"}), (1, {"queue": "gpu"}))
    assert found == ([("queue", "gpu", 0, 1), ("queue", "default, mail", 3, 4)], 2)


def test_an_interruptible_worker_serves_only_the_steps_that_allow_it(world):
    add_worker(world.now, slots=1)
    add_worker(world.now, slots=9, interruptible=True)
    assert shortages(world, (3, {}), (3, {"interruptible": True})) == ([("queue", "default", 1, 3)], 2)


def test_the_agenda_is_paged_in_order_of_time(world):
    deploy(world, **{f"job{minute}": {"cron": f"{minute} 13 * * *"} for minute in (5, 1, 4, 2, 3)})
    page = agenda(world.now, at("13:00"), at("14:00"), limit=2, offset=2)
    assert ([entry.job for entry in page.coming], page.total) == (["job3", "job4"], 5)


def test_past_volume_counts_runs_and_failures_but_not_skips(world):
    deploy(world, a={"cron": "30 * * * *", "labels": {"team": "a"}}, b={"cron": "45 * * * *", "missed": "skip"})
    world.tick("2026-06-01 12:30")
    world.finish(world.claim(), "failed")
    world.work("2026-06-01 13:30")
    world.work("2026-06-01 13:45")
    edges = [at("12:00"), at("13:00"), at("14:00")]
    assert volumes(edges) == [Volume(1, 1), Volume(2, 0)]
    assert volumes(edges, Scope.of(label="team=a")) == [Volume(1, 1), Volume(1, 0)]
    assert volumes(edges, Scope.of("b")) == [Volume(0, 0), Volume(1, 0)]


def test_a_quieter_minute_is_suggested_only_for_a_crowded_one(world):
    deploy(world, a={"cron": "0 * * * *"}, b={"cron": "0,1 9 * * *"})

    def suggestion(cron, **options):
        spec = ScheduleSpec.parse({"cron": cron})
        found = quieter_minute(spec, spec.timetable(0), world.now, **options)
        return found and found.cron

    assert [suggestion(cron) for cron in ("@daily", "0 9 * * *", "5 0 9 1 * ?")] == [None, "2 9 * * *", "5 2 9 1 * ?"]
    assert suggestion("0 9 * * *", trigger_id=world.trigger("b").pk) is None


def test_a_trigger_is_not_crowded_by_the_jobs_that_follow_it(world):
    deploy(world, a={"cron": "0 9 * * *"}, b={"after": "a"}, c={"after": "b"})
    spec = ScheduleSpec.parse({"cron": "0 9 * * *"})
    assert quieter_minute(spec, spec.timetable(0), world.now)
    assert not quieter_minute(spec, spec.timetable(0), world.now, trigger_id=world.trigger("a").pk)


def test_the_clock_change_report_says_what_each_affected_trigger_will_do(world):
    new_york = {"timezone": "America/New_York"}
    deploy(
        world.set("2027-03-01"),
        shifts={"cron": "30 2 * * *", **new_york},
        skips={"cron": "30 2 * * SUN", "on_gap": "skip", "timezone": "America/Chicago"},
        safe={"cron": "0 9 * * *", **new_york},
        spent={"cron": "30 2 * * *", "max_fires": 2, **new_york},
        ended={"cron": "30 2 * * *", "end": "2027-03-05", **new_york},
        tokyo={"cron": "30 2 * * *", "timezone": "Asia/Tokyo"},
    )
    assert coming_changes(world.now, days=13) == []
    spring, autumn = coming_changes(world.now)
    assert spring.summary == (
        "Clocks go forward 1 hour in America/Chicago and America/New_York on Sun 14 Mar 2027, which affects 2 triggers."
    )
    outcomes = {trigger.job: effect.outcome for trigger, effect in spring.effects}
    assert outcomes == {"shifts": "This runs at 03:00 EDT.", "skips": "That run is skipped."}
    assert (spring.unaffected, autumn.affected) == (1, 0)
    pause_triggers(Trigger.objects.all(), ADMIN, world.now)
    assert coming_changes(world.now, paused_too=False)[0].affected == 0
    assert [item.paused for item in coming_changes(world.now)[0].effects] == [True, True]


def test_the_clock_change_report_includes_a_trigger_that_was_never_activated(world):
    keys = {"cron": "30 2 * * *", "timezone": "America/New_York"}
    deploy(world.set("2027-03-01"), imported=keys | {"auto_activate": False}, live=keys)
    effects = coming_changes(world.now)[0].effects
    assert [(item.trigger.job, item.paused) for item in effects] == [("imported", True), ("live", False)]
    assert coming_changes(world.now, paused_too=False)[0].affected == 1


def test_the_planning_pages_ask_no_more_queries_of_more_rows(shown_world, pages, monkeypatch):
    world, client, asked, query = shown_world, pages("operator"), [], sql.query
    monkeypatch.setattr(sql, "query", lambda *arguments: asked.append(1) or query(*arguments))

    def counts(size):
        keys = {"cron": "*/5 1,12 * * *", "timezone": "Europe/London"}
        deploy(world, **{f"job{number}": keys for number in range(size)})
        world.work("+5m")
        for path in ("calendar/", "calendar/?view=month", "calendar/?view=agenda", "clock-changes/", "why/"):
            asked.clear()
            with connection.execute_wrapper(lambda execute, *arguments: asked.append(1) or execute(*arguments)):
                assert client.get(f"/{path}").status_code == 200
            yield len(asked)

    world.set("2026-06-01 11:00")
    few = list(counts(2))
    assert all(more <= fewer for more, fewer in zip(counts(20), few, strict=True))
