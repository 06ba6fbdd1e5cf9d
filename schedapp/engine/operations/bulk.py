"""Retries or cancels many runs at once. The runs are chosen first, so that somebody can be told how many there are."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet

from schedapp.engine.access import Actor, Role
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.clear import clear_run
from schedapp.engine.transactions import write_transaction
from schedapp.models import Run
from schedapp.models.bulk import refresh
from schedapp.models.enums import RunState
from schedapp.spec.problems import InvalidInput

MOST_RUNS = 10_000


class BulkAction(StrEnum):
    RETRY = "retry"
    CANCEL = "cancel"


@dataclass
class BulkResult:
    done: list[int] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)  # Why not, by run.


def choose_runs(action: BulkAction, runs: QuerySet[Run], *, cancelled_too: bool) -> list[int]:
    """Return the ids of those runs that the action applies to, oldest first.

    Cancelled runs were stopped on purpose, so they are retried only if they were asked for by id or by state.
    """
    if action == BulkAction.CANCEL:
        runs = runs.filter(finished_at=None)
    else:
        runs = runs.filter(state__in=[RunState.FAILED, RunState.CANCELLED] if cancelled_too else [RunState.FAILED])
        runs = runs.filter(job__deleted_at=None, job__external=False)
    ids = list(runs.order_by("scheduled_for", "pk").values_list("pk", flat=True)[: MOST_RUNS + 1])
    if len(ids) > MOST_RUNS:
        raise InvalidInput(f"More than {MOST_RUNS:,} runs match. Narrow the filters, for example to a range of dates.")
    return ids


def act_on_runs(
    action: BulkAction, run_ids: list[int], actor: Actor, now: datetime, *, downstream: bool = False
) -> BulkResult:
    """Each run has a transaction of its own, so that no fire is held up and one refusal does not stop the rest."""
    actor.require_anywhere(Role.OPERATOR)
    result, runs = BulkResult(), Run.objects.in_bulk(run_ids)
    # A cancelled run makes room for those held behind it, which must be cancelled before they can start.
    for run_id in reversed(run_ids) if action == BulkAction.CANCEL else run_ids:
        try:
            if run_id not in runs:
                raise InvalidInput(f"There is no run {run_id}.")
            if action == BulkAction.CANCEL:
                cancel_run(runs[run_id], actor, now)
            else:
                _retry_run(runs[run_id], actor, now, downstream)
            result.done.append(run_id)
        except (InvalidInput, PermissionDenied) as error:
            result.refused[run_id] = str(error)
    return result


def _retry_run(run: Run, actor: Actor, now: datetime, downstream: bool) -> None:
    with write_transaction():
        refresh(run)
        if run.state not in (RunState.FAILED, RunState.CANCELLED):
            raise InvalidInput(f"Run {run.pk} has not failed: it is {run.state}.")
        # A run that was cancelled while it was held has no step to continue from.
        clear_run(run, actor, now, failed_only=run.attempts.filter(current=True).exists(), downstream=downstream)
