"""Next fires a second, on expressions that no library has seen before. Each library runs in a process of its own."""

import random
import sys
import time
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

ZONES = ["UTC", "Europe/London", "America/New_York", "Asia/Tokyo", "Australia/Sydney", "America/Sao_Paulo"]
EXPRESSIONS = 5000
FIRES_EACH = 100


def cases(seed):
    """All different, and within the syntax that every library shares."""
    chance = random.Random(seed)

    def field(low, high, any_weight):
        a, b = sorted(chance.sample(range(low, high + 1), 2))
        forms = ["*", f"{a}", f"{a},{b}", f"{a}-{b}", f"*/{chance.randint(2, high // 2 + 1)}"]
        return chance.choices(forms, [any_weight, 3, 2, 2, 2])[0]

    expressions = set()
    while len(expressions) < EXPRESSIONS:
        day, weekday = chance.choice([(field(1, 28, 9), "*"), ("*", field(0, 6, 9))])
        expressions.add(f"{field(0, 59, 1)} {field(0, 23, 3)} {day} {field(1, 12, 30)} {weekday}")
    start = datetime(2027, 1, 1, tzinfo=UTC)
    return [
        (text, chance.choice(ZONES), start + timedelta(seconds=chance.randrange(31_000_000)))
        for text in sorted(expressions)
    ]


def with_schedapp():
    from schedapp import Cron

    return lambda text, zone, after: Cron(text, zone).fires(after)


def with_cronsim():
    from cronsim import CronSim

    return lambda text, zone, after: CronSim(text, after.astimezone(ZoneInfo(zone)))


def with_celery():
    from celery import Celery
    from celery.schedules import crontab

    apps = {zone: Celery(set_as_current=False) for zone in ZONES}
    for zone, app in apps.items():
        app.conf.timezone = zone

    def fires(text, zone, after):
        last = after.astimezone(ZoneInfo(zone))
        schedule = crontab.from_string(text)
        schedule.app, schedule.nowfun = apps[zone], lambda: last
        while True:
            start, delta, _ = schedule.remaining_delta(last)
            last = start + delta
            yield last

    return fires


LIBRARIES = {"schedapp": with_schedapp, "cronsim": with_cronsim, "Celery's crontab": with_celery}


def measure(library, seed):
    fires, inputs = LIBRARIES[library](), cases(seed)
    next(fires("0 0 * * *", "UTC", inputs[0][2]))
    began = time.process_time()
    iterators = [fires(*case) for case in inputs]
    for iterator in iterators:
        next(iterator)
    middle = time.process_time()
    count = sum(len(list(islice(iterator, FIRES_EACH))) for iterator in iterators[::10])
    return len(inputs) / (middle - began), count / (time.process_time() - middle)


if __name__ == "__main__":
    print(*measure(sys.argv[1], int(sys.argv[2])))
