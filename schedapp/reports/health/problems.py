"""Counts what needs attention, and chooses which problems to show."""

from dataclasses import dataclass
from datetime import datetime
from itertools import chain, zip_longest
from typing import Any

from django.db.models import Case, Count, Exists, OuterRef, Q, QuerySet, Subquery, Value, When

from schedapp.models import Attempt, Job, Pause, PingAddress, Run, TokenWorker, Trend, Trigger
from schedapp.models.enums import Occasion, PauseCause, RunKind, RunState
from schedapp.models.scope import Scope, TeamIds, of_teams
from schedapp.models.trigger_status import resumable
from schedapp.reports.health import problem_descriptions as describe
from schedapp.reports.health.deadline_risks import deadline_risks
from schedapp.reports.health.deadlines import standing_misses
from schedapp.reports.health.external_problems import external_problems
from schedapp.reports.health.problem_descriptions import Problem, ProblemKind
from schedapp.reports.health.stalls.late import late_work
from schedapp.reports.health.stalls.long import overruns
from schedapp.reports.health.stalls.stall import breaches, rules_with_limits, runs_out_of_touch
from schedapp.reports.health.waiting import Waits
from schedapp.spec.alerts import SKIPS_IN_A_ROW
from schedapp.spec.events import FILES

_FLAGGED = ~Q(problem="")
_SKIPPING = Q(active=True, skips_in_a_row__gte=SKIPS_IN_A_ROW)


@dataclass(frozen=True)
class Counts:
    triggers: int
    failing: int
    failed_by_hand: int  # Jobs whose last run, a manual one, failed, and that have no failing trigger.
    failing_tasks: int  # Likewise, where that run was a call of a Django task.
    late: int
    long: int
    out_of_touch: int
    missed_deadlines: int
    deadlines_at_risk: int
    approvals: int
    paused: int
    running: int
    queued: int
    problems: int


@dataclass(frozen=True)
class Overview:
    counts: Counts
    problems: list[Problem]


def overview(now: datetime, most: int, team_ids: TeamIds = None) -> Overview:
    """Return the counts and up to `most` problems, worst kind first. Those of the installation concern every team."""
    of_jobs = of_teams(team_ids, "job__team")
    waits, rules = Waits(now), rules_with_limits()
    late, unfired = late_work(waits.fleet, rules)
    long = breaches(overruns(now, rules), Occasion.LONG, rules)
    triggers = Trigger.objects.live().filter(of_jobs).select_related("job").order_by("job__name", "name")
    has_failing_trigger = Exists(Trigger.objects.filter(job=OuterRef("pk"), failing=True))
    failed_by_hand = Job.objects.live().filter(of_teams(team_ids), ~has_failing_trigger, failing=True)
    # From `limited` on, each only says whether a feature is in use, so that an unused one costs no query of its own.
    tally = triggers.aggregate(
        total=Count("*"),
        failed=Count("pk", filter=Q(failing=True)),
        flagged=Count("pk", filter=_FLAGGED),
        skipping=Count("pk", filter=_SKIPPING),
        limited=Count("max_late"),
        deadlines=Count("deadline_watch"),
        pinged=Count("pk", filter=Q(Exists(PingAddress.objects.all()))),
        set_back=Count("pk", filter=Q(Exists(Pause.objects.filter(cause=PauseCause.ALREADY_RAN, end__gt=now)))),
        token_workers=Count("pk", filter=Q(Exists(TokenWorker.objects.all()))),
        watching=Count("pk", filter=Q(automation=FILES)),
    )
    out_of_touch = runs_out_of_touch(now)
    missed = _missed_runs() if tally["limited"] or tally["pinged"] else []
    unfinished, approvals = _unfinished(team_ids)
    misses, risks = (standing_misses(now), deadline_risks(now)) if tally["deadlines"] else ([], [])
    if team_ids is not None:
        jobs = set(Scope(team_ids=team_ids).job_ids())
        late = [stall for stall in late if stall.job_id in jobs]
        long = [stall for stall in long if stall.job_id in jobs]
        out_of_touch = [stall for stall in out_of_touch if stall.job_id in jobs]
        misses = [miss for miss in misses if miss.trigger.job_id in jobs]
        risks = [risk for risk in risks if risk.miss.trigger.job_id in jobs]
        unfired = list(triggers.filter(pk__any=unfired).values_list("pk", flat=True))
        missed = sorted(Run.objects.filter(of_jobs, pk__any=missed).values_list("pk", flat=True))
    trends = Trend.objects.filter(of_jobs, job__deleted_at=None)
    failed_jobs, trend_count = _count_both(failed_by_hand, trends)
    late_count = len(late) + len(unfired)
    last_failure = Run.objects.filter(job=OuterRef("pk"), state=RunState.FAILED).order_by("-finished_at")
    of_tasks = failed_by_hand.alias(kind=Subquery(last_failure.values("kind")[:1])).filter(kind=RunKind.TASK)
    failing_tasks = failed_jobs and of_tasks.count()

    # The kinds that are always few are described in full, and counted by that.
    problems = describe.undeployable_files() + describe.suspensions(team_ids)
    problems += describe.clock_set_back(now) if tally["set_back"] else []
    problems += describe.maintenance_pauses(now) + describe.clock_changes(now)
    # With no triggers every tally is 0, which says nothing of token workers.
    problems += describe.silent_workers(now, team_ids) if tally["token_workers"] or not tally["total"] else []
    problems += describe.watched_files(now, team_ids) if tally["watching"] else []
    problems += external_problems(team_ids) if tally["pinged"] else []
    total = len(problems) + len(long) + len(out_of_touch) + len(missed) + late_count + failed_jobs + trend_count
    total += tally["failed"] + tally["flagged"] + tally["skipping"] + len(misses) + len(risks) + len(approvals)
    problems += describe.deadlines_at_risk(risks[:most], waits, now) if risks else []
    problems += describe.missed_deadlines(misses[:most], waits) + describe.approvals(approvals[:most], waits)
    if tally["failed"]:
        problems += describe.failing_triggers(triggers.filter(failing=True), most)
    if failed_jobs:
        problems += describe.failing_jobs(failed_by_hand, most)
    if trend_count:
        problems += describe.trends(trends, most)
    if tally["flagged"]:
        problems += describe.flagged_triggers(triggers.filter(_FLAGGED), most)
    if tally["skipping"]:
        problems += describe.skipping_triggers(triggers.filter(_SKIPPING), most)
    stalled = {ProblemKind.OUT_OF_TOUCH: out_of_touch, ProblemKind.LATE: late, ProblemKind.LONG: long}
    problems += describe.stalled_runs({kind: found[:most] for kind, found in stalled.items()}, waits)
    problems += describe.missed_runs(missed[:most])
    for trigger in triggers.filter(pk__in=unfired[:most]) if unfired else ():
        problems.append(describe.unfired_trigger(trigger, is_ticking=waits.fleet.is_ticking))

    counts = Counts(
        triggers=tally["total"],
        failing=tally["failed"],
        failed_by_hand=failed_jobs - failing_tasks,
        failing_tasks=failing_tasks,
        late=late_count,
        long=len(long),
        out_of_touch=len(out_of_touch),
        missed_deadlines=len(misses),
        deadlines_at_risk=len(risks),
        approvals=len(approvals),
        paused=resumable(Trigger.objects.filter(of_jobs)).count(),
        running=unfinished.get(RunState.RUNNING, 0),
        queued=unfinished.get(RunState.QUEUED, 0),
        problems=total,
    )
    return Overview(counts, _some_of_each_kind(problems, most))


