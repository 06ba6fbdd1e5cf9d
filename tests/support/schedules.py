"""Random schedules of every kind, placed around awkward clock changes."""

from datetime import UTC, datetime, timedelta

from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.instants import to_instant
from schedapp.timetable.zones import clock_changes, get_zone

# Half-hour and two-hour changes, changes at and across midnight, and a day that never happened.
AWKWARD = [
    ("America/New_York", 2027),
    ("Europe/London", 2026),
    ("Australia/Lord_Howe", 2026),
    ("Antarctica/Troll", 2026),
    ("America/Havana", 2026),
    ("America/Santiago", 2026),
    ("America/Nuuk", 2026),
    ("Pacific/Chatham", 2026),
    ("Africa/Casablanca", 2025),
    ("Pacific/Apia", 2011),
]


def timetable(calendars=None, anchor=0, **keys):
    return ScheduleSpec.parse(keys).timetable(anchor, calendars)


def random_change(random):
    name, year = random.choice(AWKWARD)
    first = to_instant(datetime(year, 1, 1, tzinfo=UTC))
    return name, random.choice(list(clock_changes(get_zone(name), first, first + 365 * 86_400)))


def random_cron(random):
    minute = random.choice(["0", "30", "15,45", "*/20", "59", "0-2"])
    hour = random.choice(["*", "0", "1", "2", "3", "23", "0-3", "1,2", "*/2", "22-23"])
    days = random.choice(["* * *", "* * *", "* * *", "* * 0", "* * 6", "* * 1-5", "*/2 * *", "1-15 * 0"])
    return f"{minute} {hour} {days}"


def random_rrule(random):
    return random.choice(
        [
            f"FREQ=DAILY;BYHOUR={random.randrange(4)},23;BYMINUTE=0,30",
            f"FREQ=DAILY;INTERVAL=2;BYHOUR={random.randrange(4)}",
            "FREQ=WEEKLY;BYDAY=FR,SA,SU;BYHOUR=1,2;BYMINUTE=30",
            f"FREQ=HOURLY;INTERVAL={random.choice([1, 5, 7])}",
            f"FREQ=MINUTELY;INTERVAL={random.choice([25, 90])};BYHOUR=0,1,2,3",
            "FREQ=MONTHLY;BYDAY=SA,SU;BYHOUR=2;BYMINUTE=15,45;BYSETPOS=1,2,3,5,7,-1,-2",
        ]
    ) + random.choice(["", "", ";COUNT=9"])


def random_schedule(random, around=None):
    """A schedule's keys, its calendars, and the instant of a clock change in its zone. `around` fixes that change."""
    zone, change = around or random_change(random)
    wall = datetime(1970, 1, 1) + timedelta(seconds=change.at + change.offset_before)
    keys = {
        "timezone": zone,
        "on_gap": random.choice(["shift", "delay", "skip"]),
        "on_repeat": random.choice(["first", "second", "both"]),
    }
    kind = random.choice(["cron", "cron", "cron", "rrule", "rrule", "every", "every", "at"])
    keys[kind] = {
        "cron": random_cron(random),
        "rrule": random_rrule(random),
        "every": random.choice(["25m", "1h", "1h30m7s", "7h", "1d"]),
        "at": str(wall + timedelta(minutes=random.choice([-30, 0, 15, 200]))),
    }[kind]
    if kind != "at" and random.random() < 0.3:
        keys["start"] = str(wall - timedelta(hours=random.randrange(1, 100)))
    if kind != "at" and random.random() < 0.2:
        keys["end"] = str(wall + timedelta(hours=random.randrange(1, 40)))
    calendars = {}
    if random.random() < 0.5:
        day = wall.date() + timedelta(random.randrange(-2, 2))
        blackout = {"from": str(day), "to": str(day + timedelta(random.randrange(2)))}
        weekends = random.choice([[], ["sat", "sun"], ["fri"], ["mon"]])
        calendars = {"closed": {"name": "closed", "weekends": weekends, "blackouts": [blackout]}}
        keys |= {"calendar": "closed", "on_excluded": random.choice(["skip", "next", "previous"])}
    elif kind == "cron" and random.random() < 0.2:
        keys["business_day"] = [1, 2, 3, 4, 5, 9, 10, -1, -2, -3]
    if kind == "every" and keys.get("on_excluded", "skip") == "skip":
        del keys["on_gap"], keys["on_repeat"]
    return keys, calendars, change.at
