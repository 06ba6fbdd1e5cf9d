"""The overview, the full list of problems, and the demo that an empty overview offers."""

from django.http import HttpResponse
from django.shortcuts import render

from schedapp.conf import app_options
from schedapp.engine.access import Role
from schedapp.engine.definitions import demo
from schedapp.engine.public_address import remember_address
from schedapp.models import Job
from schedapp.reports.health.problems import overview
from schedapp.web.actions import action
from schedapp.web.charts.timeline import timeline
from schedapp.web.links import dashboard_root
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.teams import narrowed_to

_PROBLEMS_ON_OVERVIEW, _PROBLEMS_IN_LIST = 5, 200


@needs(Role.VIEWER)
def home(request: Request) -> HttpResponse:
    if request.actor.is_admin and not app_options().standalone:  # No web server of ours has said where it listens.
        remember_address(request.build_absolute_uri(dashboard_root() + "/").removesuffix("/"))
    team_ids = narrowed_to(request)
    found = overview(request.now, _PROBLEMS_ON_OVERVIEW, team_ids)
    has_jobs = found.counts.triggers or Job.objects.live().exists()
    context = {
        "overview": found,
        "timeline": timeline(request.GET, request.now, team_ids) if has_jobs else None,
        "has_demo": demo.is_demo_loaded(),
    }
    return render(request, "schedapp/overview/home.html", context)


@needs(Role.VIEWER)
def problems(request: Request) -> HttpResponse:
    return render(
        request,
        "schedapp/overview/problems.html",
        {"overview": overview(request.now, _PROBLEMS_IN_LIST, narrowed_to(request))},
    )


@action(Role.EDITOR)
def load_demo(request: Request) -> None:
    demo.load_demo(request.actor, request.now)


@action(Role.EDITOR)
def remove_demo(request: Request) -> str:
    demo.remove_demo(request.actor, request.now)
    return "The demo's jobs have been removed."
