"""The list of runs, and retrying or cancelling what it found."""

from datetime import datetime, time
from typing import Any

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.timezone import localtime

from schedapp.engine.access import Role
from schedapp.engine.operations.bulk import BulkAction, act_on_runs, choose_runs
from schedapp.models import Run
from schedapp.models.enums import RunKind, RunState
from schedapp.reports.health.waiting import Waits
from schedapp.reports.history.lineage import would_follow
from schedapp.reports.history.runs import DELAYED, LATEST_CALLS, RunFilter, list_runs, without_older_calls
from schedapp.reports.history.work_so_far import add_work_so_far
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.wording import counted
from schedapp.web.actions import action
from schedapp.web.forms.filters import BulkForm, RunFilterForm
from schedapp.web.links import backfill_offer
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.teams import narrowed_to

PAGE_SIZE = 50
_STATES = (
    RunState.RUNNING,
    RunState.QUEUED,
    DELAYED,
    RunState.FAILED,
    RunState.SUCCEEDED,
    RunState.MISSED,
    RunState.SKIPPED,
    RunState.CANCELLED,
)
_RANGES = {"1h": "Last hour", "24h": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days"}
_MOST_JOBS_NAMED = 10
_MOST_REFUSALS_SHOWN = 5


def run_rows(wanted: RunFilter, cursor: str | None, now: datetime) -> dict[str, Any]:
    """Return the context for runs/table.html."""
    page = list_runs(wanted, PAGE_SIZE, cursor)
    add_work_so_far(page.runs, now)
    reasons = Waits(now).reasons(page.runs)
    rows = [(run, reasons[run.pk], backfill_offer(run)) for run in page.runs]
    return {"rows": rows, "older": page.older}


@needs(Role.VIEWER)
def run_list(request: Request) -> HttpResponse:
    query, form = request.GET, RunFilterForm(request.GET)
    last = query.get("last", "")
    context: dict[str, Any] = {
        "states": [state for state in _STATES if state != DELAYED or Run.objects.delayed().exists()],
        "kinds": [kind for kind in RunKind.choices if kind[0] != RunKind.TASK or Run.objects.task_calls().exists()],
        "latest_calls": LATEST_CALLS,
        "ranges": {"": "Any time", **_RANGES} | ({last: f"Last {last}"} if last and last not in _RANGES else {}),
        "is_filtered": any(query.get(name) for name in form.fields if name != "timezone"),
        "labels": query.getlist("label") or [""],
        "can_tick": request.actor.can_operate_some,
    }
    wanted = RunFilter()
    try:
        wanted = form.run_filter(request.now, narrowed_to(request))
        if wanted == RunFilter():
            wanted = without_older_calls()
        context |= run_rows(wanted, query.get("cursor"), request.now)
    except InvalidInput as error:
        context["error"] = str(error)
    context |= {
        "wanted": wanted,
        "pickers": [
            _picker("from", "Due from", wanted.since, time.min),
            _picker("to", "to", wanted.until, time(23, 59, 59)),
        ],
    }
    if request.htmx.target == "runs":
        return render(request, "schedapp/runs/results.html", context)
    return render(request, "schedapp/runs/list.html", context, status=400 if "error" in context else 200)


def _picker(name: str, label: str, moment: datetime | None, edge_of_day: time) -> dict[str, str]:
    """Show one end of the range in the reader's zone: as a date, unless it falls inside a day there."""
    local = moment and localtime(moment)
    if local and local.time() != edge_of_day:
        return {"name": name, "label": label, "type": "datetime-local", "value": f"{local:%Y-%m-%dT%H:%M:%S}"}
    return {"name": name, "label": label, "type": "date", "value": f"{local:%Y-%m-%d}" if local else ""}


@action(Role.OPERATOR)
def act(request: Request) -> HttpResponse | None:
    """Ask about the ticked runs, or all that the address's filters find. Then act on those that were counted."""
    values = BulkForm(request.POST).values()
    verb = values["do"]
    if values["shown"]:
        _act_and_report(request, verb, values["shown"])
        return None
    if values["matching"]:
        wanted = RunFilterForm(request.GET).run_filter(request.now, narrowed_to(request))
        ids = choose_runs(verb, wanted.runs(), cancelled_too=bool(wanted.state))
    else:
        ids = choose_runs(verb, Run.objects.filter(pk__any=values["run"]), cancelled_too=True)
    if not ids:
        lack = "has failed" if verb == BulkAction.RETRY else "is queued or running"
        raise InvalidInput(f"There is nothing to {verb}: none of those runs {lack}.")
    jobs = Run.objects.filter(pk__any=ids).values_list("job__name").annotate(runs=Count("pk")).order_by("-runs", "job")
    context = {
        "verb": verb,
        "amount": counted(len(ids), "run"),
        "shown": " ".join(map(str, ids)),
        "left_out": 0 if values["matching"] else len(values["run"]) - len(ids),
        "followers": verb == BulkAction.RETRY and would_follow(*jobs.values_list("job", flat=True).distinct()),
        "jobs": jobs[:_MOST_JOBS_NAMED],
        "more_jobs": max(jobs.count() - _MOST_JOBS_NAMED, 0),
    }
    return render(request, "schedapp/runs/confirm_bulk.html", context)


def _act_and_report(request: Request, verb: BulkAction, ids: list[int]) -> None:
    result = act_on_runs(verb, ids, request.actor, request.now, downstream="downstream" in request.POST)
    if result.done:
        done = "Retrying" if verb == BulkAction.RETRY else "Cancelled"
        messages.success(request, f"{done} {counted(len(result.done), 'run')}.")
    if refusals := list(result.refused.values()):
        left = f"{counted(len(refusals), 'run')} stayed as before."
        messages.error(request, " ".join([left, *refusals[:_MOST_REFUSALS_SHOWN]]))
