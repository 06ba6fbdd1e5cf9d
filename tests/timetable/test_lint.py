from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schedapp.spec.preview.fires import preview
from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.clock_effects import coming_changes, coming_effects, effect_of
from schedapp.timetable.instants import DAY, to_instant
from tests.support.world import utc

NOW = utc("2027-01-02 10:00")


def schedule(keys):
    return {"timezone": "America/New_York"} | ({"cron": keys} if isinstance(keys, str) else keys)


def warnings(keys, now=NOW, **options):
    return preview(ScheduleSpec.parse(schedule(keys)), now, **options).warnings


PROBLEMS = [
    ("30 2 * * *", "dst_gap", "2027-03-14 07:00", "Sun 14 Mar 2027 has no 02:30. This runs at 03:00 EDT."),
    ({"cron": "30 2 * * *", "on_gap": "skip"}, "dst_gap", "2027-03-14 07:00", "That run is skipped."),
    ({"cron": "0 2,3 * * *", "on_gap": "skip"}, "dst_gap", "2027-03-14 07:00", "That run is skipped."),
    ("0 2,3 * * *", "dst_gap", "2027-03-14 07:00", "This runs once, at 03:00 EDT."),
    ({"at": "2027-03-14 02:30"}, "dst_gap", "2027-03-14 07:00", "This runs at 03:00 EDT."),
    ("*/15 2 * * *", "dst_gap", "2027-03-14 07:00", "has no 02:00 to 02:59. Those 4 runs are skipped."),
    ({"cron": "@daily", "timezone": "America/Santiago"}, "dst_gap", "2027-09-05 04:00", "at 01:00 UTC-03:00."),
    ("30 1 * * *", "dst_repeat", "2027-11-07 05:30", "twice on Sun 7 Nov 2027. This runs once, at 01:30 EDT."),
    ({"cron": "30 1 * * *", "on_repeat": "second"}, "dst_repeat", "2027-11-07 05:30", "once, at 01:30 EST."),
    ({"cron": "30 1 * * *", "on_repeat": "both"}, "dst_repeat", "2027-11-07 05:30", "01:30 EDT and 01:30 EST."),
    ("*/15 1 * * *", "dst_repeat", "2027-11-07 05:00", "8 times instead of 4"),
    ({"every": "1d", "start": "2027-01-01 09:00"}, "interval_drift", "2027-03-14 07:00", "09:00 run moves to 10:00"),
    ({"every": "7d", "start": "2027-01-04 09:00"}, "interval_drift", "2027-03-14 07:00", "09:00 run moves to 10:00"),
    ({"every": "2d", "start": "2027-01-04 09:00"}, "interval_drift", "2027-03-14 07:00", "09:00 run moves to 10:00"),
    ({"every": "90m", "start": "2027-01-04 09:00"}, "interval_drift", "2027-03-14 07:00", "03:00 run moves to 04:00"),
    ({"rrule": "FREQ=DAILY", "timezone": "America/Santiago"}, "dst_gap", "2027-09-05 04:00", "has no 00:00"),
    ({"cron": "*/7 * * * *", "on_gap": "skip"}, "uneven_step", "2027-01-02 11:00", "4 minutes later"),
    ({"rrule": "FREQ=MONTHLY;BYMONTHDAY=31;UNTIL=20300101"}, "short_month", "2027-02-28 05:00", "has no 31st"),
    ({"rrule": "FREQ=YEARLY", "start": "2024-02-29 09:00"}, "short_month", "2027-02-28 05:00", "has no 29th"),
    ({"rrule": "FREQ=DAILY;BYHOUR=9;UNTIL=20260601"}, "never_fires", "2026-06-01 13:00", "Mon 1 Jun 2026"),
    ("0 0 13 * FRI", "day_or", "2027-01-08 05:00", "it runs on Fri 8 Jan 2027"),
    ("0 9 1-7 * MON", "day_or", "2027-01-02 14:00", "it runs on Sat 2 Jan 2027"),
    ("0 9 1-31 * MON", "day_or", "2027-01-02 14:00", "it runs on Sat 2 Jan 2027"),
    ("*/7 * * * *", "uneven_step", "2027-01-02 11:00", "06:00 EST, 4 minutes later"),
    ("*/7 9-17 * * *", "uneven_step", "2027-01-02 15:00", "4 minutes later"),
    ("*/90 * * * *", "uneven_step", "2027-01-02 12:00", "60 minutes later"),
    ("0 */5 * * *", "uneven_step", "2027-01-03 05:00", "4 hours later"),
    ("0 9 */2 * *", "uneven_step", "2027-02-01 14:00", "1 day later"),
    ("0 9 1 */5 *", "uneven_step", "2028-01-01 14:00", "2 months later"),
    ("0/45 * * * * ?", "uneven_step", "2027-01-02 10:01", "15 seconds later"),
    ("0 9 31 * *", "short_month", "2027-02-28 05:00", "February 2027 has no 31st"),
    ("0 9 15,30 * *", "short_month", "2027-02-28 05:00", "February 2027 has no 30th"),
    ("0 9 29 2 *", "short_month", "2027-02-28 05:00", "February 2027 has no 29th"),
    ("0 0 9 31W * ?", "short_month", "2027-02-28 05:00", "April, June, September and November"),
    ({"rrule": "FREQ=MONTHLY;BYMONTHDAY=31;BYHOUR=9"}, "short_month", "2027-02-28 05:00", "has no 31st"),
    ({"rrule": "FREQ=MONTHLY", "start": "2027-01-30 09:00"}, "short_month", "2027-02-28 05:00", "has no 30th"),
    ({"rrule": "FREQ=DAILY;BYHOUR=2;BYMINUTE=30"}, "dst_gap", "2027-03-14 07:00", "This runs at 03:00 EDT."),
    ({"rrule": "FREQ=DAILY", "start": "2027-01-01 02:30"}, "dst_gap", "2027-03-14 07:00", "This runs at 03:00 EDT."),
    ("* 9 * * *", "every_minute", "2027-01-02 14:00", "To run once, write 0 9 * * *."),
    ("* 0 9 * * ?", "every_minute", "2027-01-02 14:00", "To run once, write 0 0 9 * * ?."),
    ({"cron": "0 9 * * *", "end": "2026-06-01"}, "never_fires", "2026-06-01 13:00", "Mon 1 Jun 2026 09:00 EDT"),
]


