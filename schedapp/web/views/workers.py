"""Adds and revokes token workers."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from schedapp.conf import app_options
from schedapp.engine.access import Role
from schedapp.engine.accounts.teams import teams_with_role
from schedapp.engine.token_workers import NewWorker, add_worker, describe_revocation, revoke_worker
from schedapp.reports.health.token_workers import worker_statuses
from schedapp.web.actions import action
from schedapp.web.forms.management import WorkerForm
from schedapp.web.links import page_url
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.teams import narrowed_to
from schedapp.web.shown_once import show_once, shown_once


@needs(Role.VIEWER)
@never_cache
def workers(request: Request) -> HttpResponse:
    actor = request.actor
    form = WorkerForm.for_request(request, initial=request.GET.dict())
    shared = "None: a shared worker" if actor.is_admin else ""
    form.offer_teams(teams_with_role(actor, Role.EDITOR), "Whose jobs and secrets it is given.", none=shared)
    if request.method == "POST":
        actor.require_anywhere(Role.EDITOR)
    if form.is_valid():
        with form.showing_refusals():
            worker, token = add_worker(NewWorker.parse(form.cleaned_data), actor, request.now)
            address = app_options().public_url or request.build_absolute_uri(page_url("/")).removesuffix("/")
            command = f"SCHEDAPP_URL={address} SCHEDAPP_TOKEN={token} schedapp worker"
            return show_once(request, made=worker.name, command=command)
    statuses = worker_statuses(request.now, narrowed_to(request), revoked_at=None)
    context = {
        "form": form if actor.is_manager else None,
        "workers": list(statuses.values()),
        "revocable": {worker.name for worker in statuses if actor.manages(worker.team_id)},
        **shown_once(request),
    }
    return render(request, "schedapp/workers/list.html", context, status=422 if form.errors else 200)


@action(Role.EDITOR)
def revoke(request: Request, name: str) -> str:
    return describe_revocation(name, revoke_worker(name, request.actor, request.now))
