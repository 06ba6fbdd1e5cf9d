from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from schedapp.engine.definitions.edit import dry_run_trigger
from schedapp.models import Schedule
from schedapp.models.timing import Timing
from schedapp.reports.upcoming.fire_diff import fire_diff
from schedapp.spec.trigger import TriggerSpec
from schedapp.timetable.instants import DAY, to_datetime, to_instant
from tests.support.world import utc

NOW = utc("2027-01-02 10:00")
FREEZE = {"freeze": {"name": "freeze", "blackouts": [{"from": "2027-10-05"}]}}


def state(schedule):
    schedule = {"cron": schedule} if isinstance(schedule, str) else schedule
    return schedule and {"definition": {}, "timing": Timing.of(schedule, FREEZE, to_instant(NOW)).snapshot()}


def lines(before, after, most=2, **options):
    return fire_diff(state(before), state(after), NOW, most=most, **options).lines()


def test_a_new_time_of_day_is_a_move_and_may_add_a_fire_today():
    assert lines("0 9 * * *", "0 12 * * *") == [
        "+ added   Sat 2 Jan 2027 12:00 UTC",
        "~ moved   Sun 3 Jan 2027 09:00 UTC to Sun 3 Jan 2027 12:00 UTC",
        "  ... 30 fires in the next 30 days, as before",
    ]


def test_fewer_days_are_removals_and_more_are_additions():
    assert lines("0 9 * * *", "0 9 * * 1-5", 1) == [
        "- removed Sun 3 Jan 2027 09:00 UTC",
        "  ... 21 fires in the next 30 days, instead of 30",
    ]
    assert lines("0 9 * * *", "0 9,10 * * *", 1)[0] == "+ added   Sun 3 Jan 2027 10:00 UTC"


def test_the_same_times_written_another_way_differ_in_nothing():
    assert lines("0 9 * * 1-5", "0 9 * * MON-FRI") == lines("* * * * * ?", {"every": "1s"}) == []


def test_a_difference_months_away_is_found_however_often_it_fires():
    gap = {"cron": "30 2 * * *", "timezone": "America/New_York"}
    assert lines(gap, gap | {"on_gap": "skip"}) == ["- removed Sun 14 Mar 2027 03:00 EDT"]
    assert lines({"every": "1s"}, {"every": "1s", "calendar": ["freeze"]})[0] == "- removed Tue 5 Oct 2027 00:00 UTC"


def test_creating_deleting_and_limits():
    assert lines(None, {"at": "2031-01-01"}, starts_at_once=3) == [
        "! starts 3 runs at once",
        "+ added   Wed 1 Jan 2031 00:00 UTC",
    ]
    assert lines({"cron": "0 9 * * *", "max_fires": 5}, None, fires_used=4) == ["- removed Sun 3 Jan 2027 09:00 UTC"]


SCHEDULES = st.builds(
    lambda rule, zone: rule | {"timezone": zone},
    st.sampled_from(
        [{"cron": cron} for cron in ("0 9 * * *", "30 2 * * *", "0 9 * * MON", "0 */6 1 * *", "0 9 L * *")]
        + [
            {"every": "1d"},
            {"every": "7h"},
            {"rrule": "FREQ=WEEKLY;INTERVAL=2"},
            {"cron": "0 9 * * *", "on_gap": "skip"},
        ]
    ),
    st.sampled_from(["UTC", "Europe/London", "America/New_York"]),
)


@settings(max_examples=40)
@given(SCHEDULES, SCHEDULES)
def test_applying_the_diff_to_the_old_fires_gives_the_new_ones(old, new):
    start, end = to_instant(NOW), NOW + timedelta(330)
    was, will = (
        set(Timing.of(**state(keys)["timing"]).table.instants(start, start + 330 * DAY)) for keys in (old, new)
    )
    changes = fire_diff(state(old), state(new), NOW, most=10_000).changes
    assert {change.old for change in changes if change.old and change.old <= end} == set(map(to_datetime, was - will))
    assert {change.new for change in changes if change.new and change.new <= end} == set(map(to_datetime, will - was))


@settings(max_examples=40)
@given(
    st.sampled_from([{"cron": "0 0,23 * * *"}, {"every": "7h"}, {"cron": "0 9 * * MON", "on_excluded": "previous"}]),
    st.sampled_from(["Pacific/Kiritimati", "Pacific/Pago_Pago", "America/Santiago"]),
    st.lists(st.sets(st.integers(0, 300), max_size=3), min_size=2, max_size=2),
)
def test_the_diff_of_a_calendar_misses_no_fire_in_any_zone(rule, zone, blackouts):
    start, schedule = to_instant(NOW), rule | {"timezone": zone, "calendar": ["c"]}
    calendars = [{"c": {"blackouts": [str(NOW.date() + timedelta(day)) for day in days]}} for days in blackouts]
    old, new = (Timing.of(schedule, each, start) for each in calendars)
    was, will = (set(timing.table.instants(start, start + 330 * DAY)) for timing in (old, new))
    changes = fire_diff(*({"timing": timing.snapshot()} for timing in (old, new)), NOW, most=1000).changes
    assert {to_instant(at) for change in changes for at in (change.old, change.new) if at} == was ^ will


def test_a_rehearsal_foretells_what_deploy_does(world):
    edits = [
        {"cron": "0 9 * * *", "start": "2026-05-01", "missed": "all", "jitter": "5m"},
        {"cron": "0 9 * * *", "start": "2026-05-01", "missed": "skip", "jitter": "5m"},
        {"every": "2h", "max_fires": 3},
        {"every": "2h", "max_fires": 30},
        {"cron": "@once"},
        {"cron": "@daily", "start": "2026-07-01", "wait_for_interval": True},
    ]
    world.deploy("jobs: [{name: job, shell: 'true'}]")
    stored = None
    for keys in edits:
        spec = TriggerSpec.parse({"name": "t", **keys})
        _, foretold = dry_run_trigger(spec, Schedule(definition=spec.own_schedule()), world.now, world.job(), stored)
        [done] = world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": [spec.written()]}]}).changes
        for name in ("before", "after", "starts_at_once", "next_fire_at"):
            assert getattr(foretold, name) == getattr(done, name), (keys, name)
        world.work("+5h")
        stored = world.trigger()
