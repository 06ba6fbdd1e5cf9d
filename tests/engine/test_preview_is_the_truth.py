"""Whatever the schedule, the clock changes and the outages, the scheduler accounts for exactly what was shown."""

from datetime import timedelta
from itertools import takewhile
from random import Random

import pytest

from schedapp.engine.pause import skip_fire, start_maintenance
from schedapp.models import Trigger
from schedapp.models.timing import Timing
from schedapp.reports.agenda import agenda
from schedapp.reports.forecast import forecast
from schedapp.reports.upcoming import Pauses, coming_fires
from schedapp.reports.why import explain
from schedapp.spec.preview import preview
from schedapp.timetable.instants import to_datetime, to_instant
from tests.support.schedules import random_schedule
from tests.support.world import ADMIN

SPAN = timedelta(hours=40)


def deploy_at_random(world, random):
    keys, calendars, change = random_schedule(random)
    world.set(to_datetime(change - random.randrange(4 * 3600, 24 * 3600)))
    keys["missed"] = random.choice(["latest", "skip"] if "start" in keys else ["latest", "skip", "all"])
    keys |= random.choice([{}, {}, {"jitter": "10m"}, {"max_fires": random.randint(1, 12)}])
    if "at" in keys and not Timing.of(schedule_of(keys), calendars, 0).table.next_after(to_instant(world.now)):
        return deploy_at_random(world, random)
    job = {"name": "job", "shell": "true", "triggers": [{"name": "t", **keys}]}
    world.deploy({"calendars": list(calendars.values()), "jobs": [job]})
    return world.trigger()


def schedule_of(keys):
    return {key: value for key, value in keys.items() if key != "missed"}


def shown(trigger, now, end):
    fires = coming_fires(trigger, now, Pauses(now), skipped_too=True)
    return list(takewhile(lambda fire: fire.starts <= end, fires))


def accounted(world):
    """Every due time on record, with its row."""
    for run in world.runs():
        dues = [run.scheduled_for]
        if run.kind == "skip":
            table = Timing.of(**run.settings["timing"]).table
            dues = [*map(to_datetime, table.instants(to_instant(run.scheduled_for) - 1, to_instant(run.interval_end)))]
        assert len(dues) == run.count
        yield from ((due, run) for due in dues)


@pytest.mark.parametrize("seed", range(60))
def test_runs_and_records_equal_the_preview(world, seed):
    random = Random(seed)
    trigger = deploy_at_random(world, random)
    began, timing = world.now, trigger.timing()
    end = began + SPAN
    unpaused = [fire.due for fire in shown(trigger, began, end)]
    assert preview(timing.spec, began, len(unpaused) + 1, calendars=timing.calendars).fires[: len(unpaused)] == unpaused

    if unpaused and random.random() < 0.4:
        skip_fire(trigger, random.choice(unpaused), ADMIN, began)
    if random.random() < 0.4:
        start = began + SPAN * random.random() / 2
        start_maintenance(ADMIN, began, start + timedelta(hours=3), start=start)
    fires = shown(Trigger.objects.get(), began, end)
    to_run = [fire for fire in fires if not fire.pause]

    coming = agenda(began, to_instant(began), to_instant(end) + 1).coming
    assert sum(entry.count for entry in coming if entry.state == "planned") == len(to_run)
    first = to_instant(began) // 60
    minutes = {to_instant(fire.due) // 60 + trigger.jitter // 60_000_000 - first for fire in to_run}
    assert forecast(began, first * 60, (first + 2300) * 60).starting == [minute in minutes for minute in range(2300)]

    outages = [began + SPAN * random.random() * 0.7 for _ in range(random.randrange(3))]
    outages = [(down, down + timedelta(minutes=random.choice([2, 50, 400]))) for down in sorted(outages)]
    while (wakes := world.tick()) and wakes <= end:
        for down, up in outages:
            wakes = up if down <= wakes < up else wakes
        world.work(wakes)

    records = list(accounted(world))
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
