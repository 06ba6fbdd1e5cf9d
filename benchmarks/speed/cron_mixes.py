"""The CPU time from a new expression's text to its first fire, beside cronsim's, on several kinds of expression.

Usage: python -m benchmarks.speed.cron_mixes [EXPRESSIONS]. Each round of each library has a process of its own, so
whatever a library loads or caches on first use is paid for within it.
"""

import random
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from zoneinfo import available_timezones

from benchmarks.speed.fires import LIBRARIES, ZONES

ROUNDS = 3
DAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


def span(low, high):
    return "-".join(map(str, sorted(random.sample(range(low, high + 1), 2))))


def some(values, most):
    return ",".join(map(str, random.sample(values, random.randint(1, most))))


def anything(low, high):
    def item():
        step = random.randint(2, 6)
        return random.choice([str(random.randint(low, high)), span(low, high), f"{span(low, high)}/{step}"])

    return random.choice(["*", f"*/{random.randint(2, 5)}", item(), f"{item()},{item()}"])


def clock():
    return f"{random.randrange(60):02} {random.randrange(24):02}"


MIXES = {
    "one time of day": lambda: f"{clock()} {random.choice(['*', '*', random.randint(1, 28)])} * *",
    "office hours": lambda: f"{random.randrange(15)}-59/{random.choice([5, 10, 15])} {span(5, 22)} * * {span(1, 6)}",
    "long lists": lambda: f"{some(range(60), 20)} {some(range(24), 12)} {some(range(1, 29), 10)} * *",
    "names": lambda: f"{clock()} * {some(MONTHS, 4)} {some(DAYS, 5)}",
    "nth and last days": lambda: f"{clock()} * {anything(1, 12)} {random.randint(1, 5)}{random.choice(['#2', 'L'])}",
    "every field varied": lambda: " ".join(map(anything, (0, 0, 1, 1, 0), (59, 23, 28, 12, 6))),
    "with seconds": lambda: f"{anything(0, 59)} {clock()} {anything(1, 28)} * *",
    "every zone": lambda: f"{clock()} * * {random.choice(['*', *DAYS])}",
}


def microseconds_each(library, mix, size, seed):
    random.seed(seed)
    fires, expressions, start = LIBRARIES[library](), set(), datetime(2027, 1, 1, tzinfo=UTC)
    zones = sorted(zone for zone in available_timezones() if "/" in zone) if mix == "every zone" else ZONES
    while len(expressions) < size:
        expressions.add(MIXES[mix]())
    cases = [(text, random.choice(zones), start + timedelta(random.uniform(0, 365))) for text in sorted(expressions)]
    random.shuffle(cases)
    next(fires("0 0 * * *", "UTC", start))
    began = time.process_time()
    for case in cases:
        next(fires(*case))
    return (time.process_time() - began) / size * 1e6


def main(size=5000):
    seeds = random.sample(range(10**9), ROUNDS)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for mix in MIXES:
            ours, theirs = (
                statistics.median(pool.submit(microseconds_each, library, mix, size, seed).result() for seed in seeds)
                for library in ("schedapp", "cronsim")
            )
            print(f"{mix}: schedapp {ours:.1f} µs, cronsim {theirs:.1f} µs, {theirs / ours:.1f} times")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
