"""Cancels runs. A running attempt is ended by its worker, which learns of it from the database."""

from datetime import datetime

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.execution.enqueue import change_states
from schedapp.engine.execution.next_steps import FinishedRun
from schedapp.engine.execution.preconditions import Transition, finished_as
from schedapp.engine.execution.propagate import propagate
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import wake
from schedapp.models import Run, sql
from schedapp.models.fields import to_micros
from schedapp.models.rows import AttemptRow, load_attempts, load_runs
from schedapp.spec.problems import InvalidInput


def cancel_run(run: Run, actor: Actor, now: datetime) -> None:
    actor.require(Role.OPERATOR)
    with write_transaction():
        run.refresh_from_db()
        if run.finished_at:
            raise InvalidInput(f"Run {run.pk} has already ended: it is {run.state}.")
        stop_runs([run.pk], f"Cancelled by {actor.name}.", to_micros(now))
        audit.record(actor, now, "run.cancelled", run)
    run.refresh_from_db()


def stop_runs(run_ids: list[int], reason: str, now: int) -> None:
    if not run_ids:
        return
    held = load_runs("r.id IN ? AND r.held <> ''", run_ids)
    attempts = load_attempts("a.run_id IN ? AND a.finished_at IS NULL", run_ids)
    sql.query(
        """UPDATE schedapp_run SET cancelling = true, held = '', reason = ?, expires_at = NULL
        WHERE id IN ? AND state IN ('queued', 'running')""",
        *(reason, run_ids),
    )
    stopping, moves = [], []
    for attempt in attempts:
        if _is_spared(attempt):
            if attempt.waits_for == "maintenance":  # A pause does not hold a cancelled run's clean-up.
                moves.append((attempt, Transition("queued", now, attempt.closes_at)))
            continue
        attempt.run.cancelling = True
        if attempt.state == "running" or attempt.handle:
            stopping.append(attempt.id)
        if attempt.state != "running":
            # A connector's work lives in another system, and it takes a worker to delete it there.
            moves.append(
                (attempt, Transition("queued", now) if attempt.handle else finished_as("cancelled", reason, now))
            )
    if stopping:
        sql.query("UPDATE schedapp_attempt SET stop = 'cancelled' WHERE id IN ?", stopping)
        wake("worker")
    propagate(change_states(moves), now, [FinishedRun(run, "cancelled", reason) for run in held])


def _is_spared(attempt: AttemptRow) -> bool:
    """An `always` step that has not had its turn yet outlives the first cancel of a run that had started."""
    is_first_cancel = attempt.run.started_at is not None and not attempt.run.cancelling
    is_untried = attempt.started_at is None and not attempt.retries_used
    return is_first_cancel and is_untried and attempt.step.when == "always" and bool(attempt.step.needs)
