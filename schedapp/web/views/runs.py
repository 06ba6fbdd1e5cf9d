"""Runs and skips, newest first."""

from datetime import datetime
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from schedapp.engine.access import Role
from schedapp.models.clock import current_time
from schedapp.models.enums import RunKind, RunState
from schedapp.reports.health.waiting import Waits
from schedapp.reports.history.runs import RunFilter, list_runs
from schedapp.spec.problems import InvalidInput
from schedapp.web.forms.filters import RunFilterForm
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.backfill_links import backfill_offer

PAGE_SIZE = 50
_STATES = (
    RunState.RUNNING,
    RunState.QUEUED,
    RunState.FAILED,
    RunState.SUCCEEDED,
    RunState.MISSED,
    RunState.SKIPPED,
    RunState.CANCELLED,
)


def run_rows(wanted: RunFilter, cursor: str | None, now: datetime) -> dict[str, Any]:
    """Return the context for runs/table.html."""
    page = list_runs(wanted, PAGE_SIZE, cursor)
    reasons = Waits(now).reasons(page.runs)
    rows = [(run, reasons[run.pk], backfill_offer(run)) for run in page.runs]
    return {"rows": rows, "older": page.older, "now": now}


@needs(Role.VIEWER)
def run_list(request: Request) -> HttpResponse:
    query, form = request.GET, RunFilterForm(request.GET)
    context: dict[str, Any] = {
        "states": _STATES,
        "kinds": RunKind.choices,
        "is_filtered": any(map(query.get, form.fields)),
        "labels": query.getlist("label") or [""],
    }
    try:
        context["wanted"] = form.run_filter()
        context |= run_rows(context["wanted"], query.get("cursor"), current_time())
    except InvalidInput as error:
        context["error"] = str(error)
    if request.htmx.target == "runs":
        return render(request, "schedapp/runs/results.html", context)
    return render(request, "schedapp/runs/list.html", context, status=400 if "error" in context else 200)
