"""Whether a page shows anything of teams, and which ones its forms and filters offer."""

from typing import Any

from schedapp.engine.access import Actor, Role
from schedapp.engine.accounts.teams import MINE, chosen_teams, own_team_ids, teams_with_role
from schedapp.models import Team
from schedapp.models.scope import TeamIds
from schedapp.web.middleware.access import Request

TEAM_HELP = "Only its members see the job's commands and logs, or change and run it."


def has_teams(request: Request) -> bool:
    """Teams show for their members and, once there is one, for administrators."""
    if "has_teams" not in vars(request):
        actor = request.actor
        vars(request)["has_teams"] = Team.objects.live().exists() if actor.is_admin else bool(actor.teams)
    return bool(vars(request)["has_teams"])


def team_choices(actor: Actor) -> dict[str, str]:
    """Return the teams that the actor can give a job to, after the choice of none if they edit such jobs too."""
    names = {name: name for name in teams_with_role(actor, Role.EDITOR).values_list("name", flat=True)}
    return {"": "No team", **names} if names and actor.can_edit else names


def narrowed_to(request: Request) -> TeamIds:
    return chosen_teams(request.GET.get("team"), request.actor)


def filter_choices(request: Request) -> dict[str, str]:
    """Return the choices of a list's `team` filter, if it shows one. A link can set it for anybody."""
    if not (has_teams(request) or request.GET.get("team")):
        return {}
    mine = {MINE: "My teams"} if own_team_ids(request.actor) or request.GET.get("team") == MINE else {}
    names = Team.objects.live().order_by("name").values_list("name", flat=True)
    return {"": "All teams", **mine, **{name: name for name in names}}


def team_filter(context: Any, alone: bool = False) -> dict[str, Any]:
    """With `alone` it is a form of its own, which keeps the page's other filters."""
    request = context["request"]
    kept = [(name, value) for name, value in request.GET.items() if name not in ("team", "page", "new")]
    return {
        "choices": filter_choices(request).items(),
        "chosen": request.GET.get("team", ""),
        "alone": alone,
        "kept": kept,
    }
