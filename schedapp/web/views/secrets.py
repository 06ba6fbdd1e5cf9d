"""Secrets can be set and deleted here, and never read."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from schedapp.engine.access import Role
from schedapp.engine.accounts.teams import owning_team, teams_with_role
from schedapp.engine.secrets.store import delete_secret, set_secret
from schedapp.reports.catalog.secrets import list_secrets
from schedapp.spec.secrets import as_pasted
from schedapp.web.actions import action
from schedapp.web.forms.management import SecretForm
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.teams import narrowed_to


@needs(Role.EDITOR)
@never_cache
def secrets(request: Request) -> HttpResponse:
    actor = request.actor
    actor.require_manager_anywhere()
    initial = {"name": request.GET.get("name"), "team": request.GET.get("of", request.GET.get("team"))}
    form = SecretForm.for_request(request, initial=initial)
    form.offer_teams(
        teams_with_role(actor, Role.EDITOR),
        "Only its jobs can use the secret.",
        none="No team" if actor.is_admin else "",
    )
    if form.is_valid():
        name = form.cleaned_data["name"]
        with form.showing_refusals():
            team = owning_team(form.cleaned_data.get("team"))
            set_secret(name, as_pasted(form.cleaned_data["value"]), actor, request.now, team)
            messages.success(request, f"Saved {name}. Steps that start from now on get this value.")
            return redirect("schedapp:secrets")
    found = list_secrets(actor.managed_teams, narrowed_to(request))
    return render(request, "schedapp/secrets/list.html", {"secrets": found, "form": form})


@action(Role.EDITOR)
def delete(request: Request) -> str:
    name = request.POST.get("name", "")
    delete_secret(name, request.actor, request.now, confirmed=True)
    return f"Deleted {name}."
