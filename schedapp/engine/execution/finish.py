"""Accepts results from the holders of claims, and decides on retries."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from schedapp.engine.execution.checks import judge_check, schedule_next_checks, stop_reason
from schedapp.engine.execution.enqueue import FinishedStep, NewAttempt, enqueue
from schedapp.engine.execution.faults import fail_run
from schedapp.engine.execution.outputs import FORGOTTEN
from schedapp.engine.execution.propagate import propagate
from schedapp.engine.isolation import isolate
from schedapp.engine.secrets.store import encryptor
from schedapp.models import Attempt, Process, sql
from schedapp.models.attempt import FAILURES
from schedapp.models.enums import AttemptState
from schedapp.models.fields import SECOND, to_json, to_micros
from schedapp.models.queries.attempts import load_attempts
from schedapp.models.queries.celery_reports import delete_handed_over
from schedapp.models.queries.queue import live_claims
from schedapp.models.rows import AttemptRow, Item
from schedapp.models.work import Work
from schedapp.runner.task import Outcome, OutcomeState


class Result(NamedTuple):
    attempt: AttemptRow  # As it was claimed, with its token.
    outcome: Outcome
    age: float = 0  # Seconds since it ended, which matter after a database outage.


def finish(results: list[Result], now: datetime) -> list[int]:
    """Record the results whose claims still hold, and return their attempts' ids. Call inside `write_transaction`."""
    if not results:
        return []
    stop_by_claim = live_claims([result.attempt.id for result in results])
    running = {attempt_id for attempt_id, _ in stop_by_claim}
    accepted, may_have_changed = [], []
    for result in results:
        attempt = result.attempt
        if (stop := stop_by_claim.get(attempt.claim)) is not None:
            accepted.append(result)
            # While its only step runs, nothing can change a run but a cancel, a new name for its pool, or a new
            # team for its job, which matters to a retry. An item's fan-out is read afresh in any case.
            has_other_steps = len(attempt.run.plan.steps) > 1 and not attempt.item
            if stop or has_other_steps or attempt.step.pool or result.outcome.state in FAILURES:
                may_have_changed.append(attempt.id)
        elif attempt.id not in running and _take_late_result(attempt, result.outcome):
            accepted.append(result)
            may_have_changed.append(attempt.id)
    if reloaded := {attempt.id: attempt for attempt in load_attempts(may_have_changed)}:
        accepted = [result._replace(attempt=reloaded.get(result.attempt.id, result.attempt)) for result in accepted]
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
    """End each attempt or schedule its next check, enqueue the retries, and propagate."""
    _store_attachments(results)
    interrupted = _interrupted(results)
    rows: list[sql.Row] = []
    ended, retries, checks = [], [], []
    for attempt, reported, age in results:
        outcome = _judge(attempt, reported, now)
        if outcome.state == OutcomeState.WAITING:
            checks.append((attempt, outcome))
            continue
        finished_at = max(now - round(age * SECOND), attempt.started_at or 0)
        if retry := _retry(attempt, outcome, attempt.id in interrupted, now):
            retries.append(retry)
        else:
            work = _work_of_only_attempt(attempt, outcome, finished_at)
            ended.append(
                FinishedStep(attempt.run, attempt.step_name, outcome.state, outcome.reason, work, attempt.item)
            )
        rows.append(
            {
                "id": attempt.id,
                "state": outcome.state,
                "reason": outcome.reason,
                "exit_code": outcome.exit_code,
                "peak_memory": outcome.peak_memory,
                "output": outcome.output,
                "finished_at": finished_at,
                "current": not retry,
                "token": None,
                "awaits": None,
            }
        )
    sql.update_rows("schedapp_attempt", rows)
    propagate(ended + enqueue(retries, now) + schedule_next_checks(checks, now), now)


def _work_of_only_attempt(attempt: AttemptRow, outcome: Outcome, finished_at: int) -> Work | None:
    """This spares the usual run a query for its duration."""
    if attempt.number > 1 or attempt.started_at is None or outcome.state == OutcomeState.LOST:
        return None
    return Work(finished_at - attempt.started_at)


