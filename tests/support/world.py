"""The engine on a real database, with the time passed in and the worker played by the test."""

import json
from datetime import UTC, datetime, timedelta
from textwrap import dedent

import pytest

from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.deploy import deploy
from schedapp.engine.execution.claim import claim
from schedapp.engine.execution.finish import Result, finish
from schedapp.engine.operations.run_now import start_run
from schedapp.engine.scheduling.tick import tick
from schedapp.engine.transactions import Lock, write_transaction
from schedapp.models import Job, Run, Trigger
from schedapp.models.installation import Claimant
from schedapp.models.timing import Timing
from schedapp.reports.health.waiting import Waits
from schedapp.runner.task import Outcome
from schedapp.spec.definitions import DefinitionFile, Definitions
from schedapp.spec.files.documents import Document
from schedapp.timetable.durations import parse_duration
from schedapp.timetable.instants import to_datetime, to_instant

ADMIN = Actor("admin", Role.ADMIN, "cli")


def utc(text):
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class World:
    def __init__(self, now="2026-06-01 12:00"):
        self.now = utc(now)

    def deploy(self, definitions, source="jobs.yaml", folder=None, **options):
        """`definitions` is YAML text or a dict."""
        if isinstance(definitions, str):
            definitions = Document(source, dedent(definitions).encode()).data()
        file = DefinitionFile(source=source, name=source, folder=folder, definitions=Definitions.parse(definitions))
        return deploy([file], ADMIN, self.now, **options)

    def schedule(self, job=None, **trigger):
        """Deploy the job `job` with the one trigger `t`, and return that."""
        job = {"name": "job", **({} if job and "steps" in job else {"shell": "true"}), **(job or {})}
        self.deploy({"jobs": [job | {"triggers": [{"name": "t", **trigger}]}]}, confirmed=True)
        return self.trigger(job["name"])

    def set(self, when):
        """Move the clock, to a time or by a duration such as `+90s`, while no scheduler looks."""
        if isinstance(when, str):
            when = self.now + timedelta(seconds=parse_duration(when[1:])) if when[0] == "+" else utc(when)
        self.now = when
        return self

    def tick(self, when=None):
        """Move the clock, then do all that is due. Returns when something is next due."""
        self.set(when or self.now)
        for _ in range(1000):
            if (next_at := tick(self.now)) != self.now:
                return next_at
        raise AssertionError("the scheduler never comes to rest")

    def claim(self, slots=100, worker=None, **options):
        with write_transaction(lock=Lock.WORK):
            return claim(worker or Claimant("worker", give_up_after=30), slots, self.now, **options)

    def finish(self, attempts, state="succeeded", reason="", output=None, **outcome):
        attempts = attempts if isinstance(attempts, list) else [attempts]
        ended = Outcome(state, reason, output=None if output is None else json.dumps(output), **outcome)
        with write_transaction(lock=Lock.WORK):
            return finish([Result(attempt, ended) for attempt in attempts], self.now)

    def work(self, when=None, fail=()):
        """Tick and run everything until nothing is left; steps named in `fail` fail. Returns what was claimed."""
        done = []
        self.tick(when)
        while claimed := self.claim():
            for attempt in claimed:
                self.finish(attempt, *(("failed", "It broke.") if attempt.step_name in fail else ()))
            done += claimed
            self.tick()
        return done

    def job(self, name="job"):
        return Job.objects.get(name=name)

    def trigger(self, job="job", name="t"):
        return Trigger.objects.get(job__name=job, name=name)

    def runs(self, job="job"):
        """Runs and skips, oldest first."""
        return list(Run.objects.filter(job__name=job).order_by("scheduled_for", "id"))

    def due_times_on_record(self, job="job"):
        """Every due time on record, with its row."""
        for run in self.runs(job):
            dues = [run.scheduled_for]
            if run.kind == "skip":
                table = Timing.of(**run.settings["timing"]).table
                dues = [
                    *map(to_datetime, table.instants(to_instant(run.scheduled_for) - 1, to_instant(run.interval_end)))
                ]
            assert len(dues) == run.count
            yield from ((due, run) for due in dues)

    def steps(self, run=None):
        """The state of each step's current attempt, in the job's last run unless one is given."""
        return dict((run or self.runs()[-1]).attempts.filter(current=True).values_list("step", "state"))

    def reason(self, run=None):
        """Why it ended as it did, or what it waits for."""
        run = Run.objects.get(pk=(run or self.runs()[-1]).pk)
        return Waits(self.now, UTC).reasons([run])[run.pk]

    def start(self, job="job", **options):
        return Run.objects.get(pk=start_run(self.job(job), ADMIN, self.now, **options).pk)

    def history(self, job="job", clock="%H:%M"):
        """Such as `["12:01 succeeded", "12:02 missed x3"]`."""
        return [
            f"{run.scheduled_for:{clock}} {run.state}{f' x{run.count}' * (run.count > 1)}" for run in self.runs(job)
        ]


@pytest.fixture
def world(db):
    return World()
