"""The list of jobs, one job's page, and its revisions."""

from datetime import datetime
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from schedapp.engine.access import Role
from schedapp.engine.definitions import edit
from schedapp.engine.operations.run_now import start_run
from schedapp.models import Backfill, Job, Run, Trigger
from schedapp.models.enums import RunKind
from schedapp.models.fields import has_label
from schedapp.models.job import WITHOUT_FILE
from schedapp.models.lookup import find_job, find_revision, first_triggers
from schedapp.models.queries.estimates import read_links
from schedapp.models.scope import of_teams
from schedapp.reports.catalog.code_place import steps_by_place
from schedapp.reports.catalog.revisions import as_yaml, revision_before, revision_diff, stored_files
from schedapp.reports.catalog.search import matching_jobs
from schedapp.reports.history.backfill_progress import progress_of
from schedapp.reports.history.job_statistics import job_statistics
from schedapp.reports.history.job_trends import job_trends
from schedapp.reports.history.logs import log_before
from schedapp.reports.upcoming.fires import Pauses, next_fire
from schedapp.reports.upcoming.outlook import outlooks
from schedapp.spec.events import EVENT_INPUTS
from schedapp.web.actions import action
from schedapp.web.charts.run_grid import RunGrid
from schedapp.web.charts.step_graph import StepGraph
from schedapp.web.charts.trends import TrendCharts
from schedapp.web.forms.filters import JobFilter
from schedapp.web.forms.run_now import RunForm
from schedapp.web.forms.runs import JobQuery, RevertForm
from schedapp.web.links import attempt_url, backfill_offer
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.external import reports_panel
from schedapp.web.presenters.run import RunView, shown_state
from schedapp.web.presenters.teams import narrowed_to
from schedapp.web.presenters.terminal import Terminal

_PAGE_SIZE = 50
_MOST_TRIGGERS = 50
_MOST_DELAYED = 5
_LAST_LINES = 8
_STEPS_WRITTEN_OUT = 30


@needs(Role.VIEWER)
def job_list(request: Request) -> HttpResponse:
    query, now = JobFilter.lenient(request.GET), request.now
    jobs = matching_jobs(query["q"], sources_too=True).filter(of_teams(narrowed_to(request)))
    for label in query["label"]:
        jobs = jobs.filter(has_label(label))
    if query["show"] == "failing":
        jobs = jobs.filter(failing=True)
    page = Paginator(jobs.order_by("name").values_list("pk", flat=True), _PAGE_SIZE).get_page(request.GET.get("page"))

    latest = Run.objects.history().filter(job=OuterRef("pk")).order_by("-scheduled_for", "-id").values("pk")[:1]
    shown = list(
        Job.objects.filter(pk__in=list(page))
        .annotate(last_run_id=Subquery(latest))
        .prefetch_related("team")
        .order_by("name")
    )
    last_runs = Run.objects.defer("settings").in_bulk([job.last_run_id for job in shown if job.last_run_id])
    pauses = Pauses(now)
    coming = outlooks([job.pk for job in shown], now, pauses)
    rows = [
        {
            "job": job,
            "last_run": last_runs.get(job.last_run_id),
            "is_suspended": pauses.suspension_of(job.pk) is not None,
            **coming[job.pk]._asdict(),
        }
        for job in shown
    ]
    context = {
        "rows": rows,
        "page": page,
        "labels": query["label"] or [""],
        "is_filtered": any(query.values()),
        "has_map": bool(read_links()),
    }
    template = "schedapp/jobs/results.html" if request.htmx.target == "jobs" else "schedapp/jobs/list.html"
    return render(request, template, context)


@needs(Role.VIEWER)
def job_page(request: Request, name: str) -> HttpResponse:
    job, now, query = find_job(name, deleted_too=True), request.now, JobQuery.lenient(request.GET)
    context: dict[str, Any] = {"job": job}
    if request.htmx.target != "selected-run":
        context |= {"grid": RunGrid(job, now, request.GET.get("page")), "statistics": job_statistics(job)}
    if request.htmx.target == "run-grid":
        return render(request, "schedapp/jobs/grid.html", context)
    runs = job.runs.select_related("trigger", "revision")
    chosen = query["run"] and runs.filter(pk=query["run"]).first()
    if run := chosen or runs.history().order_by("-scheduled_for", "-id").first():
        context |= _selected(run, query["step"], now)
    if request.htmx.target == "selected-run":
        return render(request, "schedapp/jobs/selected.html", context)

    pauses, triggers, plan = Pauses(now), job.triggers.filter(deleted_at=None), job.current.plan
    listed = first_triggers(job, _MOST_TRIGGERS)
    delayed = job.runs.delayed().filter(finished_at=None)  # So as not to read history.
    delayed_count = delayed.count()
    context |= {
        "triggers": [(trigger, next_fire(trigger, now, pauses), pauses.status(trigger, now)) for trigger in listed],
        "trigger_count": len(listed) if len(listed) < _MOST_TRIGGERS else triggers.count(),
        "reports": reports_panel(job, request.actor),
        "delayed": [(run, pauses.start_of(run)) for run in _soonest(delayed)] if delayed_count else [],
        "delayed_count": delayed_count,
        "suspension": pauses.suspension_of(job.pk),
        "code_places": steps_by_place(plan.steps),
        "graph": len(plan.steps) > 1 and StepGraph(plan),
        "definition": len(plan.steps) <= _STEPS_WRITTEN_OUT
        and as_yaml(job.current.definition, request.actor.edits(job)),
        "revisions": job.revisions.defer("definition", "steps").order_by("-number")[:5],
        "backfills": progress_of(Backfill.objects.filter(trigger__job=job).order_by("-pk")[:5]),
        "is_from_file": job.source not in WITHOUT_FILE,
    }
    return render(request, "schedapp/jobs/job.html", context)


