"""A sentence is true if somebody who reads only the sentence arrives at the same times."""

import json
import re
from calendar import day_name, month_name, monthrange
from datetime import date, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schedapp.timetable.cron.describe import describe_cron
from schedapp.timetable.cron.fields import CronError
from schedapp.timetable.cron.pattern import parse_cron
from schedapp.timetable.instants import EPOCH_ORDINAL

WEEKDAYS, MONTHS = list(day_name), list(month_name)
NTHS = ["last", "first", "second", "third", "fourth", "fifth"]
DATES = [date(2027, 1, 1) + timedelta(days) for days in range(731)]


def items(text):
    return re.split(r", | and | or ", text)


def numbers(text, value=lambda word: int(re.search(r"\d+", word)[0])):
    ends = (item.split(" to ") for item in items(text))
    return {number for end in ends for number in range(value(end[0]), value(end[-1]) + 1)}


def second_of(clock):
    return sum(int(part) * size for part, size in zip(clock.split(":"), (3600, 60, 1), strict=False))


def read_times(text):
    if re.match(r"at \d", text):
        return set(map(second_of, items(text[3:])))
    if found := re.fullmatch(r"every hour (?:on the hour|at minute (\d+))", text):
        return set(range(int(found[1] or 0) * 60, 86_400, 3600))
    if found := re.fullmatch(r"every (?:hour|(\d+) hours) from (\S+)(?: to (\S+))?", text):
        return set(range(second_of(found[2]), second_of(found[3] or "23:59") + 1, int(found[1] or 1) * 3600))
    spans = [(second_of(first), second_of(last)) for first, last in re.findall(r"from (\S+) to ([\d:]+)", text)]
    seconds, minutes = {0}, set(range(60))
    for part in text.partition(" from ")[0].removesuffix(" of every hour").split(" of "):
        beat = re.fullmatch(r"every (\d+ )?(second|minute)s?", part)
        values = set(range(0, 60, int(beat[1] or 1))) if beat else numbers(part)
        seconds, minutes = (values, minutes) if "second" in part else (seconds, values)
    times = (hour * 3600 + minute * 60 + second for hour in range(24) for minute in minutes for second in seconds)
    return {time for time in times if not spans or any(first <= time <= last for first, last in spans)}


def is_day(item, day):
    length = monthrange(day.year, day.month)[1]
    workdays = [number for number in range(1, length + 1) if day.replace(day=number).weekday() < 5]
    item = item.removeprefix("the ").removeprefix("a ")
    if item.startswith("weekday nearest "):
        aims = [number for number in range(1, length + 1) if is_day(item[16:], day.replace(day=number))]
        return bool(aims) and day.day == min(workdays, key=lambda number: abs(number - aims[0]))
    if item == "last weekday":
        return day.day == workdays[-1]
    if found := re.fullmatch(r"(?:(\d+)\w\w-to-)?last day", item):
        return day.day == length + 1 - int(found[1] or 1)
    if item.endswith("-numbered days"):
        return day.day % 2 == item.startswith("odd")
    if item[0].isdigit():
        return day.day in numbers(item)
    if (words := item.split())[0] in NTHS:
        is_nth = day.day + 7 > length if words[0] == "last" else (day.day + 6) // 7 == NTHS.index(words[0])
        return is_nth and WEEKDAYS[day.weekday()] == words[1]
    return day.weekday() in numbers(item.removesuffix("s"), WEEKDAYS.index)


def read_dates(text, dates):
    if found := re.fullmatch(r"(.*) in (\d{4}.*)", text):
        return read_dates(found[1], [day for day in dates if day.year in numbers(found[2])])
    if ", and also " in text:
        return set().union(*(read_dates(part, dates) for part in text.split(", and also ")))
    if ", but only if that is " in text:
        days, weekdays = text.split(", but only if that is ")
        return read_dates(f"on {weekdays}", read_dates(days, dates))
    days, *months = re.split(r" of | in ", text)
    if months and not months[0].startswith("every month"):
        dates = [day for day in dates if day.month in numbers(months[0], MONTHS.index)]
    return {day for day in dates if days in ("", "every day") or any(is_day(item, day) for item in items(days[3:]))}


def check(expression, dates):
    pattern = parse_cron(expression)
    sentence = describe_cron(pattern)
    times, days = re.fullmatch(r"(.*?)(?: (every day.*|on (?!the hour).*))?", sentence).groups("")
    wanted = {h * 3600 + m * 60 + s for h in pattern.hours for m in pattern.minutes for s in pattern.seconds}
    assert read_times(times.lower()) == wanted, sentence
    numbered = {day: day.toordinal() - EPOCH_ORDINAL for day in dates}
    assert read_dates(days, dates) == {day for day, n in numbered.items() if pattern.dates.count(n, n + 1)}, sentence


def test_the_sentence_of_every_conformance_case_is_true():
    cases = map(json.loads, (Path(__file__).parent / "cron.jsonl").read_text().splitlines())
    for expression in sorted({case["expr"] for case in cases if "error" not in case}):
        check(expression, DATES[::9])


def field(low, high, *specials):
    value = st.integers(low, high)
    span = st.tuples(value, value).map(lambda ends: f"{min(ends)}-{max(ends)}")
    stepped = st.tuples(st.just("*") | span, st.integers(1, high)).map(lambda parts: f"{parts[0]}/{parts[1]}")
    item = st.one_of(value.map(str), span, stepped, *map(st.just, specials))
    return st.just("*") | st.lists(item, min_size=1, max_size=3).map(",".join)


UNIX = st.tuples(field(0, 59), field(0, 23), field(1, 31, "L"), field(1, 12), field(0, 6, "5L", "1#2", "3#5"))
QUARTZ = st.tuples(
    *(field(0, 59), field(0, 59), field(0, 23), field(1, 31, "LW", "15W", "L-2", "31W"), field(1, 12)),
    st.sampled_from(["?", "? 2028", "? 2020-2027"]),
)


@settings(max_examples=120)
@given(UNIX | QUARTZ)
def test_the_sentence_of_a_random_expression_is_true(fields):
    try:
        parse_cron(" ".join(fields))
    except CronError:
        return
    check(" ".join(fields), DATES[::3])


@pytest.mark.parametrize(
    ("expression", "sentence"),
    [
        ("30 2 * * *", "At 02:30 every day"),
        ("*/90 * * * *", "Every hour on the hour"),
        ("*/15 9-17 * * 1-5", "Every 15 minutes from 09:00 to 17:45 on Monday to Friday"),
        ("0 1-23/2 * * *", "Every 2 hours from 01:00 to 23:00"),
        ("0 9 * * MON,FRI", "At 09:00 on Mondays and Fridays"),
        ("0 0 9 ? * 2", "At 09:00 on Mondays"),
        ("0 9 31 * *", "At 09:00 on the 31st of every month that has one"),
        ("0 9 */2 * *", "At 09:00 on the odd-numbered days of every month"),
        ("0 0 13 * FRI", "At 00:00 on the 13th of every month, and also on Fridays"),
    ],
)
def test_usual_expressions_read_naturally(expression, sentence):
    assert describe_cron(parse_cron(expression)) == sentence
