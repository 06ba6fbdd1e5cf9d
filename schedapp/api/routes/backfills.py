"""Backfills."""

from datetime import datetime
from typing import Any, Literal

from ninja import Query
from pydantic import Field

from schedapp.api.router import OPERATOR, VIEWER, Request, Router
from schedapp.api.schemas import (
    FollowerOut,
    Page,
    PagingByOffset,
    PagingByTeam,
    Reply,
    Term,
    fill,
    page_of,
    read_from,
    show_followers,
)
from schedapp.engine.accounts.teams import chosen_teams
from schedapp.engine.operations import backfill as engine
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.models import Backfill
from schedapp.models.enums import BackfillState, Reprocess, RunState
from schedapp.models.fields import has_label
from schedapp.models.lookup import find_backfill, find_job, find_trigger
from schedapp.models.scope import of_teams
from schedapp.reports.history.backfill_progress import progress_of
from schedapp.spec.base import Spec

router = Router(tags=["backfills"])


class RangeIn(Spec):
    trigger: Term = Field(description="`JOB/NAME`")
    start: Term = Field(alias="from", description="By due time, inclusive, in the schedule's zone.")
    end: Term = Field(alias="to")
    reprocess: Reprocess = "none"


class BackfillIn(RangeIn):
    concurrency: int = Field(1, ge=1, le=engine.MAX_CONCURRENCY)
    downstream: bool = Field(False, description="Let its runs start the triggers that follow the job.")


class BackfillFilter(PagingByTeam):
    job: Term = ""
    label: list[Term] = Field([], max_length=20, description="The trigger's: `key=value` or a bare key.")


class EntryOut(Reply):
    scheduled_for: datetime
    interval_start: datetime
    interval_end: datetime = read_from("scheduled_for")
    action: str = Field(description="`run`, `clear` (its run, to run again) or `keep`.")
    run_id: int | None
    state: RunState | Literal["pruned"] | None


class PlanOut(Page[EntryOut]):
    revision: int
    due_times: int = Field(description="In the whole range.")
    total: int = Field(description="How many of them would run.")
    would_follow: list[FollowerOut] = Field(description="What each run could lead to, with `downstream`.")


class BackfillOut(Reply):
    id: int
    job: str = read_from("trigger.job.name")
    trigger: str = read_from("trigger.name")
    revision: int = read_from("trigger.revision.number", "The revision that its trigger resolves to now.")
    state: BackfillState
    first_due_at: datetime
    last_due_at: datetime
    reprocess: Reprocess
    concurrency: int
    downstream: bool
    total: int
    done: int = Field(description="Due times that it has finished with, not counting those that were cancelled.")
    failed: int
    cancelled: int
    created_at: datetime
    created_by: str
    finished_at: datetime | None


def _show(backfills: list[Backfill]) -> list[dict[str, Any]]:
    return [
        fill(BackfillOut, each.backfill, done=each.done, failed=each.failed, cancelled=each.cancelled)
        for each in progress_of(backfills)
    ]


@router.post("/backfills/plan", auth=VIEWER, response=PlanOut)
def plan_range(request: Request, body: RangeIn, paging: Query[PagingByOffset]) -> Any:
    """A dry run: each due time in the range, and what a backfill would do with it."""
    plan = plan_backfill(find_trigger(body.trigger), body.start, body.end, body.reprocess, request.now)
    return {
        "items": plan.entries(paging.after, paging.limit),
        "next": paging.following(len(plan.dues)),
        "revision": plan.trigger.revision.number,
        "due_times": len(plan.dues),
        "total": plan.total,
        "would_follow": show_followers(plan.trigger.job_id),
    }


@router.post("/backfills", auth=OPERATOR, response=BackfillOut)
def start_backfill(request: Request, body: BackfillIn) -> Any:
    """Run a past range of a trigger's due times."""
    plan = plan_backfill(find_trigger(body.trigger), body.start, body.end, body.reprocess, request.now)
    backfill = engine.start_backfill(plan, request.auth, request.now, body.concurrency, downstream=body.downstream)
    return _show([backfill])[0]


@router.get("/backfills", auth=VIEWER, response=Page[BackfillOut])
def list_backfills(request: Request, wanted: Query[BackfillFilter]) -> Any:
    """Backfills, newest first."""
    backfills = Backfill.objects.select_related("trigger__job", "trigger__revision")
    backfills = backfills.filter(*(has_label(label, "trigger__labels") for label in wanted.label))
    backfills = backfills.filter(of_teams(chosen_teams(wanted.team, request.auth), "trigger__job__team"))
    if wanted.job:
        backfills = backfills.filter(trigger__job=find_job(wanted.job, deleted_too=True))
    page = page_of(backfills, wanted, "-id")
    return page | {"items": _show(page["items"])}


@router.get("/backfills/{backfill_id}", auth=VIEWER, response=BackfillOut)
def get_backfill(request: Request, backfill_id: int) -> Any:
    """A backfill's progress."""
    return _show([find_backfill(backfill_id)])[0]


@router.post("/backfills/{backfill_id}/cancel", auth=OPERATOR, response=BackfillOut)
def cancel_backfill(request: Request, backfill_id: int) -> Any:
    """Cancel a backfill and its unfinished runs."""
    engine.cancel_backfill(find_backfill(backfill_id), request.auth, request.now)
    return get_backfill(request, backfill_id)
