"""The map of jobs, and a trigger's estimate."""

from django.http import Http404, HttpResponse
from django.shortcuts import render

from schedapp.engine.access import Role
from schedapp.reports.catalog.dependencies import dependencies
from schedapp.reports.upcoming.chains.estimate import estimate
from schedapp.reports.upcoming.chains.links import Links
from schedapp.spec.problems import InvalidInput
from schedapp.web.charts.job_map import job_map
from schedapp.web.forms.planning import ScopeForm
from schedapp.web.lookup import trigger_or_404
from schedapp.web.middleware.access import Request, needs
from schedapp.web.middleware.display_zone import shown_zone
from schedapp.web.presenters.teams import narrowed_to

_MOST_LISTED = 500


@needs(Role.VIEWER)
def map_page(request: Request) -> HttpResponse:
    try:
        job = ScopeForm(request.GET).values()["job"]
    except InvalidInput as error:
        raise Http404(str(error)) from error
    found = dependencies(job, narrowed_to(request))
    context = {"job": job, "graph": job_map(found), "dependencies": found[:_MOST_LISTED], "total": len(found)}
    return render(request, "schedapp/jobs/map.html", context)


@needs(Role.VIEWER)
def estimate_panel(request: Request, pk: int) -> HttpResponse:
    trigger, links = trigger_or_404(pk), Links()
    found = estimate(trigger, request.now, shown_zone(), links)
    context = {"trigger": trigger, "estimate": found, "is_linked": trigger.job_id in links.job_ids}
    return render(request, "schedapp/triggers/estimate.html", context)
