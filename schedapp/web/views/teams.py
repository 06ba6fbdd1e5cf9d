"""The teams, and one team's members, workers and tokens."""

from collections import Counter

from django.conf import settings
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from schedapp.conf import app_options
from schedapp.engine.access import Role, User
from schedapp.engine.accounts import teams
from schedapp.models import Membership, Team
from schedapp.web.actions import action
from schedapp.web.forms.base import posted_to
from schedapp.web.forms.teams import MemberForm, TeamForm
from schedapp.web.middleware.access import Request, needs
from schedapp.web.token_panel import page_with_tokens


@needs(Role.VIEWER)
def team_list(request: Request) -> HttpResponse:
    form = TeamForm.for_request(request)
    if form.is_valid():
        with form.showing_refusals():
            team = teams.create_team(form.cleaned_data["name"], request.actor, request.now)
            messages.success(request, f"Created {team}. Now give it members.")
            return redirect("schedapp:team", team.pk)
    sizes = Counter(Membership.objects.values_list("team", flat=True))
    own = dict(Membership.objects.filter(user=request.actor.user_id).values_list("team", "role"))
    found = Team.objects.live().annotate(job_count=Count("jobs", filter=Q(jobs__deleted_at=None))).order_by("name")
    rows = [(team, own.get(team.pk), sizes[team.pk]) for team in found]
    return render(request, "schedapp/teams/list.html", {"form": form, "rows": rows})


@needs(Role.VIEWER)
@never_cache
def one_team(request: Request, pk: int) -> HttpResponse:
    team, actor, form = _team(pk), request.actor, MemberForm(posted_to(request, "member"))
    actor.require(Role.VIEWER, team.pk)
    if form.is_valid():
        with form.showing_refusals():
            teams.grant(team, actor=actor, now=request.now, **form.cleaned_data)
            user, group, role = (form.cleaned_data[name] for name in ("user", "group", "role"))
            who = user or f"From their next sign-in, everybody in {group}"
            messages.success(request, f"{who} has the {role} role in {team}.")
            return redirect("schedapp:team", team.pk)
    context = {
        "team": team,
        "form": form,
        "members": teams.members_of(team),
        "has_oidc": app_options().standalone and bool(settings.SCHEDAPP_OIDC),
        "manages": actor.manages(team.pk),
        "risk": teams.SHARED_WORKERS_RISK,
    }
    return page_with_tokens(
        request, get_object_or_404(User, pk=actor.user_id), "schedapp/teams/team.html", context, team
    )


@action(Role.ADMIN)
def revoke(request: Request, pk: int) -> str:
    team, user, group = _team(pk), request.POST.get("user", ""), request.POST.get("group", "")
    teams.revoke(team, request.actor, request.now, user=user, group=group)
    return f"{user or group} is no longer in {team}."


@action(Role.ADMIN)
def choose_workers(request: Request, pk: int) -> str:
    """The button that allows the shared workers stands under what that means, and asks first."""
    team, shared = _team(pk), "shared" in request.POST
    teams.update_team(team, request.actor, request.now, uses_shared_workers=shared, confirmed=True)
    return f"The jobs of {team} now run {'on the shared workers too' if shared else 'only on its own workers'}."


@action(Role.ADMIN)
def delete(request: Request, pk: int) -> HttpResponse:
    team = _team(pk)
    teams.delete_team(team, request.actor, request.now)
    messages.success(request, f"Deleted {team}.")
    return redirect("schedapp:teams")


def _team(pk: int) -> Team:
    return get_object_or_404(Team.objects.live(), pk=pk)
