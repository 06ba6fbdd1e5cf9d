"""After random pauses, skips, edits and outages, every view says what the scheduler then does.

Each round changes things, reads the views, and lets the scheduler run. The views are compared with the runs that it
starts, and never with the walk that they are made from.
"""

from collections import Counter
from contextlib import suppress
from datetime import timedelta
from random import Random
from uuid import UUID

import pytest
from django.urls import reverse
from icalendar import Calendar

from schedapp.engine.scheduling.pause import end_pause, pause_triggers, resume_triggers, skip_fire, start_maintenance
from schedapp.engine.scheduling.tick import record_paused
from schedapp.models import Feed, Job, Run, Trigger
from schedapp.models.fields import from_micros, to_micros
from schedapp.models.pauses import current_pauses
from schedapp.reports.history.timeline import Window
from schedapp.reports.history.why import explain
from schedapp.reports.upcoming import feed
from schedapp.reports.upcoming.forecast import forecast
from schedapp.reports.upcoming.timeline import coming_lanes
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.instants import to_datetime, to_instant
from tests.support.schedules import random_change, random_schedule
from tests.support.world import ADMIN

JOBS, ROUNDS, SPAN = ("a", "b", "c", "d"), 4, timedelta(hours=4)
SECOND = timedelta(seconds=1)


