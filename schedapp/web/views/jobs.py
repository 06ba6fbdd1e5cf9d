"""The list of jobs."""

from collections import defaultdict

from django.core.paginator import Paginator
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import render

from schedapp.engine.access import Role
from schedapp.models import Job, Run, Trigger
from schedapp.models.clock import current_time
from schedapp.models.fields import has_label
from schedapp.models.trigger_status import RESUMABLE
from schedapp.reports.catalog.job_search import matching_jobs
from schedapp.reports.upcoming.fires import Pauses, next_fire
from schedapp.web.forms.filters import JobFilter
from schedapp.web.middleware.access import Request, needs

PAGE_SIZE = 50


@needs(Role.VIEWER)
def job_list(request: Request) -> HttpResponse:
    query, now = JobFilter.lenient(request.GET), current_time()
    jobs = matching_jobs(query["q"], sources_too=True)
    for label in query["label"]:
        jobs = jobs.filter(has_label(label))
    if query["show"] == "failing":
        jobs = jobs.filter(failing=True)
    page = Paginator(jobs.order_by("name").values_list("pk", flat=True), PAGE_SIZE).get_page(request.GET.get("page"))

    latest = Run.objects.filter(job=OuterRef("pk")).order_by("-scheduled_for", "-id").values("pk")[:1]
    shown = list(Job.objects.filter(pk__in=list(page)).annotate(last_run_id=Subquery(latest)).order_by("name"))
    last_runs = Run.objects.defer("settings").in_bulk([job.last_run_id for job in shown if job.last_run_id])
    triggers, pauses = defaultdict(list), Pauses(now)
    for trigger in Trigger.objects.live().filter(job__in=shown).select_related("schedule").order_by("pk"):
        triggers[trigger.job_id].append(trigger)
    rows = [
        {
            "job": job,
            "last_run": last_runs.get(job.last_run_id),
            "triggers": triggers[job.pk],
            "is_paused": triggers[job.pk] and all(pauses.status(t, now) in RESUMABLE for t in triggers[job.pk]),
            "is_suspended": pauses.suspension_of(job.pk) is not None,
            "next_fire": min(filter(None, (next_fire(t, now, pauses) for t in triggers[job.pk])), default=None),
        }
        for job in shown
    ]
    context = {
        "rows": rows,
        "page": page,
        "now": now,
        "labels": query["label"] or [""],
        "is_filtered": any(query.values()),
    }
    return render(
        request, "schedapp/jobs/results.html" if request.htmx.target == "jobs" else "schedapp/jobs/list.html", context
    )