@needs(Role.VIEWER)
def trends(request: Request, name: str) -> HttpResponse:
    """This part is loaded once, apart from the page, which is drawn again every few seconds."""
    job = find_job(name, deleted_too=True)
    if not request.htmx:
        return redirect(f"{reverse('schedapp:job', args=[job.name])}#trends")
    found = job_trends(job, request.now)
    return render(request, "schedapp/jobs/trends.html", {"job": job, "trends": found, "drawing": TrendCharts(found)})


def _soonest(delayed: QuerySet[Run]) -> QuerySet[Run]:
    # By id, or the database would find them in order by reading the job's whole history.
    runs = Run.objects.filter(pk__in=delayed.values("pk"))
    return runs.select_related("trigger").order_by("scheduled_for", "id")[:_MOST_DELAYED]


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
    request.actor.require_over(Role.OPERATOR, job)
    triggers = Trigger.objects.live().filter(job=job).order_by("name")
    if "trigger" in request.GET:  # If it is empty, the job itself was chosen.
        trigger = triggers.filter(pk=JobQuery.lenient(request.GET)["trigger"]).first()
    else:  # Whoever runs a failing job wants to see that what failed now works.
        trigger = triggers.filter(failing=True).first()
        if not trigger and not triggers.exclude(automation__in=list(EVENT_INPUTS)).exists():
            trigger = triggers.first()  # The job counts on being given a file or a body.
    if request.GET.get("trigger") and not trigger:
        raise Http404(f"the job {job} has no such trigger")
    form = RunForm.for_request(request, target=trigger or job, now=request.now)
    if form.is_valid():
        with form.showing_refusals():
            options = {name: form.cleaned_data[name] for name in ("overwrite_cache", "at")}
            run = start_run(trigger or job, request.actor, request.now, form.inputs(), **options)
            return redirect("schedapp:run", run.pk)
    listed = triggers.order_by("-failing", "name")[:_MOST_TRIGGERS]
    context = {"job": job, "trigger": trigger, "triggers": listed, "form": form}
    return render(request, "schedapp/jobs/run_now.html", context, status=400 if form.is_bound else 200)


@action(Role.EDITOR)
def delete(request: Request, name: str) -> HttpResponse:
    job = find_job(name)
    edit.delete(job, request.actor, request.now)
    messages.success(request, f"Deleted {job}. Its run history stays.")
    return redirect("schedapp:jobs")


@needs(Role.VIEWER)
def revision_page(request: Request, name: str, number: int) -> HttpResponse:
    job = find_job(name, deleted_too=True)
    request.actor.require_over(Role.VIEWER, job)
    revision, reveal = find_revision(job, number), request.actor.edits(job)
    previous = revision_before(revision)
    others = Paginator(job.revisions.defer("definition", "steps").order_by("-number"), 20)
    context = {
        "job": job,
        "revision": revision,
        "previous": previous,
        "changes": previous and revision_diff(previous, revision, reveal),
        "is_different": revision.definition != job.current.definition,
        "undoing": revision != job.current and revision_diff(job.current, revision, reveal),
        "definition": as_yaml(revision.definition, reveal),
        "files": list((stored_files(revision) or {}).items()) if reveal else [],
        "page": others.get_page(request.GET.get("page") or (job.current.number - number) // others.per_page + 1),
        "is_from_file": job.source not in WITHOUT_FILE,
    }
    return render(request, "schedapp/jobs/revision.html", context)


@action(Role.EDITOR)
def revert(request: Request, name: str, number: int) -> HttpResponse:
    job = find_job(name)
    edit.revert_job(job, number, request.actor, request.now, RevertForm.lenient(request.POST)["version"] or 0)
    messages.success(request, f"{job} is as it was in revision {number}. That is now {find_job(name).current}.")
    return redirect("schedapp:job", job.name)
