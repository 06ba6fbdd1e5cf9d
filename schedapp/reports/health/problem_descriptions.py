"""Each kind of problem in words, with its cause and a page on which to deal with it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto
from math import ceil
from typing import Any

from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet, Subquery

from schedapp import page_paths
from schedapp.models import Attempt, Job, Pause, Run, Trend, Trigger
from schedapp.models.attempt import FAILURES
from schedapp.models.enums import PauseCause, RunKind, RunState
from schedapp.models.installation import broken_files
from schedapp.models.pauses import SMALL_SETBACK
from schedapp.models.scope import TeamIds, of_teams
from schedapp.models.work import REACHED_RUN_TIMEOUT
from schedapp.reports.health.deadline_risks import Risk, explain_risks
from schedapp.reports.health.deadlines import Miss, explain
from schedapp.reports.health.stalls.stall import Stall
from schedapp.reports.health.token_workers import statuses_of_absent
from schedapp.reports.health.waiting import Waits
from schedapp.reports.health.watches import watch_statuses
from schedapp.reports.upcoming.clock_changes import coming_changes
from schedapp.reports.upcoming.pauses import pauses_of_cause
from schedapp.timetable.wording import counted

_CLOCK_CHANGE_NOTICE_DAYS = 14


class ProblemKind(StrEnum):
    """The worst comes first."""

    DEADLINE = auto()
    DEADLINE_AT_RISK = auto()
    FAILING = auto()
    OUT_OF_TOUCH = auto()
    SILENT_WORKER = auto()
    FLAGGED = auto()
    UNWATCHED = auto()
    CLOCK_SET_BACK = auto()
    APPROVAL = auto()
    LATE = auto()
    LONG = auto()
    MISSED = auto()
    OFF_SCHEDULE = auto()
    RUNS_TWICE = auto()
    SKIPPING = auto()
    BROKEN_FILE = auto()
    SUSPENDED = auto()
    OUTGROWING = auto()
    SLOWER = auto()
    EXISTING_FILES = auto()
    MAINTENANCE = auto()
    CLOCK_CHANGE = auto()


_HEADLINES = {
    ProblemKind.OUT_OF_TOUCH: "is out of touch",
    ProblemKind.LATE: "is late",
    ProblemKind.LONG: "is running too long",
    ProblemKind.MISSED: "missed a run",
}


@dataclass(frozen=True)
class Problem:
    kind: ProblemKind
    title: str
    cause: str
    at: datetime | None  # When it happened, began or will happen.
    action: str
    path: str  # The page for that action, relative to the dashboard's address.


def failing_triggers(triggers: QuerySet[Trigger], most: int) -> list[Problem]:
    failures = _failures(trigger=OuterRef("pk"))
    latest_first = triggers.order_by(Subquery(failures.values("scheduled_for")[:1]).desc(nulls_last=True), "pk")
    found = _with_first_run(latest_first, failures, most)
    return [_failure(str(trigger), run, page_paths.trigger(trigger.pk)) for trigger, run in found]


def failing_jobs(jobs: QuerySet[Job], most: int) -> list[Problem]:
    found = _with_first_run(jobs.order_by("pk"), _failures(job=OuterRef("pk")), most)
    return [_failure(job.name, run, page_paths.job(job.name)) for job, run in found]


def flagged_triggers(triggers: QuerySet[Trigger], most: int) -> list[Problem]:
    return [_about_trigger(ProblemKind.FLAGGED, trigger, "is flagged", trigger.problem) for trigger in triggers[:most]]


def stalled_runs(by_kind: dict[ProblemKind, list[Stall]], waits: Waits) -> list[Problem]:
    runs = _load_runs([stall.run_id for stalls in by_kind.values() for stall in stalls])
    reasons = waits.reasons(list(runs.values()))
    problems = []
    for kind, stalls in by_kind.items():
        for stall in stalls:
            if run := runs.get(stall.run_id):
                cause = f"{stall.describe(run, waits.now)} {reasons[run.pk]}".strip()
                problems.append(_about_run(kind, run, cause, stall.since))
    return problems


def missed_deadlines(misses: list[Miss], waits: Waits) -> list[Problem]:
    kind, problems = ProblemKind.DEADLINE, []
    for miss, cause in zip(misses, explain(misses, waits), strict=True):
        action = "Open the run" if miss.origin.record else "Open the trigger"
        problems.append(Problem(kind, f"{miss.trigger} missed its deadline", cause, miss.deadline, action, miss.path))
    return problems


def deadlines_at_risk(risks: list[Risk], waits: Waits, now: datetime) -> list[Problem]:
    kind, problems = ProblemKind.DEADLINE_AT_RISK, []
    for risk, (cause, path) in zip(risks, explain_risks(risks, waits, now), strict=True):
        title = f"{risk.miss.trigger} is unlikely to meet its deadline"
        action = "Open the run" if path.startswith(page_paths.RUNS) else "Open the trigger"
        problems.append(Problem(kind, title, cause, risk.miss.deadline, action, path))
    return problems


def approvals(attempt_ids: list[int], waits: Waits) -> list[Problem]:
    kind, problems = ProblemKind.APPROVAL, []
    for attempt in (
        Attempt.objects.filter(pk__in=attempt_ids).select_related("revision", "run__job", "run__trigger").order_by("id")
    ):
        title, path = f"{attempt.run.owner_name} needs approval", page_paths.run(attempt.run_id)
        problems.append(Problem(kind, title, waits.of_step(attempt), attempt.queued_at, "Answer", path))
    return problems


def missed_runs(run_ids: list[int]) -> list[Problem]:
    return [_about_run(ProblemKind.MISSED, run, run.reason, run.finished_at) for run in _load_runs(run_ids).values()]


def unfired_trigger(trigger: Trigger, *, is_ticking: bool) -> Problem:
    if is_ticking and trigger.missed == "all":
        cause = "It is catching up on earlier due times, one at a time."
        return _about_trigger(ProblemKind.LATE, trigger, "is late", cause, trigger.next_fire_at)
    cause = "The scheduler has not reached it yet." if is_ticking else "No scheduler is running."
    return Problem(ProblemKind.LATE, f"{trigger} is late", cause, trigger.next_fire_at, "See status", page_paths.STATUS)


def skipping_triggers(triggers: QuerySet[Trigger], most: int) -> list[Problem]:
    skips = Run.objects.filter(trigger=OuterRef("pk"), kind=RunKind.SKIP).order_by("-scheduled_for")
    return [_skipping(trigger, skip) for trigger, skip in _with_first_run(triggers, skips, most)]


def trends(found: QuerySet[Trend], most: int) -> list[Problem]:
    problems = []
    for trend in found.select_related("job").order_by("kind", "job__name")[:most]:
        title, path = f"{trend.job} {trend.headline}", f"{page_paths.job(trend.job.name)}#trends"
        problems.append(Problem(ProblemKind(trend.kind), title, trend.cause, None, "See the charts", path))
    return problems


def undeployable_files() -> list[Problem]:
    kind, problems = ProblemKind.BROKEN_FILE, []
    for path, reasons in broken_files().items():
        cause = f"{reasons[0].rstrip('.')}. Its last good version keeps running; save a fix to deploy it."
        problems.append(Problem(kind, f"{path} does not deploy", cause, None, "See its jobs", page_paths.JOBS))
    return problems


def silent_workers(now: datetime, team_ids: TeamIds) -> list[Problem]:
    kind, path = ProblemKind.SILENT_WORKER, page_paths.WORKERS
    return [
        Problem(kind, f"Worker {status.name} is silent", status.problem, status.seen_at, "See the workers", path)
        for status in statuses_of_absent(now, team_ids)
        if status.problem
    ]


def watched_files(now: datetime, team_ids: TeamIds) -> list[Problem]:
    problems = []
    for status in watch_statuses(now, trigger__active=True):
        if team_ids is not None and status.trigger.job.team_id not in team_ids:
            continue
        if status.problem:
            problems.append(
                _about_trigger(ProblemKind.UNWATCHED, status.trigger, "cannot see its files", status.problem)
            )
        if status.existing:
            headline, cause = f"found {counted(status.existing, 'file')} already there", "Choose to run or ignore them."
            problems.append(_about_trigger(ProblemKind.EXISTING_FILES, status.trigger, headline, cause))
    return problems


def suspensions(team_ids: TeamIds) -> list[Problem]:
    pauses = Pause.objects.filter(cause=PauseCause.SUSPENDED, end=None).prefetch_related("job", "trigger__job")
    pauses = pauses.filter(of_teams(team_ids, "job__team") | of_teams(team_ids, "trigger__job__team"))
    kind, problems = ProblemKind.SUSPENDED, []
    for pause in pauses.order_by("job__name", "trigger_id"):
        if pause.job:
            path = page_paths.job(pause.job.name)
            problems.append(Problem(kind, f"{pause.job} is suspended", pause.reason, pause.start, "Open the job", path))
        elif pause.trigger:
            problems.append(_about_trigger(kind, pause.trigger, "is suspended", pause.reason, pause.start))
    return problems


def maintenance_pauses(now: datetime) -> list[Problem]:
    kind, problems = ProblemKind.MAINTENANCE, []
    for pause in pauses_of_cause(PauseCause.MAINTENANCE, now).filter(trigger=None, start__lte=now):
        title = f"Triggers labelled {pause.label} are paused" if pause.label else "Every trigger is paused"
        problems.append(Problem(kind, title, pause.reason, pause.start, "Manage the pause", page_paths.MAINTENANCE))
    return problems


def clock_set_back(now: datetime) -> list[Problem]:
    held = Pause.objects.filter(cause=PauseCause.ALREADY_RAN, end__gt=now, end__lte=now + SMALL_SETBACK)
    count, until = held.aggregate(Count("trigger", distinct=True), Max("end")).values()
    if not count:
        return []
    left = counted(ceil((until - now).total_seconds() / 60), "minute")
    cause = f"For the next {left}, {counted(count, 'trigger')} will pass over due times that have already run."
    return [
        Problem(ProblemKind.CLOCK_SET_BACK, "The clock was set back", cause, None, "See triggers", page_paths.TRIGGERS)
    ]


def clock_changes(now: datetime) -> list[Problem]:
    kind, title = ProblemKind.CLOCK_CHANGE, "A clock change is near"
    return [
        Problem(kind, title, change.summary, change.at, "See the effects", page_paths.CLOCK_CHANGES)
        for change in coming_changes(now, _CLOCK_CHANGE_NOTICE_DAYS, paused_too=False)
        if change.affected
    ]


def _failures(**owner: OuterRef) -> QuerySet[Run]:
    """Return the runs that failed and have not succeeded since, latest due time first. Some are being retried."""
    is_failure = Q(state__in=FAILURES) | Q(reason__startswith=REACHED_RUN_TIMEOUT)
    has_failed_before = Exists(Attempt.objects.filter(is_failure, run=OuterRef("pk")))
    retried = Q(has_failed_before, ~Q(state=RunState.SUCCEEDED), requeued_at__isnull=False)
    return Run.objects.filter(Q(state=RunState.FAILED) | retried, **owner).order_by("-scheduled_for")


def _with_first_run(owners: QuerySet[Any], runs: QuerySet[Run], most: int) -> list[tuple[Any, Run | None]]:
    """Pair each job or trigger with the first of `runs`, which refers to it by `OuterRef`."""
    found = list(owners.annotate(run_id=Subquery(runs.values("pk")[:1]))[:most])
    by_id = Run.objects.in_bulk([owner.run_id for owner in found])
    return [(owner, by_id.get(owner.run_id)) for owner in found]


def _load_runs(run_ids: list[int]) -> dict[int, Run]:
    return Run.objects.select_related("job", "trigger").in_bulk(run_ids)


def _failure(name: str, run: Run | None, owner_path: str) -> Problem:
    kind, title = ProblemKind.FAILING, f"{name} is failing"
    if run is None:
        return Problem(kind, title, "The failed run is no longer kept.", None, "Open", owner_path)
    cause = run.reason
    if run.finished_at is None:
        cause = "The failed run is being retried."
    elif run.state != RunState.FAILED:
        cause = f"The failed run was retried, but that was {run.state}. {run.reason}"
    return Problem(kind, title, cause, run.finished_at or run.requeued_at, "Open the run", page_paths.run(run.pk))


def _skipping(trigger: Trigger, skip: Run | None) -> Problem:
    kind, count = ProblemKind.SKIPPING, trigger.skips_in_a_row
    if trigger.overlap == "replace":
        cause = "Each was still unfinished at the next fire."
        return _about_trigger(kind, trigger, f"replaced {count:,} runs in a row", cause)
    headline = f"skipped {count:,} fires in a row"
    if skip is None:
        return _about_trigger(kind, trigger, headline, "Its last run was still unfinished.")
    if skip.other_run_id is None:
        return _about_trigger(kind, trigger, headline, skip.reason, skip.interval_end)
    path = page_paths.run(skip.other_run_id)
    return Problem(kind, f"{trigger} {headline}", skip.reason, skip.interval_end, "Open that run", path)


def _about_run(kind: ProblemKind, run: Run, cause: str, at: datetime | None) -> Problem:
    return Problem(kind, f"{run.owner_name} {_HEADLINES[kind]}", cause, at, "Open the run", page_paths.run(run.pk))


def _about_trigger(
    kind: ProblemKind, trigger: Trigger, headline: str, cause: str, at: datetime | None = None
) -> Problem:
    return Problem(kind, f"{trigger} {headline}", cause, at, "Open the trigger", page_paths.trigger(trigger.pk))
