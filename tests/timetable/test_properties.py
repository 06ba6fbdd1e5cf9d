"""Timetables against a slow and obvious reference, which looks at the clock once a minute."""

from datetime import UTC, date, datetime, timedelta
from random import Random

import pytest
from dateutil.rrule import rrulestr

from schedapp.timetable.durations import parse_duration
from schedapp.timetable.masks import mask_of
from schedapp.timetable.zones import get_zone
from tests.support.schedules import random_schedule, timetable

DAY, MINUTE = 86_400, timedelta(minutes=1)


def clock(instant, zone):
    return datetime.fromtimestamp(instant, zone).replace(tzinfo=None)


def field_matches(field, value, lowest):
    for item in field.split(","):
        if item.startswith("*"):
            if (value - lowest) % int(item[2:] or 1) == 0:
                return True
        elif int(item.split("-")[0]) <= value <= int(item.split("-")[-1]):
            return True
    return False


def cron_walls(expression, days):
    minute, hour, day, _, weekday = expression.split()
    combine = all if "*" in (day[0], weekday[0]) else any
    return {
        datetime(on.year, on.month, on.day, h, m)
        for on in days
        if combine([field_matches(day, on.day, 1), field_matches(weekday, on.isoweekday() % 7, 0)])
        for h in range(24)
        if field_matches(hour, h, 0)
        for m in range(60)
        if field_matches(minute, m, 0)
    }


def is_open(day, calendars):
    return not any(
        f"{day:%a}".lower() in calendar["weekends"]
        or any(blackout["from"] <= str(day) <= blackout["to"] for blackout in calendar["blackouts"])
        for calendar in calendars.values()
    )


def moved_walls(walls, keys, calendars):
    step, kept = timedelta({"next": 1, "previous": -1}.get(keys.get("on_excluded"), 0)), set()
    for wall in walls:
        while step and not is_open(wall.date(), calendars):
            wall += step
        if is_open(wall.date(), calendars):
            kept.add(wall)
    return kept


def is_business_day(day, positions):
    month = [date(day.year, day.month, 1) + timedelta(n) for n in range(31)]
    working = [other for other in month if other.month == day.month and other.weekday() < 5]
    return day in [working[position - (position > 0)] for position in positions]


def read_on_clock(walls, frequent, keys, first, last):
    zone, fires = get_zone(keys["timezone"]), set()
    by_minute = {}
    for wall in walls:
        by_minute.setdefault(wall.replace(second=0), []).append(wall.second)
    shown = clock(first - 60, zone)
    for instant in range(first, last, 60):
        before, shown = shown, clock(instant, zone)
        if shown in by_minute:
            twice = shown.replace(tzinfo=zone, fold=0).utcoffset() != shown.replace(tzinfo=zone, fold=1).utcoffset()
            if frequent or not twice or keys.get("on_repeat", "first") in ("both", ("first", "second")[shown.fold]):
                fires |= {instant + second for second in by_minute[shown]}
        jumped = shown - before > MINUTE and not frequent and keys.get("on_gap") != "skip"
        if jumped and (skipped := [wall for wall in walls if before + MINUTE <= wall < shown]):
            fires.add(instant + (min(skipped) - before - MINUTE).seconds * (keys.get("on_gap") == "delay"))
    return fires


def reference(keys, calendars, anchor, first, last):
    zone = get_zone(keys["timezone"])
    days = [clock(first, zone).date() + timedelta(n) for n in range(-7, 14)]
    start = keys.get("start") and datetime.fromisoformat(keys["start"])

    def reached(wall):
        guess = int(wall.replace(tzinfo=UTC).timestamp())
        return next(instant for instant in range(guess - 15 * 3600, guess + DAY, 60) if clock(instant, zone) >= wall)

    lowest = reached(start) if start else 0
    if "every" in keys:
        step = int(parse_duration(keys["every"]))
        lowest = lowest or anchor + step
        grid = range(lowest - (12 * DAY // step) * step, last + 7 * DAY, step)
        fires = {instant for instant in grid if is_open(clock(instant, zone).date(), calendars)}
        closed = {clock(instant, zone) for instant in grid if instant not in fires}
        fires |= read_on_clock(moved_walls(closed, keys, calendars), False, keys, first, last)
    else:
        if "cron" in keys:
            walls, frequent = cron_walls(keys["cron"], days), "*" in [field[0] for field in keys["cron"].split()[:2]]
        elif "rrule" in keys:
            rule, _, count = keys["rrule"].partition(";COUNT=")
            origin = start or clock(anchor, zone).replace(hour=0, minute=0, second=0)
            # A whole number of every rule's steps earlier, as the grid runs both ways.
            earlier = origin - timedelta(70)
            walls = rrulestr(rule, dtstart=earlier).between(origin - timedelta(9), origin + timedelta(20))
            begins = start or clock(anchor + 1, zone)
            walls = [wall for wall in walls if wall >= begins][: int(count)] if count else walls
            frequent = "HOURLY" in rule or "MINUTELY" in rule
        else:
            walls, frequent = {datetime.fromisoformat(keys["at"])}, False
        if "business_day" in keys:
            walls = {wall for wall in walls if is_business_day(wall.date(), keys["business_day"])}
        fires = read_on_clock(moved_walls(walls, keys, calendars), frequent, keys, first, last)
    highest = reached(datetime.fromisoformat(keys["end"])) if "end" in keys else last
    return sorted(fire for fire in fires if max(first, lowest) <= fire <= min(highest, last - 1))


@pytest.mark.parametrize("seed", range(8))
def test_fires_are_those_of_a_clock_watcher(seed):
    random, seen = Random(seed), 0
    for _ in range(40):
        keys, calendars, change = random_schedule(random)
        first, last = change - 2 * DAY, change + 3 * DAY
        anchor = first - random.randrange(DAY)
        fires = list(timetable(calendars, anchor, **keys).instants(first - 1, last - 1))
        assert fires == reference(keys, calendars, anchor, first, last), (keys, calendars, anchor)
        seen += len(fires)
    assert seen > 300


@pytest.mark.parametrize("seed", range(8))
def test_counting_and_searching_agree_with_listing(seed):
    random = Random(100 + seed)
    for _ in range(60):
        keys, calendars, change = random_schedule(random)
        first, last = change - 3 * DAY, change + 3 * DAY
        table = timetable(calendars, first - random.randrange(DAY), **keys)
        fires = list(table.instants(first - 1, last))
        edges = [first, last, change, *(fire + nudge for fire in fires for nudge in (-1, 0, 1) if first < fire < last)]
        for _ in range(8):
            low, high = sorted(random.choice([*random.choices(edges, k=2), random.randint(first, last)]) for _ in "ab")
            inside = [fire for fire in fires if low <= fire <= high]
            assert table.count(low, high) == len(inside), (keys, calendars, low, high)
            if inside:
                number = random.randint(1, len(inside))
                assert table.last_until(high) == inside[-1], (keys, calendars, high)
                assert table.nth_from(low, number, high) == inside[number - 1], (keys, calendars, low, number)
            else:
                assert (table.last_until(high) or 0) < low
        unbounded = type(table)(table.rule, table.zone)
        minutes = {(fire - first) // 60 for fire in unbounded.instants(first - 1, last - 1)}
        assert mask_of(table.rule, first, 6 * 1440, 60) == sum(1 << minute for minute in minutes), (keys, calendars)
