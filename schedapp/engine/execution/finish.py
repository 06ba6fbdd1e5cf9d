"""Accepts results from the holders of claims, and decides on retries and further checks."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from schedapp.engine.execution.claim import check_claims
from schedapp.engine.execution.enqueue import RECHECK_RANK, FinishedStep, NewAttempt, change_states, enqueue
from schedapp.engine.execution.late_results import take_late_result
from schedapp.engine.execution.outputs import seal, seal_handle
from schedapp.engine.execution.preconditions import Transition, check_timing
from schedapp.engine.execution.propagate import propagate
from schedapp.engine.isolation import fail_run, isolate
from schedapp.models import sql
from schedapp.models.attempt import FAILURES, NEVER
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.rows import AttemptRow, load_attempts
from schedapp.runner.task import Outcome
from schedapp.spec.actions import ConnectorSpec
from schedapp.spec.conditions import SensorSpec
from schedapp.timetable.durations import format_duration

_COLUMNS = ("state", "reason", "exit_code", "output", "finished_at", "current", "token", "awaits")


class Result(NamedTuple):
    attempt: AttemptRow  # As it was claimed, token and all.
    outcome: Outcome
    age: float = 0  # Seconds since it ended, which matter after a database outage.


def finish(results: list[Result], now: datetime) -> list[int]:
    """Returns the attempts whose results were accepted. Call inside `write_transaction`."""
    if not results:
        return []
    claims = check_claims([result.attempt.id for result in results])
    accepted = [result for result in results if claims.get(result.attempt.id, (0,))[0] == result.attempt.token]
    # While its only step runs, nothing can change a run but a cancel, or a new name for its pool.
    stale = [a.id for a, *_ in accepted if claims[a.id][1] or len(a.run.plan.steps) > 1 or a.step.pool]
    for late in [result for result in results if result.attempt.id not in claims]:
        if take_late_result(late.attempt, late.outcome):
            accepted.append(late)
            stale.append(late.attempt.id)
    if stale:
        fresh = {attempt.id: attempt for attempt in load_attempts("a.id IN ?", stale)}
        accepted = [result._replace(attempt=fresh.get(result.attempt.id, result.attempt)) for result in accepted]
    record_results(accepted, to_micros(now))
    return [result.attempt.id for result in accepted]


def finish_in_isolation(results: list[Result], now: datetime) -> None:
    """As `finish`, but a result that cannot be dealt with fails only its own run."""
    isolate(
        results,
        lambda batch: finish(batch, now),
        lambda result, fault: fail_run(result.attempt.run.id, fault, to_micros(now)),
    )


def record_results(results: list[Result], now: int) -> None:
    rows, ended, retries, again, handles, links, sealed = [], [], [], [], [], [], []
    interrupted = _interrupted([result.attempt.id for result in results if result.outcome.state == "lost"])
    for result in results:
        attempt, step, outcome = result.attempt, result.attempt.step, result.outcome
        if outcome.handle:
            handles.append((seal_handle(outcome.handle), outcome.links, attempt.id))
        elif outcome.links:  # The handle is left alone: the key may have been rotated since it was claimed.
            links.append((outcome.links, attempt.id))
        if outcome.unmasked:
            sealed.append((seal(outcome.unmasked), attempt.id))
        if step.connector:
            outcome = _judge_poll(attempt, step.connector, outcome, now)
        elif step.sensor:
            outcome = _judge_check(attempt, step.sensor, outcome, now)
        if attempt.stop and outcome.state not in ("succeeded", "waiting"):
            outcome = replace(outcome, state=attempt.stop, reason=_stop_reason(attempt))
        if outcome.may_have_finished and outcome.state != "waiting":
            outcome = _stopped_but_clean(outcome)
        if outcome.state == "waiting":
            again.append((attempt, outcome))
            continue
        may_retry = (attempt.id in interrupted or attempt.retries_used < step.retries) and not outcome.may_have_finished
        retry = may_retry and outcome.state in FAILURES and not attempt.run.cancelling
        if retry:
            delay = 0 if attempt.id in interrupted else round(step.delay_before_retry(attempt.retries_used) * SECOND)
            used = attempt.retries_used + (attempt.id not in interrupted)
            retries.append(NewAttempt(attempt.run, step, now + delay, attempt.number + 1, None, attempt, used))
        else:
            ended.append(FinishedStep(attempt.run, attempt.step_name, outcome.state, outcome.reason))
        at = max(now - round(result.age * SECOND), attempt.started_at or 0)
        how = (outcome.state, outcome.reason, outcome.exit_code, outcome.output)
        rows.append((*how, at, not retry, None, None, attempt.id))
    sql.update("schedapp_attempt", _COLUMNS, rows)
    sql.update("schedapp_attempt", ("handle", "links"), handles)
    sql.update("schedapp_attempt", ("links",), links)
    sql.update("schedapp_attempt", ("sealed_output",), sealed)
    propagate(ended + enqueue(retries, now) + _schedule_next_checks(again, now), now)


def _interrupted(lost: list[int]) -> set[int]:
    """Those that were lost with an interruptible worker. They go again without using a retry."""
    statement = """SELECT a.id FROM schedapp_attempt a JOIN schedapp_process p ON p.name = a.worker
        WHERE a.id IN ? AND p.interruptible"""
    return {key for (key,) in sql.query(statement, lost)} if lost else set()


def _stopped_but_clean(outcome: Outcome) -> Outcome:
    """It may have finished its work, or may only have handled TERM. So it is neither a success nor repeated."""
    reason = f"{outcome.reason} It was told to stop and then ended without an error, so it may have finished its work."
    advice = "" if outcome.state == "cancelled" else " It is not tried again: mark it succeeded, or clear it."
    return replace(outcome, state="failed" if outcome.state == "lost" else outcome.state, reason=reason + advice)


def _judge_poll(attempt: AttemptRow, connector: ConnectorSpec, outcome: Outcome, now: int) -> Outcome:
    """A connector's work lives elsewhere, so polling carries on whatever happens to a poll's own process."""
    could_not_ask = outcome.state == "timed_out" or outcome.exit_code is not None or outcome.never_started
    if attempt.handle and (outcome.state == "lost" or (could_not_ask and not attempt.stop)):
        outcome = Outcome("waiting", outcome.reason, again_in=connector.poll_every)
    if outcome.state != "waiting":
        return outcome
    left = (_poll_deadline(attempt) - now) / SECOND
    if left <= 0:
        attempt.stop = attempt.stop or "timed_out"
    return replace(outcome, again_in=min(outcome.again_in, left))


def _poll_deadline(attempt: AttemptRow) -> int:
    step = attempt.step
    timeout_at = (attempt.started_at or 0) + round(step.timeout * SECOND) if step.timeout else NEVER
    if step.window and step.window.on_close == "stop":
        window = step.window.window(attempt.run.settings.get("timezone", "UTC"))
        return min(timeout_at, window.next_span((attempt.started_at or 0) // SECOND)[1] * SECOND)
    return timeout_at


def _judge_check(attempt: AttemptRow, sensor: SensorSpec, outcome: Outcome, now: int) -> Outcome:
    """A sensor's check that did not succeed means "not yet"."""
    if outcome.state not in FAILURES or outcome.never_started or attempt.stop:
        return outcome
    left = sensor.timeout - (now - (attempt.started_at or now)) / SECOND if sensor.timeout else sensor.every
    if left > 0:
        return replace(outcome, state="waiting", again_in=min(sensor.every, left))
    reason = f"The sensor was not ready within {format_duration(sensor.timeout or 0)}. Last check: {outcome.reason}"
    return replace(outcome, state="skipped" if sensor.on_timeout == "skip" else "timed_out", reason=reason)


def _stop_reason(attempt: AttemptRow) -> str:
    step = attempt.step
    if attempt.stop != "timed_out":
        return "The run was cancelled."
    if step.timeout and _poll_deadline(attempt) == (attempt.started_at or 0) + round(step.timeout * SECOND):
        return f"It ran past its time-out of {format_duration(step.timeout)}."
    return "Its window closed."


def _schedule_next_checks(checks: list[tuple[AttemptRow, Outcome]], now: int) -> list[FinishedStep]:
    """The same row goes back to waiting, so a check holds no slot and adds no row."""
    rows, moves = [], []
    for attempt, outcome in checks:
        step, earliest = attempt.step, now + (0 if attempt.stop else round(max(outcome.again_in, 0) * SECOND))
        if step.sensor:
            standing = check_timing(attempt.run, step, earliest, "sensor", now)
        else:
            standing = Transition("waiting", earliest, waits_for="connector")
        moves.append((attempt, standing if standing.reason else standing._replace(reason=outcome.reason)))
        rows.append(("waiting", None, attempt.checks + 1, attempt.rank | RECHECK_RANK, attempt.stop, attempt.id))
    sql.update("schedapp_attempt", ("state", "token", "checks", "rank", "stop"), rows)
    return change_states(moves)
