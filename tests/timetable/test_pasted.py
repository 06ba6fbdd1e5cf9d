"""Other tools' spellings, as previews translate them and definitions refuse them."""

import random
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml
from dateutil.rrule import rrulestr

from schedapp import Cron
from schedapp.spec.preview.answer import PreviewQuestion, answer
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.cron.pattern import parse_cron
from schedapp.timetable.foreign.readings import readings
from schedapp.timetable.instants import DAY, to_instant
from schedapp.timetable.masks import mask_by_search, mask_of

NOW = datetime(2027, 1, 4, tzinfo=UTC)
MANUAL = (Path(__file__).parents[2] / "docs/reference/schedules.md").read_text()
IN_THE_MANUAL = [(text, yaml.safe_load(keys)) for text, keys in re.findall(r"\| `(.+)` \| `(\{.+\})` \|", MANUAL)]
OUTLOOK = """BEGIN:VCALENDAR
BEGIN:VTIMEZONE
TZID:W. Europe Standard Time
BEGIN:STANDARD
DTSTART:16011028T030000
RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10
END:STANDARD
END:VTIMEZONE
BEGIN:VEVENT
DTEND;TZID="W. Europe Standard Time":20270104T100000
DTSTART;TZID="W. Europe Standard Time":20270104T090000
EXDATE;TZID="W. Europe Standard Time":20270111T090000,20270118T0
 90000
RRULE:FREQ=WEEKLY;COUNT=5;BYDAY=MO
SUMMARY;LANGUAGE=en-us:Standup
END:VEVENT
END:VCALENDAR
"""


def preview(**question):
    return answer(PreviewQuestion.parse(question), NOW)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        *IN_THE_MANUAL,
        ("TZ=utc  0 6 * * *", {"cron": "0 6 * * *", "timezone": "UTC"}),
        ("\ufeff“0 9 * * *” ", {"cron": "0 9 * * *"}),
        ("- cron: '0 9 * * *'  # daily", {"cron": "0 9 * * *"}),
        ("0 9 * * * # daily", {"cron": "0 9 * * *"}),
        ("cron(0 12 * * ? *)", {"cron": "0 12 * * *"}),
        ("cron(0/15 22-2 ? * 2-6 *)", {"cron": "*/15 0-2,22,23 * * MON-FRI"}),
        ("cron(15 10 ? * 6L 2027-2199)", {"cron": "0 15 10 ? * 6L 2027-2099"}),
        ("0 9 * * MON *", {"cron": "0 9 * * MON"}),
        ("*-*-* 6,18:00", {"cron": "0 6,18 * * *"}),
        ("0 0 9 * * 0", {"cron": "0 0 9 ? * SUN"}),
        ("every 5 minutes", {"every": "5m"}),
        ("2028-03-01 09:00", {"at": "2028-03-01T09:00:00"}),
        ("H(5-5) 9 1,2 * 1", {"rrule": "FREQ=MONTHLY;BYMONTHDAY=1,2;BYDAY=MO;BYHOUR=9;BYMINUTE=5"}),
    ],
)
def test_a_preview_translates_what_a_definition_refuses_with_the_translation(text, keys):
    for key in ("cron", "every", "rrule"):
        found = preview(**{key: text})
        assert [reading["keys"] for reading in found["readings"]] == [keys]
        assert found | {"readings": []} == preview(**keys)
        with pytest.raises(InvalidInput, match=f"^{key}: this is ") as refused:
            ScheduleSpec.parse({key: text})
        assert yaml.safe_load(re.search(r"\{.*\}", str(refused.value))[0]) == keys