@pytest.mark.parametrize(("keys", "code", "at", "words"), PROBLEMS)
def test_each_problem_gets_one_dated_warning_and_a_fix_that_cures_it(keys, code, at, words):
    [warning] = warnings(keys)
    assert (warning.code, warning.at) == (code, utc(at))
    assert words in warning.message
    assert not {code, "never_fires"} & {left.code for left in warnings(schedule(keys) | warning.fix.changes)}


@pytest.mark.parametrize(
    "keys",
    [
        *("0 9 * * *", "0 3 * * *", "30 2 * * MON", "30 2 1 * *", "* * * * *", "@hourly", "*/15 * * * *", "@once"),
        *("* 9-17 * * *", "*/60 * * * *", "0-30/7 * * * *", "*/7 9 * * *", "5/15 * * * *", "0 */6 * * *"),
        *("0 9 L * *", "0 9 28 * *", "0 9 25-31 * *", "0 9 31 1,3 *", "0 9 30,L * *", "0 9 * * MON#1", "0 9 1 */3 *"),
        "* * * * * ?",
        {"cron": "30 2 * * *", "timezone": "UTC"},
        {"cron": "30 2 * * *", "timezone": "Asia/Tokyo"},
        {"cron": "30 2 * * *", "end": "2027-03-01"},
        {"cron": "30 2 * * *", "max_fires": 10},
        {"cron": "0 9 31 * *", "end": "2027-02-01"},
        {"rrule": "FREQ=MONTHLY;BYMONTHDAY=31;BYHOUR=9;COUNT=1"},
        {"rrule": "FREQ=MONTHLY;BYMONTHDAY=31;BYDAY=FR"},
        {"every": "1h"},
        {"every": "7h"},
        {"every": "1d", "timezone": "UTC"},
        {"at": "2027-03-14T07:00Z"},
    ],
)
def test_a_sound_schedule_gets_no_warning(keys):
    assert warnings(keys) == []


def test_warnings_cover_twelve_months_and_nothing_past():
    assert [w.at for w in warnings("30 2 * * *", utc("2027-03-14 07:00"))] == [utc("2028-03-12 07:00")]
    assert warnings({"cron": "30 2 * * *", "start": "2028-02-01"}) == []


def test_a_clock_change_on_a_day_that_is_left_out_is_no_problem():
    calendars = {"weekends": {"weekends": True}}
    assert warnings({"cron": "30 2 * * *", "calendar": "weekends"}, calendars=calendars) == []
    assert warnings({"cron": "30 1 * * *", "business_day": "last"}) == []


