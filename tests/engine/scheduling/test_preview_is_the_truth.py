"""Whatever the schedule, the clock changes and the outages, the scheduler accounts for exactly what was shown."""

from contextlib import suppress
from datetime import timedelta
from itertools import takewhile
from random import Random
from uuid import UUID

import pytest

from schedapp.engine.scheduling.pause import skip_fire, start_maintenance
from schedapp.models import Job, Trigger
from schedapp.reports.history.why import explain
from schedapp.reports.upcoming.agenda import agenda
from schedapp.reports.upcoming.fires import Pauses, coming_fires
from schedapp.reports.upcoming.forecast import forecast
from schedapp.spec.preview.fires import preview
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.instants import to_datetime, to_instant
from tests.support.schedules import random_schedule
from tests.support.world import ADMIN

SPAN = timedelta(hours=40)
# A key that a random schedule must have, what is laid over it, and a change that would alter its fires in the span.
KINDS = {
    "cron": ("cron", {}, {}),
    "quartz": ("cron", {"cron": "15,45 30 0-3 ? * *"}, {}),
    "preset": ("cron", {"cron": "@daily"}, {}),
    "special days": ("cron", {"cron": "30 1,2 L * SUN#1,SUN#2,SUNL"}, {}),
    "once": ("cron", {"cron": "@once", "start": "+3h", "on_gap": None, "on_repeat": None}, {}),
    "rrule": ("rrule", {}, {}),
    "every": ("every", {}, {}),
    "at": ("at", {}, {}),
    "gap skipped": ("on_gap", {"on_gap": "skip"}, {"on_gap": "shift"}),
    "gap shifted": ("on_gap", {"on_gap": "shift"}, {"on_gap": "skip"}),
    "repeat": ("on_repeat", {}, {"on_repeat": "first"}),
    "business day": ("business_day", {}, {"business_day": None}),
    "excluded": ("calendar", {"on_excluded": "skip"}, {"calendar": None}),
    "holidays": ("calendar", {"on_excluded": "skip", "calendar": "holidays"}, {"calendar": None}),
    "moved on": ("calendar", {"on_excluded": "next"}, {"on_excluded": "skip"}),
    "moved back": ("calendar", {"on_excluded": "previous"}, {"on_excluded": "skip"}),
    "jitter": ("timezone", {"jitter": "10m"}, {}),
    "limited": ("timezone", {"max_fires": 2}, {"max_fires": None}),
}
HOLIDAYS = {"holidays": {"name": "holidays", "holidays": ["GB-ENG", "US", "JP", "MX", "ES"]}}


def draw(kind, random):
    """A schedule of this kind that fires in a span with a clock change, its calendars, and when the span begins."""
    needed, own, otherwise = KINDS[kind]

    def fires(keys):
        coming = preview(ScheduleSpec.parse(keys), began, 20, calendars=calendars).fires
        return [due for due in coming if due < began + SPAN - timedelta(minutes=10)]

    while True:
        keys, calendars, change = random_schedule(random)
        began, calendars = to_datetime(change - random.randrange(4 * 3600, 24 * 3600)), calendars | HOLIDAYS
        if needed in keys:
            keys |= random.choice([{}, {}, {"jitter": "10m"}, {"max_fires": random.randint(1, 12)}]) | own
            keys |= {"start": (began + timedelta(hours=3)).isoformat()} if keys.get("start") == "+3h" else {}
            with suppress(InvalidInput):
                if fires(keys) and (not otherwise or fires(keys) != fires(keys | otherwise)):
                    return ScheduleSpec.parse(keys), calendars, began


def deploy(world, spec, calendars, random, waits):
    """Some are on the trigger, and some are named."""
    keys = spec.own_schedule()
    named = [{"name": "s", **keys}] if random.random() < 0.3 else []
    missed = random.choice(["latest", "skip"] if spec.start else ["latest", "skip", "all"])
    trigger = {"name": "t", "missed": missed, "wait_for_interval": waits, **({"schedule": "s"} if named else keys)}
    job = {"name": "job", "shell": "true", "triggers": [trigger]}
    world.deploy({"jobs": [job | {"triggers": []}]})
    Job.objects.update(uuid=UUID(int=random.getrandbits(128)))  # Its jitter is drawn from this.
    world.deploy({"calendars": list(calendars.values()), "schedules": named, "jobs": [job]})
    return world.trigger()


def shown(trigger, now, end):
    fires = coming_fires(trigger, now, Pauses(now), skipped_too=True)
    return list(takewhile(lambda fire: fire.starts <= end, fires))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", KINDS)
def test_runs_and_records_equal_the_preview(world, kind, seed):
    random = Random(f"{kind} {seed}")
    spec, calendars, began = draw(kind, random)
    previewed = preview(spec, began, 300, calendars=calendars).fires  # Before anything is saved.
    waits = seed == 4 and not (spec.fires_once or spec.start or spec.max_fires)
    if waits and not spec.every:  # Its first due time only opens the first interval.
        previewed = previewed[1:]
    trigger, end = deploy(world.set(began), spec, calendars, random, waits), began + SPAN
    unpaused = [fire.due for fire in shown(trigger, began, end)]
    assert unpaused == [due for due in previewed if due + timedelta(microseconds=trigger.jitter) <= end]

    if random.random() < 0.4 and unpaused:
        skip_fire(trigger, random.choice(unpaused), ADMIN, began)
    if random.random() < 0.4:
        start = began + SPAN * random.random() / 2
        if unpaused and trigger.jitter:  # Between a due time and its start.
            start = random.choice(unpaused) + timedelta(microseconds=trigger.jitter // 2)
        start_maintenance(ADMIN, began, start + timedelta(hours=3), start=start)
    fires = shown(Trigger.objects.get(), began, end)
    to_run = [fire for fire in fires if not fire.pause]

    coming = agenda(began, to_instant(began), to_instant(end) + 1).coming
    assert sum(entry.count for entry in coming if entry.state == "planned") == len(to_run)
    first = to_instant(began) // 60
    minutes = {to_instant(fire.starts) // 60 - first for fire in to_run}
    assert forecast(began, first * 60, (first + 2300) * 60).starting == [minute in minutes for minute in range(2300)]

    outages = [began + SPAN * random.random() * 0.7 for _ in range(random.randrange(3))]
    outages = [(down, down + timedelta(minutes=random.choice([2, 50, 400]))) for down in sorted(outages)]
    while (wakes := world.tick()) and wakes <= end:
        for down, up in outages:
            wakes = up if down <= wakes < up else wakes
        world.work(wakes)

    records = list(world.due_times_on_record())
    assert [due for due, _ in records] == [fire.due for fire in fires]
    for fire, (_, run) in zip(fires, records, strict=True):
        if fire.pause:
            assert run.cause == fire.pause.cause
        elif trigger.missed == "all":
            assert run.state == "succeeded"
        elif any(down <= fire.starts < up for down, up in outages):
            assert run.state in ("succeeded", "missed")
        else:
            assert (run.state, run.started_at) == ("succeeded", fire.starts)
    for due, run in random.sample(records, min(3, len(records))):
        answers = explain(world.trigger(), due.isoformat(), world.now).answers
        [answer] = [answer for answer in answers if answer.code != "dst_gap"]
        assert answer.code == {"": "ran", "late": "missed"}.get(run.cause, run.cause)