class Operator:
    """Makes random changes. Each job has one trigger, and the last two share a schedule."""

    def __init__(self, world, random):
        self.world, self.random, self.change = world, random, random_change(random)
        # A catch-up that maintenance holds is looked at every five seconds, which would take too long to play.
        self.catches_up = random.random() < 0.25
        world.set(to_datetime(self.change[1].at) - SPAN * random.randint(1, ROUNDS))
        world.deploy({"jobs": [{"name": job, "shell": "true"} for job in JOBS]})
        for job in JOBS:  # Jitter is drawn from this.
            Job.objects.filter(name=job).update(uuid=UUID(int=random.getrandbits(128)))
        for job in JOBS:
            self.edit(job)

    def act(self):
        actions = [self.edit, self.move, self.pause, self.resume, self.resume, self.skip, self.skip, self.take_back]
        actions += [self.outage, self.wait] + ([] if self.catches_up else [self.maintain])
        self.random.choice(actions)(self.random.choice(JOBS))

    def act_awkwardly(self):
        """Set up one of the corners that chance alone seldom reaches."""
        world, random, job = self.world, self.random, self.random.choice(JOBS)
        resume_triggers([world.trigger(job)], ADMIN, world.now)
        self._deploy(job, {"cron": f"{random.randrange(30)}/30 * * * *", "jitter": "20m"}, {})
        trigger = world.trigger(job)
        due = trigger.next_due_at
        before_start = due + timedelta(microseconds=trigger.jitter // 2)
        corner = random.choice(["limit", "skip", "pause"] + ([] if self.catches_up else ["maintenance"] * 2))
        if corner == "limit":
            self._deploy(job, trigger.schedule.definition | {"max_fires": 3}, {})
            self.skip(job, soonest=3)
        elif corner == "maintenance":
            start_maintenance(ADMIN, world.now, before_start + timedelta(hours=1), start=before_start)
        else:
            run_until(world, before_start)
            if corner == "skip":
                self.skip(job, soonest=1)
            else:
                pause_triggers([trigger], ADMIN, world.now)
                resume_triggers([trigger], ADMIN, world.now)

    def edit(self, job):
        while True:
            keys, calendars, _ = random_schedule(self.random, self.change)
            if "cron" in keys and self.random.random() < 0.7:
                keys["cron"] = f"{self.random.randrange(60)} * * * *"
            keys |= self.random.choice([{}, {"jitter": "20m"}]) | self.random.choice([{}, {}, {"max_fires": 6}])
            if calendars:
                keys["calendar"], calendars = job, {job: calendars["closed"] | {"name": job}}
            with suppress(InvalidInput):
                return self._deploy(job, keys, calendars)

    def move(self, job):
        """Skip a fire, and then change the minute."""
        keys = self.world.trigger(job).schedule.definition
        if "cron" in keys:
            self.skip(job)
            self._deploy(job, keys | {"cron": f"{self.random.randrange(60)} {keys['cron'].partition(' ')[2]}"}, {})

    def _deploy(self, job, keys, calendars):
        shared, missed = job in JOBS[-2:], self.random.choice(["latest", "all" if self.catches_up else "skip"])
        trigger = {"name": "t", "missed": missed, "overlap": "allow", **({"schedule": "s"} if shared else keys)}
        jobs = [{"name": job, "shell": "true", "labels": {"job": job}, "triggers": [trigger]}]
        self.world.deploy(
            {"calendars": calendars, "schedules": {"s": keys} if shared else {}, "jobs": jobs}, confirmed=True
        )

    def pause(self, job):
        until = self.random.choice([None, self._soon(job), self._soon(job)])
        pause_triggers([self.world.trigger(job)], ADMIN, self.world.now, until)

    def resume(self, _):
        resume_triggers(Trigger.objects.filter(active=False).order_by("id")[:1], ADMIN, self.world.now)

    def skip(self, job, soonest=None):
        trigger = self.world.trigger(job)
        if dues := due_times(trigger, self.world.now)[:soonest]:
            with suppress(InvalidInput):  # It is past `max_fires`.
                skip_fire(trigger, self.random.choice(dues), ADMIN, self.world.now)

    def maintain(self, job):
        start = self.random.choice([self.world.now, self._soon(job)])
        label = self.random.choice(["", f"job={job}"])
        start_maintenance(ADMIN, self.world.now, self._soon(job, start), start=start, label=label)

    def take_back(self, _):
        if pauses := list(current_pauses(self.world.now).exclude(cause="paused").order_by("id")):
            end_pause(self.random.choice(pauses), ADMIN, self.world.now)

    def outage(self, job):
        self.world.set(self._soon(job))

    def wait(self, job):
        run_until(self.world, self._soon(job))

    def _soon(self, job, after=None):
        """Return an awkward time if there is one: a due time, its start, or between the two."""
        trigger, after = self.world.trigger(job), after or self.world.now
        due = self.random.choice([*due_times(trigger, after)[:3], after + SECOND * self.random.randint(1, 9000)])
        return max(after + SECOND, due + timedelta(microseconds=trigger.jitter) * self.random.choice([0, 0.5, 1]))


def due_times(trigger, now):
    """Those that would start in the coming span, whatever the trigger's pauses and limit."""
    after = now - timedelta(microseconds=trigger.jitter)
    return [*map(to_datetime, trigger.timing().table.instants(to_instant(after), to_instant(after + SPAN)))]


def run_until(world, end):
    world.work()
    while (wakes := world.tick()) and wakes <= end:
        world.work(wakes)
    world.set(end)


def calendar_cells(client):
    days = client.get(reverse("schedapp:calendar")).context["days"]
    return [cell for day in days for hour in day.hours for cell in hour]


def why(trigger, due, now):
    answers = explain(trigger, due.isoformat(), now).answers
    [code] = [answer.code for answer in answers if answer.code not in ("dst_gap", "excluded")]
    return code


class Views:
    """What every view says of the coming span."""

    def __init__(self, now, client, api):
        self.now, self.end = now, now + SPAN
        first, last = to_instant(now), to_instant(self.end)
        self.triggers = {each.job.name: each for each in Trigger.objects.select_related("job", "schedule")}
        self.rows = client.get(reverse("schedapp:triggers"), {"sort": "next"}).context["rows"]
        self.admin = list(client.get(reverse("admin:schedapp_trigger_changelist")).context["cl"].result_list)
        self.api = {row["job"]: row for row in api.get("/api/v1/triggers").json()["items"]}
        self.pages = {
            job: [fire for _, fire, _ in client.get(f"/triggers/{trigger.pk}/").context["coming"] if fire]
            for job, trigger in self.triggers.items()
        }
        self.skips = [(skip.trigger, skip.start) for skip in client.get("/maintenance/").context["skipped"]]
        self.window = Window(to_micros(now), to_micros(self.end), to_micros(now))
        self.lanes = coming_lanes([trigger.job_id for trigger in self.triggers.values()], self.window, now)
        self.cells = [cell for cell in calendar_cells(client) if first < cell.start and cell.end <= last]
        span = {"start": to_datetime(first + 1).isoformat(), "end": to_datetime(last).isoformat(), "limit": 200}
        self.agenda = api.get("/api/v1/agenda", span).json()["items"]
        self.forecast = forecast(now, first, last // 60 * 60)
        self.feed = Calendar.from_ical(feed.feed_text(Feed(name="All", filter={}, digest="digest"), now, "")).events
        self.why = {
            (job, due): why(trigger, due, now)
            for job, trigger in self.triggers.items()
            for due in due_times(trigger, now)[:4]
            if due > now or due == trigger.next_due_at
        }

    def within(self, starts):
        return [start for start in starts if start and start <= self.end]

    def check_trigger(self, job, starts):
        trigger, fires = self.triggers[job], self.pages[job]
        [row], [in_admin] = (
            [row for row in self.rows if row.trigger == trigger],
            [t for t in self.admin if t == trigger],
        )
        assert self.within([row.next_at]) == starts[:1], "trigger list"
        assert (in_admin.soonest, in_admin.status) == (row.next_at, row.status), "admin"
        in_api = row.next_at and f"{row.next_at:%Y-%m-%dT%H:%M:%SZ}"
        assert (self.api[job]["next_fire_at"], self.api[job]["state"]) == (in_api, row.status), "API"
        listed = [start for start in starts if len(fires) < 8 or start <= fires[-1].starts]
        assert self.within(fire.starts for fire in fires if not fire.pause) == listed, "trigger page"
        first_of_bucket = {self.window.floor(to_micros(start)): start for start in reversed(starts)}
        marks = [from_micros(mark.start) for mark in self.lanes[trigger.job_id].planned]
        assert marks == sorted(first_of_bucket.values()), "timeline"
        planned = [line for line in self.agenda if (line["job"], line["state"]) == (job, "planned")]
        assert sum(line["count"] for line in planned) == len(starts), "agenda"
        assert {line["starts_at"] for line in planned} <= {f"{at:%Y-%m-%dT%H:%M:%SZ}" for at in starts}, "agenda"
        assert self.within(event.start for event in self.feed if event["summary"] == str(trigger)) == starts, "feed"

    def check_totals(self, starts):
        shown = [row.next_at for row in self.rows]
        assert shown == sorted(filter(None, shown)) + [None] * shown.count(None), "order of the list"
        minutes = Counter(minute for each in starts.values() for minute in {to_instant(at) // 60 for at in each})
        first = self.forecast.start // 60
        assert self.forecast.starting == [minutes[first + n] for n in range(len(self.forecast.starting))], "forecast"
        for cell in self.cells:
            peak = max(minutes[minute] for minute in range(cell.start // 60, cell.end // 60))
            runs = sum(cell.start <= to_instant(at) < cell.end for each in starts.values() for at in each)
            assert (cell.amount, cell.figures.peak) == (runs, peak), "calendar"

    def check_reasons(self, records):
        for key, code in self.why.items():
            assert code == (records[key].cause or "planned" if key in records else "ended"), "why, beforehand"
        for trigger, due in self.skips:
            if due + timedelta(microseconds=trigger.jitter) <= self.end:
                record = records.get((trigger.job.name, due))
                assert record and record.state == "skipped", "list of skips"


@pytest.mark.parametrize("seed", range(6))
def test_every_view_agrees_with_what_the_scheduler_then_does(shown_world, pages, api, monkeypatch, seed):
    monkeypatch.setattr(feed, "DAYS", 1)
    monkeypatch.setattr(feed, "_MOST_A_DAY", 1000)  # So that each fire is an event.
    world, random, client, caller = shown_world, Random(seed), pages("admin"), api("viewer")
    operator = Operator(world, random)
    for _ in range(ROUNDS):
        for _ in range(6):
            operator.act()
        if random.random() < 0.6:
            operator.act_awkwardly()
        world.work()
        views, earlier = Views(world.now, client, caller), list(Run.objects.values_list("pk", flat=True))

        run_until(world, views.end)
        record_paused(world.now)
        starts = {job: [] for job in JOBS}
        for run in Run.objects.exclude(pk__in=earlier).exclude(started_at=None).order_by("scheduled_for"):
            start = run.scheduled_for + timedelta(microseconds=run.trigger.jitter)
            if start > views.now:  # Views do not list what a paused catch-up still owes.
                assert run.started_at == start or (operator.catches_up and run.started_at <= start + 5 * SECOND)
                starts[run.job.name].append(start)
        records = {(job, due): run for job in JOBS for due, run in world.due_times_on_record(job)}
        for job in JOBS:
            views.check_trigger(job, starts[job])
        views.check_totals(starts)
        views.check_reasons(records)

    for cell in calendar_cells(client):
        states = Counter(run.state for (_, due), run in records.items() if cell.start <= to_instant(due) < cell.end)
        assert (cell.figures.runs, cell.figures.missed) == (states["succeeded"], states["missed"]), "calendar's past"
    for (job, due), run in random.sample(list(records.items()), min(15, len(records))):
        code = {"": "ran", "late": "missed"}.get(run.cause, run.cause)
        assert why(world.trigger(job), due, world.now) == code, "why, afterwards"
