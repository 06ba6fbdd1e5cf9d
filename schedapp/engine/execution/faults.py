"""Fails a run that met an unforeseen fault, and lets the others carry on."""

from collections.abc import Callable
from datetime import datetime

from django.db.models import QuerySet

from schedapp.engine.execution.next_steps import FinishedRun
from schedapp.engine.execution.propagate import propagate
from schedapp.engine.isolation import isolate
from schedapp.engine.transactions import write_transaction
from schedapp.models import Attempt, Run
from schedapp.models.enums import AttemptState, RunState
from schedapp.models.fields import from_micros, to_micros
from schedapp.models.queries.runs import load_runs


def act_on_runs(runs: QuerySet[Run], action: Callable[[list[int], int], None], now: datetime) -> None:
    """Give `action` these runs' ids and the time. A fault with one run fails only that run."""
    micros = to_micros(now)
    with write_transaction(idle_timeout=5):
        isolate(
            list(runs.values_list("id", flat=True)),
            lambda run_ids: action(run_ids, micros),
            lambda run_id, fault: fail_run(run_id, fault, micros),
        )


def fail_run(run_id: int, fault: str, now: int) -> None:
    """End a run without reading its steps or settings. A worker that still holds one finds its claim revoked."""
    reason, moment = f"It was stopped by {fault}.", from_micros(now)
    Attempt.objects.filter(run_id=run_id).end(AttemptState.FAILED, reason, moment)
    Run.objects.filter(pk=run_id).update(
        state=RunState.FAILED, reason=reason, finished_at=moment, expires_at=None, held=""
    )
    failed = [FinishedRun(run, RunState.FAILED, reason) for run in load_runs([run_id])]
    isolate(failed, lambda runs: propagate([], now, runs), lambda *_: None)