def test_a_job_that_outlasts_its_interval_is_warned_of():
    [warning] = warnings("*/5 * * * *", usual_seconds=400)
    assert (warning.code, warning.at) == ("overruns", NOW + timedelta(minutes=10))
    assert "usually takes 6 minutes 40 seconds" in warning.message
    assert warnings("*/5 * * * *", usual_seconds=290) == []


@pytest.mark.parametrize(
    ("keys", "minutes", "changes"),
    [
        ("*/5 * * * *", 7, {"cron": "*/10 * * * *"}),
        ("*/15 * * * *", 16, {"cron": "*/30 * * * *"}),
        ("*/5 9-17 * * MON", 70, {"cron": "0 9-17/2 * * MON"}),
        ("* * * * * ?", 0.05, {"cron": "*/5 * * * * ?"}),
        ({"every": "5m"}, 9, {"every": "15m"}),
        ({"rrule": "FREQ=HOURLY;BYMINUTE=10"}, 90, {"rrule": "FREQ=HOURLY;BYMINUTE=10;INTERVAL=2"}),
        ("0 9,10 * * *", 90, None),
        ("0 9 * * *", 2000, None),
        ({"at": "2027-11-07 01:30", "on_repeat": "both"}, 90, None),
    ],
)
def test_a_slower_pace_is_offered_unless_the_times_were_picked_one_by_one(keys, minutes, changes):
    fix = warnings(keys, usual_seconds=minutes * 60)[-1].fix
    assert (fix and fix.changes) == changes
    if fix:
        assert "overruns" not in [left.code for left in warnings(schedule(keys) | changes, usual_seconds=minutes * 60)]


@pytest.mark.parametrize(("zone", "cron"), [("UTC", "0 */3 * * *"), ("America/New_York", "0 */4 * * *")])
def test_a_slower_pace_leaves_room_on_the_day_that_the_clocks_go_forward(zone, cron):
    [warning] = warnings({"cron": "0 * * * *", "timezone": zone}, usual_seconds=140 * 60)
    assert warning.fix.changes == {"cron": cron}


def test_an_overrun_that_only_a_clock_change_causes_is_warned_of():
    [warning] = [found for found in warnings("0 */3 * * *", usual_seconds=140 * 60) if found.code == "overruns"]
    assert "Sun 14 Mar 2027 00:00 EST would still be going when the next is due, at 03:00 EDT" in warning.message


def test_a_fix_drops_no_fire_that_was_asked_for_and_never_leaves_none():
    assert warnings("0 9 29-31 * *")[0].fix.changes == {"cron": "0 9 29,30,31,L * *"}
    assert "every" not in warnings({"cron": "*/7 * * * *", "business_day": 1})[0].fix.changes
    assert warnings({"cron": "0 9 13 * SUN", "calendar": "c"}, calendars={"c": {"weekends": True}})[0].fix is None


@settings(max_examples=150)
@given(
    st.sampled_from(["America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Santiago", "Africa/Cairo"]),
    st.sampled_from([0, 15, 30, 59]),
    st.sampled_from([0, 1, 2, 3, 23]),
    st.sampled_from(["shift", "skip"]),
)
def test_a_daily_time_is_affected_exactly_when_the_clock_does_not_show_it_once(zone, minute, hour, on_gap):
    table = ScheduleSpec.parse({"cron": f"{minute} {hour} * * *", "timezone": zone, "on_gap": on_gap}).timetable(0)
    affected = []
    for change in coming_changes(table.zone, to_instant(NOW)):
        moments = (NOW.fromtimestamp(at, table.zone) for at in range(change.at - DAY, change.at + DAY, 60))
        days = [moment.date() for moment in moments if (moment.hour, moment.minute) == (hour, minute)]
        shifted = NOW.fromtimestamp(change.at, table.zone), NOW.fromtimestamp(change.at - 60, table.zone)
        skipped = shifted[1].replace(tzinfo=None) < shifted[0].replace(hour=hour, minute=minute, tzinfo=None)
        skipped &= (hour, minute) < (shifted[0].hour, shifted[0].minute)
        affected.append(len(days) != len(set(days)) or skipped)
        assert (effect_of(table, change) is not None) == affected[-1]
    assert any(coming_effects(table, to_instant(NOW))) == any(affected)
