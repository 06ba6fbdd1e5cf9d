"""Backfills: the dry run first, then the progress."""

import hashlib
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from schedapp.engine.access import Role
from schedapp.engine.operations.backfill import cancel_backfill, start_backfill
from schedapp.engine.operations.backfill_plan import Action, BackfillPlan, plan_backfill
from schedapp.models.lookup import find_backfill
from schedapp.reports.history.backfill_progress import progress_of
from schedapp.reports.history.lineage import would_follow
from schedapp.reports.history.runs import RunFilter
from schedapp.reports.upcoming.fires import Pauses
from schedapp.spec.problems import Conflict
from schedapp.web.actions import action
from schedapp.web.forms.runs import BackfillForm, StartBackfillForm
from schedapp.web.lookup import trigger_or_404
from schedapp.web.middleware.access import Request, needs
from schedapp.web.views.run_list import run_rows

PAGE_SIZE = 50
_HAS_CHANGED = "Things have changed since that dry run, so nothing was started. Here is what would happen now."
_WAS_EDITED = "You changed the form after the dry run, so nothing was started. Here is the new dry run."


@needs(Role.VIEWER)
def new_backfill(request: Request, trigger_id: int) -> HttpResponse:
    """Anybody may see the dry run. Posting its fingerprint starts just what was shown."""
    now, start = request.now, StartBackfillForm.for_request(request)
    trigger = trigger_or_404(trigger_id)
    if start.is_bound:
        request.actor.require_over(Role.OPERATOR, trigger)
    if not trigger.is_readable():
        raise Http404(f"the stored schedule of {trigger} cannot be read")
    if not trigger.has_clock:
        raise Http404(f"the trigger {trigger} has no schedule, and so no due times to backfill")
    spec, today = trigger.timing().spec, now.astimezone(trigger.timing().table.zone).date()
    asked = {"from": str(today - timedelta(7)), "to": str(today), "reprocess": "none"} | request.GET.dict()
    typed = {name: request.POST.get(name, asked[name]) for name in ("from", "to", "reprocess")}
    if any(value != asked[name] for name, value in typed.items()):
        messages.warning(request, _WAS_EDITED)
        return redirect(f"{request.path}?{urlencode(typed)}")
    form = BackfillForm(spec.timezone, data=asked if "from" in request.GET or start.is_bound else None, initial=asked)
    context: dict[str, Any] = {"trigger": trigger, "spec": spec, "form": form, "start": start}
    context["backfills"] = progress_of(trigger.backfills.order_by("-pk")[:20])
    plan = None
    if form.is_valid():
        with form.showing_refusals():
            values = form.cleaned_data
            plan = plan_backfill(trigger, values["from"], values["to"], values["reprocess"], now)
    if plan:
        context |= _dry_run(plan, request.GET)
        if start.is_valid():
            with start.showing_refusals():
                if start.cleaned_data["fingerprint"] != context["fingerprint"]:
                    raise Conflict(_HAS_CHANGED)
                backfill = start_backfill(
                    plan,
                    request.actor,
                    now,
                    start.cleaned_data["concurrency"],
                    downstream=start.cleaned_data["downstream"],
                )
                return redirect("schedapp:backfill", backfill.pk)
    context["problems"] = [*form.non_field_errors(), *start.non_field_errors()]
    return render(request, "schedapp/backfills/new.html", context, status=400 if form.errors or start.errors else 200)


def _dry_run(plan: BackfillPlan, query: QueryDict) -> dict[str, Any]:
    page = Paginator(plan.dues, PAGE_SIZE).get_page(query.get("page"))
    return {
        "plan": plan,
        "page": page,
        "entries": plan.entries((page.number - 1) * PAGE_SIZE, PAGE_SIZE),
        # Every key, or a template would take a missing `clear` for the method, and call it.
        "actions": {action: plan.actions.count(action) for action in Action},
        "total": plan.total,
        "followers": would_follow(plan.trigger.job_id),
        "fingerprint": _fingerprint(plan),
    }


def _fingerprint(plan: BackfillPlan) -> str:
    """Digest what the plan would start. Due times at its end that are left alone do not count: live fires add them."""
    actions = "".join([action[0] for action in plan.actions]).rstrip(Action.KEEP[0])
    work = plan.timing.spec.own_schedule(), plan.timing.calendars, plan.dues[:1]
    return hashlib.sha256(repr((plan.trigger.revision_id, work, actions)).encode()).hexdigest()[:20]


@needs(Role.VIEWER)
def backfill_page(request: Request, backfill_id: int) -> HttpResponse:
    backfill, now = find_backfill(backfill_id), request.now
    [progress] = progress_of([backfill])
    context = {
        "backfill": backfill,
        "progress": progress,
        "counts": sorted(progress.counts.items()),
        "hold": backfill.next_due_at and Pauses(now).hold_on(backfill.trigger, now),
        **run_rows(RunFilter(backfill_id=backfill.pk), None, now),
    }
    return render(request, "schedapp/backfills/backfill.html", context)


@action(Role.OPERATOR)
def cancel(request: Request, backfill_id: int) -> None:
    cancel_backfill(find_backfill(backfill_id), request.actor, request.now)
