"""Runs and skips, newest first, a page at a time."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet, prefetch_related_objects

from schedapp.models import Attempt, Job, Run, Trigger
from schedapp.models.compiled import compiled
from schedapp.models.enums import RunKind, RunState
from schedapp.models.fields import from_micros, has_label, to_micros
from schedapp.models.queries.history import latest_runs
from schedapp.models.references import jobs_ever_labelled
from schedapp.models.scope import TeamIds
from schedapp.spec.names import composed
from schedapp.spec.problems import InvalidInput

DELAYED = "delayed"  # As a filter's `state`. There may be thousands, so no other filter finds them.
_SAMPLED = 3000  # A label is rare if under one in a hundred of this many latest runs has it.
_MOST_JOBS = 500
LATEST_CALLS = 10
_LATEST_FIRST = ("-scheduled_for", "-pk")
_SUMMARY = (
    "id", "kind", "state", "reason", "count", "scheduled_for", "interval_start", "interval_end", "started_at",
    "finished_at", "times_out_at", "worked", "backfill_id", "created_by", "key", "labels",
    "job__name", "trigger__name", "revision__number",
)  # fmt: skip


@dataclass(frozen=True)
class RunFilter:
    job: Job | None = None
    search: str = ""  # Part of the job's name.
    trigger: Trigger | None = None
    backfill_id: int | None = None
    state: str = ""
    kind: str = ""
    labels: tuple[str, ...] = ()  # Each `key=value`, or a bare key. All must match.
    team_ids: TeamIds = None
    recent_since: datetime | None = None  # The start of a range such as the last 7 days.
    since: datetime | None = None  # By due time, both ends included.
    until: datetime | None = None
    calls_after: Run | None = None  # Leaves out the calls of Django tasks up to this one.

    def runs(self) -> QuerySet[Run]:
        states = [*RunState.values, DELAYED]
        for name, value, known in (("state", self.state, states), ("kind", self.kind, RunKind.values)):
            if value and value not in known:
                raise InvalidInput(f"use one of {', '.join(known)}", name)
        wanted = {
            "job": None if self.trigger else self.job,
            "trigger": self.trigger,
            "backfill_id": self.backfill_id,
            "state": RunState.QUEUED if self.state == DELAYED else self.state,
            "kind": self.kind,
            "scheduled_for__gte": max(filter(None, [self.since, self.recent_since]), default=None),
            # The whole of that second, since a manual run's time has fractions of one.
            "scheduled_for__lte": self.until and self.until.replace(microsecond=999_999),
        }
        runs: QuerySet[Run] = (Run.objects.delayed() if self.state == DELAYED else Run.objects.history()).filter(
            *map(has_label, self.labels), **{key: value for key, value in wanted.items() if value}
        )
        if self.trigger and self.job and self.trigger.job_id != self.job.pk:
            return runs.none()
        if last := self.calls_after:
            due = last.scheduled_for
            runs = runs.filter(~Q(kind=RunKind.TASK) | Q(scheduled_for__gt=due) | Q(scheduled_for=due, pk__gt=last.pk))
        if self.team_ids is not None:
            runs = _of_jobs(runs, Job.objects.filter(team__in=self.team_ids))
        if self.search:
            runs = of_jobs_containing(runs, self.search)
        if self.labels and not (self.job or self.trigger or self.backfill_id):
            runs = _narrow_by_job(runs, self.labels)
        if self.state in (RunState.QUEUED, RunState.RUNNING):
            # Through the small index of unfinished runs, instead of back through all of history.
            return runs.filter(pk__in=Run.objects.filter(finished_at=None).values("pk"))
        return runs


def jobs_containing(text: str) -> QuerySet[Job]:
    """Return the jobs whose names contain the text, in any letter case."""
    return Job.objects.filter(name__icontains=composed(text))


def without_older_calls() -> RunFilter:
    """Return the filter for all runs but the older calls of Django tasks, which could bury every other run."""
    calls = Run.objects.task_calls().history().order_by("-scheduled_for", "-pk").only("scheduled_for")
    return RunFilter(calls_after=calls[LATEST_CALLS:].first())


def of_jobs_containing(runs: QuerySet[Run], text: str) -> QuerySet[Run]:
    return _of_jobs(runs, jobs_containing(text))


def _of_jobs(runs: QuerySet[Run], jobs: QuerySet[Job]) -> QuerySet[Run]:
    if len(keys := list(jobs.values_list("pk", flat=True)[:_MOST_JOBS])) < _MOST_JOBS:
        return runs.filter(job__in=keys)
    # With this many jobs, walking back through time meets enough of their runs sooner than sorting them all.
    return runs.exclude(~Q(job__in=jobs))


def _narrow_by_job(runs: QuerySet[Run], labels: tuple[str, ...]) -> QuerySet[Run]:
    """Look for rare labels only in the jobs that have ever had them, instead of back through all of history."""
    latest = Run.objects.order_by("-scheduled_for").values("pk")[:_SAMPLED]
    if Run.objects.filter(*map(has_label, labels), pk__in=latest).count() >= _SAMPLED // 100:
        return runs
    for label in labels:
        if len(jobs := jobs_ever_labelled(label)) <= _MOST_JOBS:
            runs = runs.filter(job__in=jobs)
    return runs


@dataclass(frozen=True)
class RunPage:
    runs: list[Run]
    older: str | None  # The cursor of the next page.


def list_runs(wanted: RunFilter, limit: int, cursor: str | None = None) -> RunPage:
    keys, older = page_of_ids(wanted, limit, cursor)
    return RunPage(runs_to_list(keys), older)


def page_of_ids(wanted: RunFilter, limit: int, cursor: str | None) -> tuple[list[int], str | None]:
    """Return the ids and the next page's cursor. Sorting whole joined rows would cost more than the page itself."""
    if not cursor and wanted == RunFilter(job=wanted.job):
        found = latest_runs(wanted.job.pk if wanted.job else None, limit + 1)
    else:
        keys = _older_than(cursor, wanted.runs()).order_by(*_LATEST_FIRST).values_list("pk", "scheduled_for")
        found = [(key, to_micros(due)) for key, due in keys[: limit + 1]]
    page = found[:limit]
    return [key for key, _ in page], f"{page[-1][1]}_{page[-1][0]}" if page and len(found) > limit else None


