"""Triggers that watch files."""

from typing import Annotated, Any, Literal

from ninja import Query
from pydantic import Field

from schedapp.api.router import OPERATOR, VIEWER, Request, Router
from schedapp.api.schemas import Reply
from schedapp.engine.scheduling.files import decide_on_existing
from schedapp.models.lookup import find_trigger
from schedapp.reports.health.watches import watch_of
from schedapp.spec.base import Spec

router = Router(tags=["triggers"])


class Shown(Spec):
    limit: Annotated[int, Field(ge=1, le=100_000)] = 1000


class WatchOut(Reply):
    queue: str
    worker: str | None = Field(description="The worker that watches, once one has looked.")
    problem: str
    existing: int = Field(description="How many files were there before the trigger, and wait for a decision.")
    files: list[str] = Field(description="The first of those, oldest first.")


class Decision(Spec):
    existing: Literal["run", "ignore"]


class Decided(Reply):
    files: int


@router.get("/jobs/{job}/triggers/{name}/files", auth=VIEWER, response=WatchOut)
def get_watch(request: Request, job: str, name: str, shown: Query[Shown]) -> Any:
    """Who watches a trigger's files, and which were there before it."""
    status, files = watch_of(find_trigger(f"{job}/{name}"), request.now, shown.limit)
    return vars(status) | {"files": files}


@router.post("/jobs/{job}/triggers/{name}/files", auth=OPERATOR, response=Decided)
def decide_on_files(request: Request, job: str, name: str, body: Decision) -> Any:
    """Run or ignore the files that were there before the trigger."""
    trigger = find_trigger(f"{job}/{name}")
    return {"files": decide_on_existing(trigger, request.auth, request.now, run=body.existing == "run")}
