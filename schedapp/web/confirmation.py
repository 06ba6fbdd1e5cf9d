"""Pages that ask before a form is acted on. Each has a button that sends the same form again as `confirmed`."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from schedapp.reports.upcoming.chains.impact import Hit
from schedapp.spec.problems import NeedsConfirmation
from schedapp.web.actions import origin_of
from schedapp.web.middleware.access import Request


def confirm_pause(request: Request, hits: list[Hit], question: str) -> HttpResponse:
    """Show the triggers and deadlines downstream that a pause would hit."""
    context = {"hits": hits, "question": question, "origin": origin_of(request)}
    return _ask(request, "schedapp/planning/confirm_impact.html", context)


def confirm_resume(request: Request, question: NeedsConfirmation) -> HttpResponse:
    return _ask(request, "schedapp/triggers/confirm_resume.html", {"question": question})


def _ask(request: Request, template: str, context: dict[str, Any]) -> HttpResponse:
    fields = [(name, values) for name, values in request.POST.lists() if name != "csrfmiddlewaretoken"]
    response = render(request, template, context | {"fields": fields}, status=422)
    # A form in a list's row would otherwise look for the list in this answer.
    response["HX-Retarget"] = response["HX-Reselect"] = "#content"
    return response
