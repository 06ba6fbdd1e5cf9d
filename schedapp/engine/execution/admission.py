"""Admits held runs when `overlap` and `max_active_runs` allow.

A run that does nothing but wait on `depends_on_past` does not count against `max_active_runs` for runs of earlier due
times. Otherwise the run that it waits for could never start.
"""

from collections import defaultdict

from schedapp.engine.execution.enqueue import FinishedStep, enqueue
from schedapp.engine.execution.next_steps import ready_steps
from schedapp.models.enums import HeldBy, RunKind
from schedapp.models.queries import admission as queries
from schedapp.models.queries.admission import UnfinishedRun
from schedapp.models.queries.runs import load_runs
from schedapp.models.rows import RunRow


def admit_held_runs(job_ids: list[int], now: int) -> list[FinishedStep]:
    """Enqueue the first steps of every held run that may now start. Return the steps that ended at once."""
    ended = []
    while admitted := [run_id for runs in _unfinished_by_job(job_ids) for run_id in _admissible(runs)]:
        runs = load_runs(admitted)
        ended += admit(runs, now)
        job_ids = [run.job_id for run in runs if any(step.depends_on_past for step in run.plan.roots)]
    return ended


def admit(runs: list[RunRow], now: int) -> list[FinishedStep]:
    """Enqueue the first steps of these held runs. Return the steps that ended at once."""
    queries.mark_admitted([run.id for run in runs])
    return enqueue([step for run in runs for step in ready_steps(run, run.plan.steps, now)], now)


def has_active_slot(run: RunRow) -> bool:
    """Whether a run that waited on `depends_on_past` can go on without exceeding `max_active_runs`."""
    others = [other for other in queries.admitted_runs(run.job_id) if not other.waits_for_past]
    if not others or any(other.id == run.id for other in others):
        return True
    limit = others[0].max_active_runs
    return limit is None or len(others) < limit


def _unfinished_by_job(job_ids: list[int]) -> list[list[UnfinishedRun]]:
    """Return the runs of each job that holds any. Of a long backlog only the start is read, if that fills the slots."""
    by_job, read_in_full = defaultdict(list), []
    for job_id, last_run_id in queries.jobs_with_held_runs(job_ids).items():
        if last_run_id and _fills_every_slot(runs := queries.unfinished_runs_up_to(job_id, last_run_id)):
            by_job[job_id] = runs
        else:
            read_in_full.append(job_id)
    for run in queries.unfinished_runs(read_in_full):
        by_job[run.job_id].append(run)
    return list(by_job.values())


def _fills_every_slot(runs: list[UnfinishedRun]) -> bool:
    limit = runs[0].max_active_runs
    filled = sum(not run.held or (run.held == HeldBy.LIMIT and not run.in_backfill) for run in runs)
    return limit is not None and filled >= limit and not any(run.waits_for_past for run in runs)


def _admissible(runs: list[UnfinishedRun]) -> list[int]:
    """Return the ids of the held runs that may start, among one job's unfinished runs."""
    active = sum(not run.held for run in runs)
    waiting_for_past = [run.scheduled_for for run in runs if run.waits_for_past]
    admitted, triggers_with_earlier_run = [], set()
    for run in sorted(runs):
        if run.held and not (run.held == HeldBy.OVERLAP and run.trigger_id in triggers_with_earlier_run):
            counted = active - sum(due > run.scheduled_for for due in waiting_for_past)
            if run.max_active_runs is None or counted < run.max_active_runs:
                admitted.append(run.id)
                active += 1
        if run.kind in (RunKind.SCHEDULED, RunKind.EVENT) and not run.in_backfill:
            triggers_with_earlier_run.add(run.trigger_id)
    return admitted
