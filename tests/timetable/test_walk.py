from itertools import islice
from random import Random

import pytest

from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.instants import DAY, END_OF_TIME, to_instant
from schedapp.timetable.start_minutes import start_minutes
from schedapp.timetable.table import Timetable
from schedapp.timetable.walk import PausedSpan, Walk
from tests.support.schedules import random_schedule

START = 1_800_000_000


def table_of(**keys):
    return ScheduleSpec.parse(keys).timetable(START)


def pause(first, last):
    return PausedSpan(first, last, "paused", f"from {first}", first)


@pytest.mark.parametrize("seed", range(60))
def test_every_way_of_walking_agrees_with_taking_due_times_one_by_one(seed):
    random = Random(seed)
    table, last = table_of(every=random.choice([1, 7, 60])), START + 900
    starts = [START + random.randrange(900) for _ in range(random.randrange(4))]
    pauses = [pause(first, first + random.randrange(200)) for first in starts]
    max_fires, used = random.choice([None, 3, 12, 400]), random.randrange(3)
    expected = []
    for due in table.instants(START, last):
        if max_fires and used + sum(not covering for _, covering in expected) == max_fires:
            break
        expected.append((due, min((each for each in pauses if each.first <= due <= each.last), default=None)))
    running = [due for due, covering in expected if not covering]

    def dues(walk, **options):
        return [
            (due, fire.pause) for fire in islice(walk.fires(**options), 901) if (due := to_instant(fire.due)) <= last
        ]

    walk, middle = Walk.at(table, table.next_after(START), max_fires, used, 5, pauses), random.randrange(START, last)
    assert dues(walk, skipped_too=True) == expected
    assert [
        (due, span.pause) for span in walk.spans(0, last) for due in table.instants(span.first - 1, span.last)
    ] == expected
    assert walk.count(last) == len(running)
    assert [due for due, _ in dues(walk.starting_after(middle))] == [due for due in running if due + 5 > middle]
    assert list(walk.timetable(START).instants(START, last)) == [due for due, _ in expected]


def test_a_pause_without_an_end_stops_the_fires_but_not_the_warnings():
    table = table_of(every=60)
    walk = Walk.at(table, START + 60, 3, pauses=[pause(START + 100, END_OF_TIME)])
    assert [to_instant(fire.due) for fire in walk.fires(skipped_too=True)] == [START + 60]
    assert walk.timetable(START).end == START + 180


def test_moving_past_years_of_due_times_does_not_visit_them(monkeypatch):
    counts, count = [], Timetable.count
    monkeypatch.setattr(Timetable, "count", lambda *arguments: counts.append(1) or count(*arguments))
    walk = Walk.at(table_of(every=1), START + 1, 10**8, pauses=[pause(START + 11, START + 20)]).after(START + 10**9)
    assert (walk.next_due, walk.table.end) == (None, START + 10**8 + 10)
    assert len(counts) < 100


@pytest.mark.parametrize("seed", range(80))
def test_start_minutes_are_those_of_each_fire_with_its_jitter(seed):
    random = Random(seed)
    keys, calendars, change = random_schedule(random)
    if "cron" in keys and seed % 2:
        keys["cron"] = random.choice(["10,50 */7 * * * ?", "50 30 0-3 * * ?"])
    table, jitter = ScheduleSpec.parse(keys).timetable(change - DAY - 7, calendars), random.randrange(200)
    start, size = change // 60 * 60 - 4 * 3600, 600
    first = max(start - jitter + random.randrange(3600), table.start)
    last = min(start - jitter + size * 60 - 1 - random.randrange(3600), table.end)
    minutes = {(due + jitter - start) // 60 for due in table.instants(first - 1, last)}
    assert start_minutes(table, jitter, [(first, last)], start, size) == sum(1 << minute for minute in minutes)
