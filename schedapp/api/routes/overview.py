"""The overview's counts and problems."""

from typing import Annotated

from ninja import Query

from schedapp.api.router import OPERATOR, VIEWER, Request, Router
from schedapp.api.schemas import TeamChoice
from schedapp.engine.accounts.teams import chosen_teams
from schedapp.engine.scheduling.flags import dismiss_flag
from schedapp.models.lookup import find_trigger
from schedapp.reports.health import problems

router = Router(tags=["overview"])


@router.get("/overview", auth=VIEWER, response=problems.Overview)
def overview(
    request: Request, limit: Annotated[int, Query(ge=0, le=1000)] = 100, team: TeamChoice = ""
) -> problems.Overview:
    """What needs attention, worst kind first. `counts.problems` includes those beyond `limit`."""
    return problems.overview(request.now, limit, chosen_teams(team, request.auth))


@router.delete("/overview/flag", auth=OPERATOR, response={204: None})
def dismiss(request: Request, trigger: str) -> None:
    """Take the flag off the trigger `JOB/NAME`, once it has been read."""
    dismiss_flag(find_trigger(trigger), request.auth, request.now)
