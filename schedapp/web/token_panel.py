"""The list of API tokens, and its form, on the pages of an account, a user and a team."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from schedapp.engine.access import Actor, Role, User
from schedapp.engine.accounts import users as accounts
from schedapp.engine.accounts.teams import owning_team, teams_with_role
from schedapp.models import Team
from schedapp.spec.problems import InvalidInput
from schedapp.web.forms.accounts import TokenForm
from schedapp.web.forms.base import posted_to
from schedapp.web.middleware.access import Request
from schedapp.web.presenters.teams import has_teams
from schedapp.web.shown_once import show_once, shown_once


def page_with_tokens(
    request: Request, user: User, template: str, context: dict[str, Any], team: Team | None = None
) -> HttpResponse:
    """Make a token if that was asked for, or else render a page that lists the user's or the team's tokens."""
    now, form = request.now, TokenForm(posted_to(request, "token"))
    if not team and has_teams(request):
        holder = request.actor if user.pk == request.actor.user_id else Actor.of(user, request.actor.door)
        form.offer_teams(teams_with_role(holder, Role.VIEWER), none="Not limited to one")
    if form.is_valid():
        name, lifetime = form.cleaned_data["token_name"], form.cleaned_data["expires_in"]
        try:
            chosen = team or owning_team(request.POST.get("team"))  # Even if it is no longer offered.
            return show_once(request, new_token=accounts.create_token(user, request.actor, now, name, lifetime, chosen))
        except InvalidInput as error:
            form.add_error("token_name", [problem.message for problem in error.problems])
    whose = {"team": team.pk} if team else {"user": user}
    tokens = accounts.tokens_of(request.actor).filter(**whose, revoked_at=None).order_by("-id")
    context |= {"person": user, "token_form": form, "tokens": [(token, token.state(now)) for token in tokens]}
    return render(request, template, context | shown_once(request))