def _count_both(first: QuerySet[Any], second: QuerySet[Any]) -> tuple[int, int]:
    """Count two small sets in one query."""
    rows = first.values_list(Value(0)).union(second.values_list(Value(1)), all=True)
    of_second = sum(which for (which,) in rows)
    return len(rows) - of_second, of_second


def _unfinished(team_ids: TeamIds) -> tuple[dict[str, int], list[int]]:
    """Count the runs by state, and list the attempts that await approval. That takes a second query only if any do."""
    asking = Attempt.objects.awaiting_approval().filter(of_teams(team_ids, "run__job__team"))
    by_state = Run.objects.history().filter(of_teams(team_ids, "job__team"), finished_at=None).values_list("state")
    rows = list(by_state.annotate(total=Count("*"), asks=Count("pk", filter=Q(Exists(asking)))))
    approvals = sorted(asking.values_list("pk", flat=True)) if any(asks for _, _, asks in rows) else []
    return {state: total for state, total, _ in rows}, approvals


def _some_of_each_kind(problems: list[Problem], most: int) -> list[Problem]:
    """Take one of each kind before a second of any, so that many failures do not hide a forgotten pause."""
    kinds = list(ProblemKind)
    by_kind = [[problem for problem in problems if problem.kind == kind] for kind in kinds]
    interleaved = [problem for problem in chain.from_iterable(zip_longest(*by_kind)) if problem]
    return sorted(interleaved[:most], key=lambda problem: kinds.index(problem.kind))


def _missed_runs() -> list[int]:
    """Return the id of each trigger's last run that is no longer queued, if `max_late` or a grace ended it."""
    runs = Run.objects.filter(Q(on_schedule=True) | Q(kind=RunKind.EVENT), trigger=OuterRef("pk")).exclude(
        state=RunState.QUEUED
    )
    id_if_missed = Case(When(state=RunState.MISSED, kind__in=[RunKind.SCHEDULED, RunKind.EVENT], then="pk"))
    last = Subquery(runs.order_by("-scheduled_for").values(missed_id=id_if_missed)[:1])
    run_ids = Trigger.objects.filter(Q(max_late__isnull=False) | Q(job__external=True), active=True).values_list(
        last, flat=True
    )
    return sorted(filter(None, run_ids))
