"""systemd's calendar events and time spans, compared with what systemd itself makes of them."""

import os
import random
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest

from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.foreign.on_calendar import SHORTHANDS, from_on_calendar
from schedapp.timetable.foreign.time_spans import parse_time_span

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
FIRES = 12
DAYS = ["Mon", "tue", "Wednesday", "THU", "Fri", "Sat", "Sun"]


def analyze(*arguments):
    environment = os.environ | {"TZ": "UTC", "LC_ALL": "C"}
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True, env=environment).stdout


def systemd_fires(events, after):
    """Each event that systemd accepts, with its next fires."""
    found = {}
    options = f"--iterations={FIRES}", f"--base-time=@{after.timestamp():.0f}"
    for block in re.split(r"\n\n+", analyze("calendar", *options, "--", *events).strip()):
        times = re.findall(r"(?:elapse|Iter\S* #\d+): \w+ (\S+ \S+) UTC", block)
        found[re.search("form: (.*)", block)[1]] = [datetime.fromisoformat(f"{time}Z") for time in times]
    return found


def our_fires(event, after, keep_clock_rule):
    try:
        tables = [ScheduleSpec.parse(keys).timetable(0) for keys in from_on_calendar(event, keep_clock_rule)]
    except ValueError as error:
        if "can never fire" not in str(error):
            raise
        return []
    return sorted(fire for table in tables for fire in islice(table.fires(after), FIRES))[:FIRES]


def assert_same_fires(event, ours, theirs):
    if ours != theirs:
        # When `1/5` runs past the end of a day or month, systemd 252 can miss a time that it finds from closer by.
        assert "/" in event
        assert {fire for fire in theirs if fire <= ours[-1] or len(ours) < FIRES} <= set(ours), event
        for fire in set(ours) - set(theirs):
            assert systemd_fires([event], fire - timedelta(seconds=1))[event][0] == fire


def component(rng, low, high, stars=0.3):
    def item():
        first, last = sorted(rng.sample(range(low, high + 1), 2))
        step = rng.randint(1, last - first)
        return rng.choice([f"{first:02}", f"{last}", f"{first}..{last}", f"{first}..{last}/{step}", f"{first}/{step}"])

    return "*" if rng.random() < stars else ",".join(item() for _ in range(rng.choice([1, 1, 1, 2, 3])))


def generated_event(rng):
    first, last = sorted(rng.sample(range(7), 2))
    weekdays = rng.choice(["", "", "", DAYS[first], f"{DAYS[first]}..{DAYS[last]}", f"{DAYS[last]},{DAYS[first]}"])
    day = rng.choice([f"-{component(rng, 1, 31, 0.5)}"] * 3 + [f"~{component(rng, 1, 22, 0)}"])
    year = rng.choice(["", "*-", "*-", f"{component(rng, 2026, 2034, 0)}-"])
    date = rng.choice(["", f"{year}{component(rng, 1, 12, 0.6)}{day}"])
    time = f"{component(rng, 0, 23)}:{component(rng, 0, 59, 0.1)}" + rng.choice(["", "", f":{component(rng, 0, 59)}"])
    return " ".join(filter(None, [weekdays, date, time]))


@needs_systemd
@pytest.mark.parametrize("keep_clock_rule", [False, True])
def test_generated_events_fire_when_systemd_says(keep_clock_rule):
    rng, after = random.Random(keep_clock_rule), datetime(2027, 12, 30, 22, 58, 30, tzinfo=UTC)
    written = [
        "Wed, 17:48",
        "Mon-Fri",
        "27-12-31",
        "12-31 1:2:3.000",
        "@1900000000",
        "daily Asia/Tokyo",
        "Sun 9:00 utc",
    ]
    expected = systemd_fires([*SHORTHANDS, *written, *(generated_event(rng) for _ in range(300))], after)
    assert len(expected) > 250
    for event, fires in expected.items():
        assert_same_fires(event, our_fires(event, after, keep_clock_rule), fires)


@needs_systemd
@pytest.mark.parametrize("after", ["2027-03-14T05:50Z", "2027-11-07T04:50Z"])
def test_its_rule_for_clock_changes_can_be_kept(after):
    after = datetime.fromisoformat(after)
    events = [f"{time} America/New_York" for time in ("02:30", "01:30", "hourly", "*:0/20", "*:10,40:30", "0/2:15")]
    assert {event: our_fires(event, after, True) for event in events} == systemd_fires(events, after)


@pytest.mark.parametrize(
    ("event", "keys"),
    [
        ("Mon..Fri *-*-* 09:00", {"cron": "0 9 * * MON-FRI"}),
        ("*-*-* 6,18:00", {"cron": "0 6,18 * * *"}),
        ("weekly", {"cron": "0 0 * * MON"}),
        ("*:0/15 Europe/Paris", {"cron": "*/15 * * * *", "timezone": "Europe/Paris"}),
        ("*-02~03 1:2:3", {"cron": "3 2 1 L-2 2 ?"}),
        ("Sun *-*-1..3 03:10", {"rrule": "FREQ=MONTHLY;BYMONTHDAY=1,2,3;BYDAY=SU;BYHOUR=3;BYMINUTE=10"}),
    ],
)
def test_the_plainest_schedule_is_written(event, keys):
    assert from_on_calendar(event) == [keys]


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ("", "empty"),
        ("Fri..Mon", "runs backwards"),
        ("25:00", "hour 25 is outside 0-23"),
        ("*:*/5", "not a valid minute"),
        ("*:0/0", "not a valid minute"),
        ("9:00 Mars/Olympus", "not a time zone"),
        ("*:*:0/0.5", "fraction of a second"),
        ("*-02-30", "can never fire"),
        ("nightly", "not a weekday"),
    ],
)
def test_a_bad_event_is_refused_with_its_cause(event, cause):
    with pytest.raises(ValueError, match=cause):
        from_on_calendar(event)


@needs_systemd
def test_time_spans_are_as_long_as_systemd_says():
    spans = ["90", "2 h", "2hours", "48hr", "1y 12month", "55s500ms", "300ms20s 5day", "1.5h", "1M", "1m 30", "2w 5us"]
    expected = re.findall(r"^ *\S?s: (\d+)$", analyze("timespan", *spans), re.MULTILINE)
    assert [round(parse_time_span(span) * 1e6) for span in spans] == list(map(int, expected))


@pytest.mark.parametrize("span", ["", "soon", "5 parsecs", "-5s", "1H", "200y"])
def test_a_bad_time_span_is_refused(span):
    with pytest.raises(ValueError, match="time span"):
        parse_time_span(span)
