"""One job: its last runs, steps, triggers and revisions; and starting or deleting it."""

from datetime import datetime
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render

from schedapp.engine.access import Role
from schedapp.engine.definitions import edit
from schedapp.engine.operations.run_now import start_run
from schedapp.models import Backfill, Run, Trigger
from schedapp.models.clock import current_time
from schedapp.models.enums import RunKind
from schedapp.models.job import BROWSER
from schedapp.models.lookup import find_job
from schedapp.reports.catalog.revisions import as_yaml
from schedapp.reports.history.backfill_progress import progress_of
from schedapp.reports.history.job_statistics import job_statistics
from schedapp.reports.history.logs import log_before
from schedapp.reports.upcoming.fires import Pauses, next_fire
from schedapp.spec.problems import InvalidInput
from schedapp.web.actions import action
from schedapp.web.charts.run_grid import RunGrid
from schedapp.web.charts.step_graph import StepGraph
from schedapp.web.forms.run_now import RunForm
from schedapp.web.forms.runs import JobQuery
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.backfill_links import backfill_offer
from schedapp.web.presenters.log import attempt_url
from schedapp.web.presenters.run import RunView, shown_state
from schedapp.web.presenters.terminal import Terminal

_MOST_TRIGGERS = 50
_LAST_LINES = 8
_STEPS_WRITTEN_OUT = 30


@needs(Role.VIEWER)
def job_page(request: Request, name: str) -> HttpResponse:
    job, now, query = find_job(name, deleted_too=True), current_time(), JobQuery.lenient(request.GET)
    context: dict[str, Any] = {"job": job, "now": now}
    if request.htmx.target != "selected-run":
        context |= {"grid": RunGrid(job, now, request.GET.get("page")), "statistics": job_statistics(job)}
    if request.htmx.target == "run-grid":
        return render(request, "schedapp/jobs/grid.html", context)
    runs = job.runs.select_related("trigger", "revision")
    if run := runs.filter(pk=query["run"] or 0).first() or runs.order_by("-scheduled_for", "-id").first():
        context |= _selected(run, query["step"], now)
    if request.htmx.target == "selected-run":
        return render(request, "schedapp/jobs/selected.html", context)

    pauses, triggers, plan = Pauses(now), job.triggers.filter(deleted_at=None), job.current.plan
    listed = triggers.select_related("schedule").order_by("name")[:_MOST_TRIGGERS]
    context |= {
        "triggers": [(trigger, next_fire(trigger, now, pauses), pauses.status(trigger, now)) for trigger in listed],
        "trigger_count": triggers.count(),
        "suspension": pauses.suspension_of(job.pk),
        "graph": len(plan.steps) > 1 and StepGraph(plan),
        "definition": len(plan.steps) <= _STEPS_WRITTEN_OUT and as_yaml(job.current.definition, request.actor.can_edit),
        "revisions": job.revisions.defer("definition", "steps").order_by("-number")[:5],
        "backfills": progress_of(Backfill.objects.filter(trigger__job=job).order_by("-pk")[:5]),
        "is_from_file": job.source != BROWSER,
    }
    return render(request, "schedapp/jobs/job.html", context)


def _selected(run: Run, step: str, now: datetime) -> dict[str, Any]:
    if run.kind == RunKind.SKIP:
        return {"run": run, "backfill": backfill_offer(run)}
    view = RunView(run, now)
    step, attempt = view.choose(step, None)
    context: dict[str, Any] = {"run": run, "view": view, "step": step, "attempt": attempt}
    if attempt:
        terminal, lines = Terminal(), log_before(attempt.pk).lines[-_LAST_LINES:]
        context |= {"state": shown_state(attempt), "log_url": attempt_url(attempt)}
        context["lines"] = [terminal.html(line.text[:500]) for line in lines]
    return context


@needs(Role.OPERATOR)
def run_now(request: Request, name: str) -> HttpResponse:
    job = find_job(name)
    triggers = Trigger.objects.live().filter(job=job).order_by("name")
    trigger = triggers.filter(pk=JobQuery.lenient(request.GET)["trigger"]).first()
    if request.GET.get("trigger") and not trigger:
        raise Http404(f"{job} has no such trigger")
    form = RunForm.for_request(request, target=trigger or job)
    if form.is_valid():
        try:
            overwrite = form.cleaned_data["overwrite_cache"]
            run = start_run(trigger or job, request.actor, current_time(), form.inputs(), overwrite_cache=overwrite)
            return redirect("schedapp:run", run.pk)
        except InvalidInput as error:
            form.refuse(error)
    context = {"job": job, "trigger": trigger, "triggers": triggers[:_MOST_TRIGGERS], "form": form}
    return render(request, "schedapp/jobs/run_now.html", context, status=400 if form.is_bound else 200)


@needs(Role.EDITOR)
@action
def delete(request: Request, name: str) -> HttpResponse:
    job = find_job(name)
    edit.delete(job, request.actor, current_time())
    messages.success(request, f"Deleted {job}. Its run history stays.")
    return redirect("schedapp:jobs")
