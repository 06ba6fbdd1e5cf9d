import subprocess
import sys
from itertools import islice

import pytest

from schedapp.spec.calendar import CalendarSpec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.instants import to_datetime, to_instant
from tests.support.schedules import timetable
from tests.support.world import utc

CALENDARS = {
    "england": {"holidays": "GB-ENG", "weekends": True},
    "gulf": {"weekends": ["fri", "sat"]},
    "freeze": {"blackouts": [{"from": "2026-12-29", "to": "2026-12-30", "name": "Year-end freeze"}]},
}


def fires(after, count, form="%d %b", **keys):
    table = timetable(CALENDARS, **keys)
    return [f"{fire.astimezone(table.zone):{form}}" for fire in islice(table.fires(utc(after)), count)]


def test_several_calendars_exclude_together_and_name_their_reasons():
    keys = {"cron": "0 9 * * *", "calendar": ["england", "freeze"]}
    assert fires("2026-12-24", 3, **keys) == ["24 Dec", "31 Dec", "04 Jan"]
    excluded = timetable(CALENDARS, **keys).excluded(to_instant(utc("2026-12-24")), to_instant(utc("2026-12-30")))
    reasons = ["Christmas Day", "Boxing Day", "Weekend", "Boxing Day (observed)", "Year-end freeze"]
    assert [(entry.reason, entry.count, entry.moved_to) for entry in excluded] == [(name, 1, None) for name in reasons]


@pytest.mark.parametrize(("policy", "first"), [("skip", "25 Jan"), ("next", "29 Dec"), ("previous", "24 Dec")])
def test_an_excluded_fire_is_dropped_or_moved(policy, first):
    assert fires("2026-12-01", 1, cron="0 9 25 * *", calendar="england", on_excluded=policy) == [first]


def test_a_fire_moved_off_a_day_with_a_gap_keeps_its_own_time_and_joins_that_day_s_fire():
    keys = {"cron": "30 1 * * *", "timezone": "Europe/London", "calendar": "england", "on_excluded": "next"}
    assert fires("2026-03-28", 2, "%a %H:%M", **keys) == ["Mon 01:30", "Tue 01:30"]
    [sunday] = timetable(CALENDARS, **keys).excluded(to_instant(utc("2026-03-29")), to_instant(utc("2026-03-29 12:00")))
    assert to_datetime(sunday.moved_to) == utc("2026-03-30 00:30")


def test_business_days_count_from_either_end_and_follow_the_calendar():
    assert fires("2026-08-01", 2, cron="0 9 * * *", business_day="last") == ["31 Aug", "30 Sep"]
    assert fires("2026-08-01", 1, cron="0 9 * * *", business_day="last", calendar="england") == ["28 Aug"]
    assert fires("2027-01-01", 1, cron="0 9 * * *", business_day=3, calendar="england") == ["06 Jan"]
    assert fires("2027-01-01", 1, cron="0 9 * * *", business_day="First", calendar="gulf") == ["03 Jan"]


@pytest.mark.parametrize("policy", ["skip", "next"])
def test_a_year_of_seconds_is_counted_without_listing_them(policy):
    table = timetable(CALENDARS, every="1s", start="2026-01-01", calendar="england", on_excluded=policy)
    assert table.count(to_instant(utc("2027-01-01")), to_instant(utc("2028-01-01")) - 1) == 253 * 86_400


def test_a_schedule_whose_every_day_is_excluded_has_no_fires():
    assert fires("2027-01-01", 1, cron="0 9 * * FRI", calendar="gulf") == []


def test_calendars_are_read_as_people_write_them():
    written = {
        "name": "c",
        "holidays": ["uk-england", {"country": "de", "region": "by"}, "United States"],
        "weekends": "Friday, SAT",
        "blackouts": ["2027/1/4", "2027-02-01..2027-02-03", {"date": "2027-03-01", "name": "Audit"}],
    }
    tidy = CalendarSpec.parse(written).written()
    assert tidy == CalendarSpec.parse(tidy).written()
    assert (tidy["holidays"], tidy["weekends"]) == (["GB-ENG", "DE-BY", "US"], ["fri", "sat"])
    assert tidy["blackouts"][:2] == [{"from": "2027-01-04"}, {"from": "2027-02-01", "to": "2027-02-03"}]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"holidays": "XX"}, "no public holidays are known"),
        ({"holidays": "UK"}, "differ by nation"),
        ({"holidays": "GB-XX"}, "use one of ENG"),
        ({"weekends": ["caturday"]}, "not a day of the week"),
        ({"weekends": "mon tue wed thu fri sat sun"}, "no day of the week"),
        ({"blackouts": "2027-01-02..2027-01-01"}, "ends before"),
        ({"blackouts": "2027-01-02 10:00"}, "whole days"),
        ({"blackouts": "01/02/2027"}, "ambiguous"),
    ],
)
def test_a_bad_calendar_is_refused(keys, message):
    with pytest.raises(InvalidInput, match=message):
        CalendarSpec.parse({"name": "c", **keys})


@pytest.mark.parametrize(
    "keys",
    [
        {"cron": "@daily", "on_excluded": "next"},
        {"cron": "@daily", "business_day": 0},
        {"every": "1d", "business_day": 1},
        {"cron": "@once", "calendar": "england"},
        {"cron": "@daily", "calendar": "england", "business_day": 1, "on_excluded": "next"},
    ],
)
def test_a_key_that_could_have_no_effect_is_refused(keys):
    with pytest.raises(InvalidInput, match=list(keys)[-1]):
        ScheduleSpec.parse(keys)


def test_the_sentence_covers_calendars_and_jitter():
    def words(**keys):
        return ScheduleSpec.parse({"cron": "0 9 * * *", **keys}).describe()

    assert words(business_day="last") == "At 09:00 on the last business day of the month"
    assert words(calendar="uk", jitter="5m") == (
        "At 09:00 every day, except on days excluded by the calendar uk, starting up to 5 minutes later"
    )


def test_the_holiday_tables_are_loaded_only_for_a_calendar_that_needs_them():
    code = "import sys, schedapp.spec.definitions; sys.exit('holidays' in sys.modules or 'dateutil' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("closed", "is_due"), [("2026-03-28", False), ("2026-03-29", True)])
def test_a_time_that_a_gap_shifts_past_midnight_is_either_due_or_struck_out(closed, is_due):
    table = timetable({"c": {"blackouts": [closed]}}, cron="30 23 * * *", timezone="America/Nuuk", calendar="c")
    midnight = 1_774_746_000  # 23:00 on 28 March 2026 became 00:00.
    struck = [left.at for left in table.excluded(midnight - 3600, midnight + 3600)]
    assert (table.count(midnight, midnight), struck) == ((1, []) if is_due else (0, [midnight]))
