"""Sensors and connectors, whose one attempt is run again and again, and holds no slot between its checks."""

from dataclasses import replace

from schedapp.engine.execution.enqueue import RECHECK_RANK, FinishedStep, change_states
from schedapp.engine.execution.preconditions import Transition, check_timing
from schedapp.models import Run, sql
from schedapp.models.attempt import FAILURES, NEVER
from schedapp.models.enums import AttemptState, SkipCause, WaitsFor
from schedapp.models.fields import SECOND
from schedapp.models.rows import AttemptRow, RunRow
from schedapp.runner.task import Outcome, OutcomeState
from schedapp.spec.actions import ConnectorSpec
from schedapp.spec.conditions import SensorSpec
from schedapp.timetable.durations import format_duration


def judge_check(attempt: AttemptRow, outcome: Outcome, now: int) -> Outcome:
    """Return what one check's outcome means for the attempt. Any other step's outcome is returned as it is."""
    step = attempt.step
    if step.connector:
        return _judge_connector(attempt, step.connector, outcome, now)
    if step.sensor:
        return _judge_sensor(attempt, step.sensor, outcome, now)
    return outcome


def schedule_next_checks(checks: list[tuple[AttemptRow, Outcome]], now: int) -> list[FinishedStep]:
    """Put the attempts back to wait. Return the steps that a closed window ended instead."""
    rows: list[sql.Row] = []
    transitions = []
    for attempt, outcome in checks:
        earliest = now if attempt.stop else now + round(max(outcome.again_in, 0) * SECOND)
        if attempt.step.sensor:
            transition = check_timing(attempt.run, attempt.step, earliest, now, WaitsFor.SENSOR)
        else:
            transition = Transition(AttemptState.WAITING, not_before=earliest, waits_for=WaitsFor.CONNECTOR)
        transitions.append((attempt, transition._replace(reason=transition.reason or outcome.reason)))
        rows.append(
            {
                "id": attempt.id,
                "state": AttemptState.WAITING,
                "token": None,
                "checks": attempt.checks + 1,
                "rank": attempt.rank | RECHECK_RANK,
                "stop": attempt.stop,
            }
        )
    sql.update_rows("schedapp_attempt", rows)
    return change_states(transitions)


def cancel_reason(run: RunRow) -> str:
    """Say why a step of a run that is being stopped ends."""
    timed_out = Run.objects.filter(pk=run.id, cause=SkipCause.TIMED_OUT).values_list("reason", flat=True)
    return (run.plan.run_timeout and timed_out.first()) or "The run was cancelled."


def stop_reason(attempt: AttemptRow) -> str:
    """Say why the attempt was asked to stop."""
    if attempt.stop != AttemptState.TIMED_OUT:
        return cancel_reason(attempt.run)
    if attempt.step.timeout and _deadline(attempt) == _timeout_at(attempt):
        return f"It ran past its time-out of {format_duration(attempt.step.timeout)}."
    return "Its window closed."


def _judge_sensor(attempt: AttemptRow, sensor: SensorSpec, outcome: Outcome, now: int) -> Outcome:
    """A check that did not succeed means "not yet"."""
    if outcome.state not in FAILURES or outcome.never_started or attempt.stop:
        return outcome
    left = sensor.timeout - (now - (attempt.started_at or now)) / SECOND if sensor.timeout else sensor.every
    if left > 0:
        return replace(outcome, state=OutcomeState.WAITING, again_in=min(sensor.every, left))
    state = OutcomeState.SKIPPED if sensor.on_timeout == "skip" else OutcomeState.TIMED_OUT
    reason = f"The sensor was not ready within {format_duration(sensor.timeout or 0)}. Last check: {outcome.reason}"
    return replace(outcome, state=state, reason=reason)


def _judge_connector(attempt: AttemptRow, connector: ConnectorSpec, outcome: Outcome, now: int) -> Outcome:
    """A connector's work lives elsewhere, so polling carries on whatever happens to a poll's own process."""
    could_not_ask = outcome.state == OutcomeState.TIMED_OUT or outcome.exit_code is not None or outcome.never_started
    if attempt.handle and (outcome.state == OutcomeState.LOST or (could_not_ask and not attempt.stop)):
        outcome = Outcome(OutcomeState.WAITING, outcome.reason, again_in=connector.poll_every)
    if outcome.state != OutcomeState.WAITING:
        return outcome
    left = (_deadline(attempt) - now) / SECOND
    if left <= 0:
        attempt.stop = attempt.stop or AttemptState.TIMED_OUT
    return replace(outcome, again_in=min(outcome.again_in, left))


def _timeout_at(attempt: AttemptRow) -> int:
    return (attempt.started_at or 0) + round(attempt.step.timeout * SECOND) if attempt.step.timeout else NEVER


def _deadline(attempt: AttemptRow) -> int:
    """Return when a connector's work must be stopped: at its time-out, or as its window closes."""
    window = attempt.step.window
    if window and window.on_close == "stop":
        _, closes_at = attempt.run.window_span(window, attempt.started_at or 0)
        return min(_timeout_at(attempt), closes_at)
    return _timeout_at(attempt)
