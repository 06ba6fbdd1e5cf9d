from random import Random

from schedapp.timetable.instants import DAY
from schedapp.timetable.listing import due_times
from tests.support.schedules import random_schedule, timetable


def test_listing_a_span_at_once_agrees_with_asking_for_each_time():
    random = Random(0)
    for _ in range(400):
        keys, calendars, change = random_schedule(random)
        first = random.choice([change, change - random.randrange(3 * DAY)])
        last = random.choice([change, change + random.randrange(3 * DAY)])
        table = timetable(calendars, first - random.randrange(DAY), **keys)
        assert due_times(table, first, last) == list(table.instants(first - 1, last)), (keys, calendars, first, last)
