"""Which jobs depend on which, and when a trigger's run will be done."""

from datetime import datetime
from typing import Any

from pydantic import Field

from schedapp.api.router import VIEWER, Request, Router
from schedapp.api.schemas import Reply, TeamChoice, Term
from schedapp.engine.accounts.teams import chosen_teams
from schedapp.models.lookup import find_job, find_trigger
from schedapp.reports.catalog.dependencies import Dependency, dependencies
from schedapp.reports.history.why import zone_of
from schedapp.reports.upcoming.chains.estimate import PathStep, estimate

router = Router(tags=["planning"])


class EstimateOut(Reply):
    sentence: str = Field(description="With its times in the trigger's zone.")
    detail: str = Field(description="What decides it, or why more cannot be said.")
    due_at: datetime | None = Field(description="Of the run that is under way, or else of the next.")
    starts_at: datetime | None
    usually_done_at: datetime | None = Field(description="Null with too little history.")
    almost_always_done_at: datetime | None = Field(description="19 times in 20. Null with too little history.")
    deadline_at: datetime | None
    deciding_job: str | None
    deciding_step: str | None
    successes: int = Field(description="The fewest that any job on the way has, up to 40.")
    path: list[PathStep] = Field(description="The steps that its end waits on, from first to last.")


@router.get("/jobs/{job}/triggers/{name}/estimate", auth=VIEWER, response=EstimateOut)
def get_estimate(request: Request, job: str, name: str) -> Any:
    """When the trigger's next run will be done, from past durations, windows, pools and the jobs upstream."""
    trigger = find_trigger(f"{job}/{name}")
    return estimate(trigger, request.now, zone_of(trigger))


@router.get("/dependencies", auth=VIEWER, response=list[Dependency])
def list_dependencies(request: Request, job: Term = "", team: TeamChoice = "") -> Any:
    """Which jobs depend on which, through `after` and `wait_for`. With `job`, only the chain that it is in."""
    return dependencies(find_job(job) if job else None, chosen_teams(team, request.auth))