def _take_late_result(attempt: AttemptRow, outcome: Outcome) -> bool:
    """Deal with a result that comes after its attempt was given up, and return whether it stands.

    It does if it finished the work and its retry can be withdrawn. Otherwise it is added to the lost attempt's reason.
    """
    if outcome.state in (OutcomeState.LOST, OutcomeState.WAITING) and not outcome.may_have_finished:
        return False
    given_up = Attempt.objects.filter(pk=attempt.id, state=AttemptState.LOST).first()
    if given_up is None or given_up.finished_at is None:
        return False
    if outcome.state == OutcomeState.SUCCEEDED or outcome.may_have_finished:
        retry = Attempt.objects.filter(
            run_id=given_up.run_id, item=given_up.item, step=given_up.step, number=given_up.number + 1
        )
        # A retry is queued in the transaction that ends its attempt. One that an operator asked for is queued later.
        if retry.filter(queued_at=given_up.finished_at, started_at=None, finished_at=None).delete()[0]:
            return True
    ending = "ended without an error" if outcome.may_have_finished else outcome.state.replace("_", " ")
    if (news := f"Its worker later reported that it {ending}.") not in given_up.reason:
        given_up.reason, given_up.exit_code = f"{given_up.reason} {news}", outcome.exit_code
        given_up.save(update_fields=["reason", "exit_code"])
    return False


def _store_attachments(results: list[Result]) -> None:
    """Store the handles, links and sealed outputs that only some results have."""
    if not any(outcome.handle or outcome.links or outcome.unmasked for _, outcome, _ in results):
        return
    encrypt = encryptor()  # Once, since it looks the key up in the database.
    handles: list[sql.Row] = []
    links: list[sql.Row] = []
    sealed: list[sql.Row] = []
    with_secrets = [attempt.id for attempt, outcome, _ in results if outcome.unmasked]
    forgotten = set(Attempt.objects.filter(pk__any=with_secrets, sealed_output=FORGOTTEN).values_list("pk", flat=True))
    for attempt, outcome, _ in results:
        if outcome.handle:
            handles.append({"id": attempt.id, "handle": to_json(encrypt(outcome.handle)), "links": outcome.links})
        elif outcome.links:  # The handle is left alone: the key may have been rotated since it was claimed.
            links.append({"id": attempt.id, "links": outcome.links})
        if outcome.unmasked and attempt.id not in forgotten:
            sealed.append({"id": attempt.id, "sealed_output": encrypt(to_json(outcome.unmasked))})
    for rows in (handles, links, sealed):
        sql.update_rows("schedapp_attempt", rows)
    # A poll that has read reports always changes its handle. After one that failed, they are handed over again.
    delete_handed_over([attempt.id for attempt, outcome, _ in results if attempt.handle and outcome.handle])


def _interrupted(results: list[Result]) -> set[int]:
    """Return the ids of the attempts that were lost with an interruptible worker."""
    lost = [result.attempt.id for result in results if result.outcome.state == OutcomeState.LOST]
    if not lost:
        return set()
    workers = Process.objects.filter(interruptible=True).values("name")
    return set(Attempt.objects.filter(pk__any=lost, worker__in=workers).values_list("id", flat=True))


def _judge(attempt: AttemptRow, outcome: Outcome, now: int) -> Outcome:
    """Turn the outcome of a process into the outcome of its attempt."""
    outcome = judge_check(attempt, outcome, now)
    if attempt.stop and outcome.state not in (OutcomeState.SUCCEEDED, OutcomeState.WAITING):
        outcome = replace(outcome, state=OutcomeState(attempt.stop), reason=stop_reason(attempt))
    if not outcome.may_have_finished or outcome.state == OutcomeState.WAITING:
        return outcome
    # It may have finished its work, or may only have handled TERM. So it is neither a success nor repeated.
    reason = f"{outcome.reason} It was told to stop and then ended without an error, so it may have finished its work."
    if outcome.state != OutcomeState.CANCELLED:
        reason += " It is not tried again: mark it succeeded, or clear it."
    state = OutcomeState.FAILED if outcome.state == OutcomeState.LOST else outcome.state
    return replace(outcome, state=state, reason=reason)


def _retry(attempt: AttemptRow, outcome: Outcome, was_interrupted: bool, now: int) -> NewAttempt | None:
    """Return the next attempt, if there is to be one. After an interruption it is immediate, and uses up no retry."""
    if outcome.state not in FAILURES or outcome.may_have_finished or attempt.run.cancelling:
        return None
    step, earliest, used = attempt.step, now, attempt.retries_used
    if not was_interrupted:
        if used >= step.retries:
            return None
        earliest += round(step.delay_before_retry(used) * SECOND)
        used += 1
    item = Item(attempt.item, attempt.item_value)
    return NewAttempt(attempt.run, step, earliest, attempt.number + 1, retry_of=attempt, retries_used=used, item=item)