def test_the_manual_has_examples():
    assert len(IN_THE_MANUAL) > 10


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("0 9 * * *\t/usr/bin/backup  --all", "/usr/bin/backup  --all"),
        ("0 9 * * * root run-parts /etc/x", "run-parts /etc/x"),
        (r"@daily date +\%F", "date +%F"),
        ("0 9 * * * mongodump", "mongodump"),
        ("0 9 * * * TZ=UTC date", "TZ=UTC date"),
    ],
)
def test_the_rest_of_a_crontab_line_is_its_command(line, command):
    assert [reading.command for reading in readings(line)] == [command]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("TZ=Mars 0 6 * * *", "'Mars' is not a time zone"),
        ('"0 99 * * *"', "hour 99 is outside"),
        ("cron(0 9 * * *)", "AWS's cron: it needs six fields"),
        ("rate(5 secs)", "minutes, hours or days"),
        ("@every 500ms", "whole seconds"),
        ("Mon 25:00", "OnCalendar: hour 25"),
        ("H/100 * * * *", "from 1 to 60"),
        ("0 9 * * * a\n0 10 * * * b", "several lines"),
        (OUTLOOK * 2, "just one event"),
        ("FREQ=DAILY RDATE:20280101", "add a trigger with `at`"),
        # A slip in one of our own is not taken for another tool's.
        ("0 0 25 * * *", "hour 25"),
        ("0 0 9 * * MONN", "not a valid day-of-week"),
        ("0 0 9 * * mon-fry", "not a valid day-of-week"),
        ("0 9 * *", "expected 5 fields"),
        ("0 " * 100_000, "at most 1,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_in_the_terms_of_the_tool(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        preview(cron=text)


def test_a_mistyped_interval_is_not_taken_for_a_time_of_day():
    with pytest.raises(InvalidInput, match="is not a duration"):
        preview(every="1:30")


def test_two_readings_are_both_given_and_neither_is_guessed():
    with pytest.raises(InvalidInput, match=r'two readings.*"0 0 9 \? \* MON"} for Spring.*SUN"} for Quartz'):
        preview(cron="0 0 9 * * 1")


def test_what_is_valid_here_keeps_its_meaning_and_is_offered_the_other():
    found = preview(cron="0 12 * * * *")
    assert found["fires"][:2] == ["2027-01-04T00:12:00Z", "2027-01-04T01:12:00Z"]
    assert [reading["keys"]["cron"] for reading in found["readings"]] == ["0 12 * * * *", "0 12 * * *"]
    assert not any(preview(cron=text)["readings"] for text in ("0 9 * * *", "0 0 9 ? * 2", "@weekly", "@once"))


def test_a_pasted_zone_must_agree_with_one_that_is_given():
    assert preview(cron="TZ=Asia/Tokyo 0 6 * * *", timezone="asia/tokyo")["fires"][0] == "2027-01-04T21:00:00Z"
    with pytest.raises(InvalidInput, match="timezone: the pasted schedule gives Asia/Tokyo"):
        preview(cron="TZ=Asia/Tokyo 0 6 * * *", timezone="UTC")


def test_python_definitions_get_the_translation_too():
    with pytest.raises(ValueError, match=r'AWS.s rate; write {every: "5m"}'):
        Cron("rate(5 minutes)")


def test_an_h_is_steady_for_a_job_and_spreads_jobs_over_its_whole_range():
    def chosen(job):
        return parse_cron(readings("H/10 H(2-4) H * *", job)[0].keys["cron"])

    patterns = [chosen(f"job-{number}") for number in range(300)]
    assert chosen("job-7") is patterns[7]
    assert {pattern.minutes for pattern in patterns} == {tuple(range(first, 60, 10)) for first in range(10)}
    assert {pattern.hours for pattern in patterns} == {(2,), (3,), (4,)}
    assert {pattern.dates.days for pattern in patterns} == {(day,) for day in range(1, 29)}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " "])
def test_an_exported_event_is_read_with_its_windows_zone_less_its_exceptions(line_end):
    found = preview(rrule=OUTLOOK.replace("\n", line_end))
    assert found["timezone"] == "Europe/Berlin"
    assert found["fires"] == ["2027-01-04T08:00:00Z", "2027-01-25T08:00:00Z", "2027-02-01T08:00:00Z"]
    assert found["description"].endswith("but not on 11 Jan 2027 or 18 Jan 2027")


@pytest.mark.parametrize("rule", ["DAILY", "DAILY;BYHOUR=9,17", "HOURLY;INTERVAL=5", "MINUTELY;BYSECOND=0,30"])
def test_exceptions_leave_the_times_that_dateutil_leaves(rule):
    rng, event = random.Random(rule), f"DTSTART:20270104T090000Z\nRRULE:FREQ={rule};COUNT=40"
    times = list(rrulestr(event))
    left_out = [*rng.sample(times, 15), times[0] + timedelta(seconds=7)]
    event += "".join(f"\nEXDATE:{time:%Y%m%dT%H%M%SZ}" for time in left_out)
    table, start = ScheduleSpec.parse(readings(event)[0].keys).timetable(0), to_instant(NOW)
    expected = list(rrulestr(event))
    assert list(table.fires(NOW)) == expected
    assert table.count(start, to_instant(expected[10])) == 11
    for size, unit in ((40 * 1440, 60), (DAY, 1)):
        assert mask_of(table.rule, start, size, unit) == mask_by_search(table.rule, start, size, unit)


def test_a_cron_can_have_exceptions_which_may_overlap():
    left_out = ["2027-01-04", "2027-01-04 09:00", "5 Jan 2027", "2027-01-06T08:00Z"]
    found = preview(cron="0 9,17 * * *", timezone="Europe/Paris", except_at=left_out, count=2)
    assert found["fires"] == ["2027-01-06T16:00:00Z", "2027-01-07T08:00:00Z"]
    with pytest.raises(InvalidInput, match="except_at: this needs a cron or an rrule"):
        preview(every="1h", except_at="2027-01-05")