def _older_than(cursor: str | None, runs: QuerySet[Run]) -> QuerySet[Run]:
    if cursor:
        try:
            micros, key = map(int, cursor.split("_"))
            due = from_micros(micros)
        except (ValueError, OverflowError):
            raise InvalidInput("this is not a cursor that a page of runs gave", "cursor") from None
        runs = runs.filter(Q(scheduled_for__lt=due) | Q(pk__lt=key), scheduled_for__lte=due)
    return runs


@compiled
def runs_to_list(keys: list[int]) -> QuerySet[Run]:
    return Run.objects.with_owners("revision__number").filter(pk__any=keys).order_by(*_LATEST_FIRST)


@compiled
def run_summaries(keys: list[int]) -> "QuerySet[Run, Any]":
    """Return each run as a dict of what the API lists, which takes a third of the time that its models would."""
    rows: QuerySet[Run, Any] = Run.objects.filter(pk__any=keys).order_by(*_LATEST_FIRST).values(*_SUMMARY)
    return rows


def attempts_of_steps(run: Run) -> list[Attempt]:
    """Return them in order, each with its run and its revision."""
    attempts = _attempts_of_steps(run.pk)
    for attempt in attempts:
        attempt.run = run
        if attempt.revision_id == run.revision_id:
            attempt.revision = run.revision
    prefetch_related_objects([each for each in attempts if each.revision_id != run.revision_id], "revision")
    return attempts


@compiled
def _attempts_of_steps(run_id: int) -> QuerySet[Attempt]:
    return Attempt.objects.of_steps().filter(run=run_id).order_by("id")
