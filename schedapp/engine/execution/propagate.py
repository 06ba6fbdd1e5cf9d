"""Carries out everything that follows from the end of a step, until nothing more does."""

from collections.abc import Iterable

from schedapp.engine.execution.admission import admit_held_runs, has_active_slot
from schedapp.engine.execution.create import NewRun, insert_runs
from schedapp.engine.execution.enqueue import FinishedStep, change_states
from schedapp.engine.execution.fan_out import count_items
from schedapp.engine.execution.next_steps import FinishedRun, enqueue_next_steps
from schedapp.engine.execution.preconditions import check_preconditions
from schedapp.engine.scheduling.after import start_followers
from schedapp.engine.wakeups import wake
from schedapp.models import Attempt, Run, Trigger, sql
from schedapp.models.dependencies import awaited_key
from schedapp.models.enums import AttemptState, ProcessRole, RunKind, RunState, WaitsFor
from schedapp.models.fields import from_micros
from schedapp.models.queries.attempts import attempt_briefs, load_awaiting, load_waiting_for_past
from schedapp.models.queries.failing import (
    contradicted_flags,
    flag_jobs_of_calls,
    update_failing_jobs,
    update_failing_triggers,
)
from schedapp.models.queries.runs import find_dependents, load_runs
from schedapp.models.rows import RunRow
from schedapp.models.work import measure_work


def propagate(steps: list[FinishedStep], now: int, runs: Iterable[FinishedRun] = ()) -> None:
    """Start what follows these steps, end `runs` and any with no step left, and release what waited for either."""
    finished = list(runs)
    while (steps := count_items(steps, now)) or finished:
        next_steps, completed = enqueue_next_steps(steps, now)
        finished += completed
        _store_ends(finished, now)
        steps, finished = next_steps + _update_dependents(steps, finished, now), []


def create_runs(runs: list[NewRun], now: int) -> None:
    """Insert the runs, and carry on from any of their first steps that end at once."""
    propagate(insert_runs(runs, now), now)


def drop_unstarted(run_ids: list[int], state: str, cause: str, reason: str, now: int) -> None:
    """End runs that have never started, and now never will."""
    if run_ids:
        Attempt.objects.filter(run__id__any=run_ids).end(AttemptState.SKIPPED, reason, from_micros(now))
        Run.objects.filter(pk__any=run_ids).update(cause=cause, held="")
        propagate([], now, [FinishedRun(run, state, reason) for run in load_runs(run_ids)])


def _store_ends(finished: list[FinishedRun], now: int) -> None:
    attempts = attempt_briefs([end.run.id for end in finished if end.work is None])
    rows: list[sql.Row] = []
    for run, state, reason, work in finished:
        worked, marked_at = work or measure_work(attempts[run.id], now)
        rows.append(
            {
                "id": run.id,
                "state": state,
                "reason": reason,
                "finished_at": now,
                "expires_at": None,
                "times_out_at": None,
                "worked": worked,
                "marked_at": marked_at,
            }
        )
    sql.update_rows("schedapp_run", rows)


def _update_dependents(steps: list[FinishedStep], finished: list[FinishedRun], now: int) -> list[FinishedStep]:
    """Update the flags, triggers and other runs that depend on these. Return the steps that this ended."""
    dependents, ended = find_dependents(), []
    results = [
        (run, state == RunState.FAILED)
        for run, state, _, _ in finished
        if state == RunState.FAILED or (dependents.failing_flags and state == RunState.SUCCEEDED)
    ]
    if results:
        update_failing_triggers(
            contradicted_flags("trigger", {(run.trigger_id, has_failed) for run, has_failed in results})
        )
        calls = {(run.job_id, has_failed) for run, has_failed in results if run.kind == RunKind.TASK}
        flag_jobs_of_calls(calls)
        others = {(run.job_id, has_failed) for run, has_failed in results if run.kind != RunKind.TASK}
        update_failing_jobs(contradicted_flags("job", others))
    progressed = [step.run for step in steps] + [end.run for end in finished]
    if dependents.awaiting_attempts:
        ended += _release_awaiting(progressed, now)
    if dependents.held_runs:
        ended += admit_held_runs([run.job_id for run in progressed], now)
    if finished and dependents.followers:
        ended += start_followers([end.run for end in finished], now)
    if finished and dependents.catching_up_triggers:
        trigger_ids = [end.run.trigger_id for end in finished if end.run.trigger_id]
        Trigger.objects.filter(pk__any=trigger_ids, catching_up=True).update(catching_up=False)
    if any(dependents.catching_up_triggers or end.run.backfill_id for end in finished):
        wake(ProcessRole.SCHEDULER)
    return ended


def _release_awaiting(runs: list[RunRow], now: int) -> list[FinishedStep]:
    """Check again the attempts that wait for these runs, or for the slots under `max_active_runs` that they took."""
    found = load_awaiting(list({awaited_key(run.job_id, run.scheduled_for) for run in runs}))
    found += load_waiting_for_past([run.job_id for run in runs])
    waiting, ended = {attempt.id: attempt for attempt in found}, []
    for attempt in sorted(waiting.values(), key=lambda attempt: attempt.run.scheduled_for):
        is_past_met = attempt.waits_for != WaitsFor.PAST
        transition = check_preconditions(
            attempt.run, attempt.step, now, now, ignore_past=is_past_met, ignore_cache=attempt.number > 1
        )
        if transition.waits_for != attempt.waits_for and (is_past_met or has_active_slot(attempt.run)):
            ended += change_states([(attempt, transition)])
    return ended
