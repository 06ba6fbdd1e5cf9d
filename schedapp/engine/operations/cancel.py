"""Cancels runs, times them out, or gives up on them. A running attempt is ended by its worker, which sees its row."""

from datetime import datetime

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.execution.enqueue import change_states
from schedapp.engine.execution.fan_out import carry_on
from schedapp.engine.execution.faults import act_on_runs
from schedapp.engine.execution.next_steps import FinishedRun
from schedapp.engine.execution.preconditions import Transition, finished_as
from schedapp.engine.execution.propagate import propagate
from schedapp.engine.execution.recover import lose_attempts
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import wake
from schedapp.models import Attempt, Run
from schedapp.models.enums import AttemptState, ProcessRole, RunState, SkipCause, WaitsFor
from schedapp.models.fields import SECOND, from_micros, to_micros
from schedapp.models.queries.attempts import load_matching
from schedapp.models.queries.runs import load_runs
from schedapp.models.rows import AttemptRow
from schedapp.models.work import REACHED_RUN_TIMEOUT
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.durations import format_duration

_BATCH = 100
_LEAST_FOR_CLEAN_UP = 60  # Seconds.


def cancel_run(run: Run, actor: Actor, now: datetime) -> None:
    actor.require_over(Role.OPERATOR, run)
    with write_transaction():
        run.refresh_from_db()
        if run.finished_at:
            raise InvalidInput(f"Run {run.pk} has already ended: it is {run.state}.")
        stop_runs([run.pk], f"Cancelled by {actor.name}.", to_micros(now))
        audit.record(actor, now, "run.cancelled", run)
    run.refresh_from_db()


def give_up_run(run: Run, actor: Actor, now: datetime) -> None:
    """End the run's attempts that are out of touch as lost, which frees their slots and lets retries start."""
    actor.require_over(Role.OPERATOR, run)
    with write_transaction():
        attempts = load_matching(run.attempts.out_of_touch(now))
        if not attempts:
            raise InvalidInput(f"No step of run {run.pk} is out of touch, so there is nothing to give up.")
        lose_attempts(attempts, f"Given up by {actor.name} while its worker was out of touch.", now)
        audit.record(actor, now, "run.given_up", run, after={"steps": [attempt.step_name for attempt in attempts]})
    run.refresh_from_db()


def time_out_runs(now: datetime) -> None:
    """Stop one batch of runs that have reached their `run_timeout`. They fail once their steps have ended."""
    act_on_runs(Run.objects.filter(times_out_at__lte=now)[:_BATCH], _time_out, now)


def _time_out(run_ids: list[int], now: int) -> None:
    for run in Run.objects.filter(pk__any=run_ids).select_related("revision").defer("revision__steps"):
        limit = run.revision.run_timeout
        # The `always` steps that a first stop spares get as long again, and then a second stop ends them too.
        again = from_micros(now + round(max(limit, _LEAST_FOR_CLEAN_UP) * SECOND)) if limit else None
        if Run.objects.filter(pk=run.pk, finished_at=None).update(times_out_at=again) and limit:
            reason, cause = f"{REACHED_RUN_TIMEOUT} of {format_duration(limit)}.", str(SkipCause.TIMED_OUT)
            stop_runs([run.pk], run.reason if run.cancelling else reason, now, run.cause if run.cancelling else cause)
    Run.objects.filter(pk__any=run_ids, finished_at__isnull=False).update(times_out_at=None)


def stop_runs(run_ids: list[int], reason: str, now: int, cause: str = "") -> None:
    if not run_ids:
        return
    runs = Run.objects.filter(pk__any=run_ids)
    held = load_runs(list(runs.exclude(held="").values_list("id", flat=True)))
    attempts = load_matching(Attempt.objects.filter(run__id__any=run_ids, finished_at=None))
    if early := [run.id for run in held if run.scheduled_for > now]:
        # History is in order of due time, where a delayed run would otherwise stay ahead of all that really ran.
        moment = from_micros(now)
        delayed = Run.objects.filter(pk__any=early, on_schedule=None)
        delayed.update(scheduled_for=moment, interval_start=moment, interval_end=moment)
    unfinished = runs.filter(state__in=[RunState.QUEUED, RunState.RUNNING])
    unfinished.update(cancelling=True, held="", reason=reason, cause=cause, expires_at=None)
    spared = {(attempt.run.id, attempt.step_name) for attempt in attempts if not attempt.item and _is_spared(attempt)}
    stopping, transitions, fan_outs = [], [], []
    for attempt in attempts:
        if (attempt.run.id, attempt.step_name) in spared:
            if attempt.waits_for == WaitsFor.MAINTENANCE:  # A pause does not hold a cancelled run's clean-up.
                queued = Transition(AttemptState.QUEUED, not_before=now, closes_at=attempt.closes_at)
                transitions.append((attempt, queued))
            continue
        attempt.run.cancelling = True
        if attempt.state == AttemptState.RUNNING:
            stopping.append(attempt.id)
        elif attempt.waits_for == WaitsFor.ITEMS:  # It ends with the last of its items that are under way.
            stopping.append(attempt.id)
            attempt.stop = AttemptState.CANCELLED
            fan_outs.append(attempt)
        elif attempt.handle:  # A connector's work lives in another system, and it takes a worker to delete it there.
            stopping.append(attempt.id)
            transitions.append((attempt, Transition(AttemptState.QUEUED, not_before=now)))
        else:
            transitions.append((attempt, finished_as(AttemptState.CANCELLED, reason, now)))
    if stopping:
        Attempt.objects.filter(pk__any=stopping).update(stop=AttemptState.CANCELLED)
        wake(ProcessRole.WORKER)
    ended = change_states(transitions) + [step for attempt in fan_outs for step in carry_on(attempt, now)]
    propagate(ended, now, [FinishedRun(run, RunState.CANCELLED, reason) for run in held])


def _is_spared(attempt: AttemptRow) -> bool:
    """An `always` step that has not started outlives the first cancel of a run that had started."""
    is_first_cancel = attempt.run.started_at is not None and not attempt.run.cancelling
    is_untried = attempt.started_at is None and not attempt.retries_used
    return is_first_cancel and is_untried and attempt.step.when == "always" and bool(attempt.step.needs)
