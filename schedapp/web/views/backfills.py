"""Backfills: the dry run first, then the progress."""

import hashlib
from datetime import datetime, timedelta
from typing import Any, get_args

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from schedapp.engine.access import Role
from schedapp.engine.operations.backfill import MAX_CONCURRENCY, cancel_backfill, start_backfill
from schedapp.engine.operations.backfill_plan import Action, BackfillPlan, plan_backfill
from schedapp.models.clock import current_time
from schedapp.models.lookup import find_backfill
from schedapp.reports.history.backfill_progress import progress_of
from schedapp.reports.history.runs import RunFilter
from schedapp.reports.upcoming.fires import Pauses
from schedapp.spec.problems import Conflict, InvalidInput
from schedapp.web.actions import action
from schedapp.web.forms.refusals import by_field
from schedapp.web.forms.typed import number_in, trigger_numbered
from schedapp.web.middleware.access import Request, needs
from schedapp.web.views.runs import run_rows

PAGE_SIZE = 50
_REPROCESS = [
    ("none", "Only those that never ran", "Missed, skipped and paused due times, and those before the trigger began."),
    ("failed", "Those that failed, too", "A failed run is cleared and runs again. Its earlier attempts stay."),
    ("all", "All of them", "Every finished run is cleared and runs again, even one that succeeded."),
]


@needs(Role.VIEWER)
def new_backfill(request: Request, trigger_id: int) -> HttpResponse:
    """Anybody may see the dry run. Posting its fingerprint starts just what was shown."""
    is_post, now, query = request.method == "POST", current_time(), request.GET
    if is_post:
        request.actor.require(Role.OPERATOR)
    if not (trigger := trigger_numbered(trigger_id)).is_readable():
        raise Http404(f"the stored schedule of {trigger} cannot be read")
    spec, today = trigger.timing().spec, now.astimezone(trigger.timing().table.zone).date()
    asked = {"from": str(today - timedelta(7)), "to": str(today), "reprocess": "none"} | query.dict()
    context: dict[str, Any] = {"trigger": trigger, "spec": spec, "asked": asked, "choices": _REPROCESS, "now": now}
    context |= {"most": MAX_CONCURRENCY, "backfills": progress_of(trigger.backfills.order_by("-pk")[:20])}
    try:
        if "from" in query or is_post:
            plan = plan_backfill(trigger, asked["from"], asked["to"], asked["reprocess"], now)  # type: ignore[arg-type]
            context |= _dry_run(plan, query)
            if is_post:
                return _start(request, plan, now)
    except InvalidInput as error:
        context["errors"] = by_field(error)
    return render(request, "schedapp/backfills/new.html", context, status=400 if "errors" in context else 200)


def _dry_run(plan: BackfillPlan, query: QueryDict) -> dict[str, Any]:
    page = Paginator(plan.entries, PAGE_SIZE).get_page(query.get("page"))
    return {
        "plan": plan,
        "page": page,
        # Every key, or a template would take a missing `clear` for the method, and call it.
        "actions": {action: plan.entries.actions.count(action) for action in get_args(Action)},
        "total": plan.total,
        "fingerprint": _fingerprint(plan),
    }


def _fingerprint(plan: BackfillPlan) -> str:
    """A live fire that has run since adds a due time to leave alone, which changes nothing."""
    actions = "".join([action[0] for action in plan.entries.actions]).rstrip("k")
    work = plan.timing.spec.own_schedule(), plan.timing.calendars, plan.entries.dues[:1]
    return hashlib.sha256(repr((plan.trigger.revision_id, work, actions)).encode()).hexdigest()[:20]


def _start(request: Request, plan: BackfillPlan, now: datetime) -> HttpResponse:
    if request.POST.get("fingerprint") != _fingerprint(plan):
        raise Conflict("Things have changed since that dry run, so nothing was started. Here is what would happen now.")
    backfill = start_backfill(plan, request.actor, now, number_in(request.POST, "concurrency") or 0)
    return redirect("schedapp:backfill", backfill.pk)


@needs(Role.VIEWER)
def backfill_page(request: Request, backfill_id: int) -> HttpResponse:
    backfill, now = find_backfill(backfill_id), current_time()
    [progress] = progress_of([backfill])
    holds = (pause for pause in Pauses(now).of_trigger(backfill.trigger) if not pause.trigger_id and pause.start <= now)
    context = {
        "backfill": backfill,
        "progress": progress,
        "counts": sorted(progress.counts.items()),
        "hold": backfill.next_due_at and next(holds, None),
    }
    return render(
        request, "schedapp/backfills/backfill.html", context | run_rows(RunFilter(backfill_id=backfill.pk), None, now)
    )


@needs(Role.OPERATOR)
@action
def cancel(request: Request, backfill_id: int) -> None:
    cancel_backfill(find_backfill(backfill_id), request.actor, current_time())
