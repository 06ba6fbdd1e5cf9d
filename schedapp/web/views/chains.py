"""The map of jobs, a trigger's estimate, and the question before a change that reaches downstream."""

from django.http import Http404, HttpResponse
from django.shortcuts import render

from schedapp.engine.access import Role
from schedapp.models import Trigger
from schedapp.reports.catalog.dependencies import dependencies
from schedapp.reports.upcoming.chains.estimate import estimate
from schedapp.reports.upcoming.chains.impact import Hit
from schedapp.reports.upcoming.chains.links import Links
from schedapp.spec.problems import InvalidInput
from schedapp.web.charts.job_map import job_map
from schedapp.web.forms.planning import ScopeForm
from schedapp.web.links import first_own_url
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
    if (trigger := Trigger.objects.live().select_related("job", "schedule").filter(pk=pk).first()) is None:
        raise Http404("There is no such trigger.")
    links = Links()
    found = estimate(trigger, request.now, shown_zone(), links)
    context = {"trigger": trigger, "estimate": found, "is_linked": trigger.job_id in links.job_ids}
    return render(request, "schedapp/triggers/estimate.html", context)


def ask_about(request: Request, hits: list[Hit], question: str, button: str) -> HttpResponse:
    """Show what the form would hit, with a button that sends it again as `confirmed`."""
    fields = [(name, values) for name, values in request.POST.lists() if name != "csrfmiddlewaretoken"]
    origin = first_own_url((request.POST.get("next", ""), request.headers.get("Referer", "")), request.get_host())
    context = {"hits": hits, "question": question, "button": button, "fields": fields, "origin": origin}
    response = render(request, "schedapp/planning/confirm_impact.html", context, status=422)
    response["HX-Retarget"] = response["HX-Reselect"] = "#content"
    return response
