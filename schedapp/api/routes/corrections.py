"""Correcting runs: retrying, cancelling, clearing, marking and answering them."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator

from schedapp.api.router import OPERATOR, Request, Router
from schedapp.api.routes.runs import RunDetail, RunFilter, run_detail
from schedapp.api.schemas import (
    FollowerOut,
    Id,
    Shape,
    Term,
    show_followers,
)
from schedapp.engine.operations import bulk, cancel, clear
from schedapp.engine.operations.approve import answer_approval
from schedapp.engine.operations.downstream import start_downstream
from schedapp.models import Run
from schedapp.models.lookup import find_run
from schedapp.reports.history import runs as history
from schedapp.spec.actions import Answer
from schedapp.spec.base import Spec
from schedapp.spec.problems import InvalidInput

router = Router(tags=["runs"])


class BulkIn(RunFilter):
    """The runs that fit all that is given."""

    model_config = ConfigDict(extra="forbid")  # A mistyped filter must not widen the choice.

    runs: list[Id] = Field([], max_length=bulk.MOST_RUNS, description="Runs' ids.")
    all: bool = Field(False, description="Needed if nothing else is given.")
    dry_run: bool = Field(False, description="Only say which runs it would be.")
    downstream: bool = Field(False, description="Let retried runs start the triggers that follow their jobs.")

    @field_validator("*")
    @classmethod
    def _refuse_empty(cls, value: Any) -> Any:
        """A script's unset variable, or its empty list of ids, would otherwise choose more runs and not fewer."""
        if value in ("", []):
            raise ValueError("this is empty; give it a value, or leave it out")
        return value


class RefusedRun(Shape):
    run: int
    reason: str


class BulkOut(Shape):
    runs: list[int] = Field(description="Those that were acted on, or in a dry run would be; oldest first.")
    refused: list[RefusedRun] = []


class RetryOut(BulkOut):
    would_follow: list[FollowerOut] = Field(description="What they could lead to, with `downstream`.")


class ClearOut(RunDetail):
    cleared: list[str] = Field(description="The steps that run again, or in a dry run would.")
    would_follow: list[FollowerOut] = Field(description="What it could lead to, with `downstream`.")


class ClearIn(Spec):
    failed: bool = Field(False, description="Only the failed steps, and what follows them.")
    step: Term | None = Field(None, description="Only this step, and what follows it.")
    downstream: bool = Field(False, description="Let its new end start the triggers that follow the job.")
    dry_run: bool = Field(False, description="Only say what would run.")


class MarkIn(Spec):
    step: Term
    state: Literal["succeeded", "failed"]


@router.post("/runs/retry", auth=OPERATOR, response=RetryOut)
def retry_runs(request: Request, body: BulkIn) -> Any:
    """Continue failed runs from their failed steps. Cancelled runs too, if they are chosen by id or by `state`."""
    reply = _act_on_many(bulk.BulkAction.RETRY, body, request)
    job_ids = Run.objects.filter(pk__any=reply["runs"]).values_list("job", flat=True).distinct()
    return reply | {"would_follow": show_followers(*job_ids)}


@router.post("/runs/cancel", auth=OPERATOR, response=BulkOut)
def cancel_runs(request: Request, body: BulkIn) -> Any:
    """Cancel those of the chosen runs that have not ended."""
    return _act_on_many(bulk.BulkAction.CANCEL, body, request)


def _act_on_many(action: bulk.BulkAction, body: BulkIn, request: Request) -> dict[str, Any]:
    wanted = body.read(request)
    if body.downstream and action == bulk.BulkAction.CANCEL:
        raise InvalidInput("this is only for a retry", "downstream")
    if wanted == history.RunFilter() and not (body.runs or body.all):
        raise InvalidInput("choose the runs by id or by a filter, or ask for all")
    runs = wanted.runs()
    if body.runs:
        runs = (Run.objects if wanted == history.RunFilter() else runs).filter(pk__any=body.runs)
    ids = bulk.choose_runs(action, runs, cancelled_too=bool(body.runs or wanted.state))
    result = bulk.BulkResult(done=ids)
    if not body.dry_run:
        result = bulk.act_on_runs(action, ids, request.auth, request.now, downstream=body.downstream)
    refused = result.refused | dict.fromkeys(sorted(set(body.runs) - set(ids)), f"It is not a run to {action}.")
    return {
        "runs": [run_id for run_id in ids if run_id not in refused],
        "refused": [{"run": run_id, "reason": reason} for run_id, reason in refused.items()],
    }


@router.post("/runs/{run_id}/cancel", auth=OPERATOR, response=RunDetail)
def cancel_run(request: Request, run_id: int) -> Any:
    """Cancel a run. Its processes get TERM, then KILL."""
    cancel.cancel_run(run := find_run(run_id), request.auth, request.now)
    return run_detail(run, request)


@router.post("/runs/{run_id}/give-up", auth=OPERATOR, response=RunDetail)
def give_up(request: Request, run_id: int) -> Any:
    """End the attempts that are out of touch as lost. If the job is still running there, a retry would double it."""
    cancel.give_up_run(run := find_run(run_id), request.auth, request.now)
    return run_detail(run, request)


@router.post("/runs/{run_id}/clear", auth=OPERATOR, response=ClearOut)
def clear_run(request: Request, run_id: int, body: ClearIn = ClearIn()) -> Any:  # noqa: B008
    """Run steps again, at the revision that the trigger resolves to now. Earlier attempts and logs stay."""
    if body.failed and body.step is not None:
        raise InvalidInput("clear either the failed steps or one step, not both", "step")
    run, options = find_run(run_id), body.model_dump(exclude={"failed"})
    cleared = clear.clear_run(run, request.auth, request.now, failed_only=body.failed, **options)
    return run_detail(run, request) | {"cleared": cleared, "would_follow": show_followers(run.job_id)}


@router.post("/runs/{run_id}/downstream", auth=OPERATOR, response=RunDetail)
def start_what_follows(request: Request, run_id: int) -> Any:
    """Let the end of a backfilled, cleared or marked run count for the triggers that follow its job, once."""
    start_downstream(run := find_run(run_id), request.auth, request.now)
    return run_detail(run, request)


@router.post("/runs/{run_id}/mark", auth=OPERATOR, response=RunDetail)
def mark_step(request: Request, run_id: int, body: MarkIn) -> Any:
    """Declare that a step succeeded or failed."""
    clear.mark_step(run := find_run(run_id), body.step, body.state, request.auth, request.now)
    return run_detail(run, request)


@router.post("/runs/{run_id}/approve", auth=OPERATOR, response=RunDetail)
def approve(request: Request, run_id: int, body: Answer = Answer()) -> Any:  # noqa: B008
    """Approve the step that waits for it. This needs the role that the step names."""
    answer_approval(run := find_run(run_id), body, request.auth, request.now, approved=True)
    return run_detail(run, request)


@router.post("/runs/{run_id}/reject", auth=OPERATOR, response=RunDetail)
def reject(request: Request, run_id: int, body: Answer = Answer()) -> Any:  # noqa: B008
    """Reject the step that waits for approval, which fails it. This needs the role that the step names."""
    answer_approval(run := find_run(run_id), body, request.auth, request.now, approved=False)
    return run_detail(run, request)


@router.post("/runs/{run_id}/waive", auth=OPERATOR, response=RunDetail)
def waive_past(request: Request, run_id: int) -> Any:
    """Let steps that wait on `depends_on_past` go ahead."""
    clear.waive_past(run := find_run(run_id), request.auth, request.now)
    return run_detail(run, request)
