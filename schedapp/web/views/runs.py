"""Runs and skips, newest first."""

from datetime import datetime
from typing import Any

from django.http import HttpResponse, QueryDict
from django.shortcuts import render

from schedapp.engine.access import Role
from schedapp.models import Trigger
from schedapp.models.clock import current_time
from schedapp.models.enums import RunKind
from schedapp.models.lookup import find_job, find_trigger
from schedapp.reports.health.waiting import Waits
from schedapp.reports.history.runs import RunFilter, list_runs
from schedapp.spec.moments import read_moment
from schedapp.spec.problems import InvalidInput, NotFound
from schedapp.web.forms.typed import number_in
from schedapp.web.middleware.access import Request, needs
from schedapp.web.middleware.display_zone import shown_zone
from schedapp.web.presenters.backfill_links import backfill_offer

PAGE_SIZE = 50
_FILTERS = ("job", "trigger", "backfill", "state", "kind", "label", "from", "to")
_STATES = ("running", "queued", "failed", "succeeded", "missed", "skipped", "cancelled")


def run_rows(wanted: RunFilter, cursor: str | None, now: datetime) -> dict[str, Any]:
    """What runs/table.html needs."""
    page = list_runs(wanted, PAGE_SIZE, cursor)
    reasons = Waits(now).reasons(page.runs)
    rows = [(run, reasons[run.pk], backfill_offer(run)) for run in page.runs]
    return {"rows": rows, "older": page.older, "now": now}


@needs(Role.VIEWER)
def run_list(request: Request) -> HttpResponse:
    query = request.GET
    context: dict[str, Any] = {
        "states": _STATES,
        "kinds": RunKind.choices,
        "is_filtered": any(map(query.get, _FILTERS)),
    }
    context["labels"] = query.getlist("label") or [""]
    try:
        context["wanted"] = _read_filter(query)
        context |= run_rows(context["wanted"], query.get("cursor"), current_time())
    except (InvalidInput, NotFound) as error:
        context["error"] = str(error)
    if request.htmx.target == "runs":
        return render(request, "schedapp/runs/results.html", context)
    return render(request, "schedapp/runs/list.html", context, status=400 if "error" in context else 200)


def _read_filter(query: QueryDict) -> RunFilter:
    job, backfill = query.get("job", "").strip(), number_in(query, "backfill")
    if query.get("backfill") and backfill is None:
        raise InvalidInput("give a backfill's number", "backfill")
    return RunFilter(
        job=find_job(job, deleted_too=True) if job else None,
        trigger=_trigger(query),
        backfill_id=backfill,
        state=query.get("state", "").strip().lower(),
        kind=query.get("kind", "").strip().lower(),
        labels=tuple(filter(None, map(str.strip, query.getlist("label")))),
        since=_bound(query, "from"),
        until=_bound(query, "to"),
    )


def _trigger(query: QueryDict) -> Trigger | None:
    """By id, which also finds a deleted one, or as `JOB/NAME`."""
    if not (reference := query.get("trigger", "").strip()):
        return None
    by_id = Trigger.objects.select_related("job").filter(pk=number_in(query, "trigger") or 0).first()
    return by_id or find_trigger(reference)


def _bound(query: QueryDict, name: str) -> datetime | None:
    text = query.get(name, "").strip()
    return read_moment(text, name, shown_zone(), is_end=name == "to") if text else None
