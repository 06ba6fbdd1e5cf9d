"""One revision of a job: how it differs from the one before, and putting the job back to it."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render

from schedapp.engine.access import Role
from schedapp.engine.definitions import edit
from schedapp.models.clock import current_time
from schedapp.models.job import BROWSER
from schedapp.models.lookup import find_job, find_revision
from schedapp.reports.catalog.revisions import as_yaml, revision_before, revision_diff
from schedapp.web.actions import action
from schedapp.web.forms.runs import RevertForm
from schedapp.web.middleware.access import Request, needs


@needs(Role.VIEWER)
def revision_page(request: Request, name: str, number: int) -> HttpResponse:
    job, reveal = find_job(name, deleted_too=True), request.actor.can_edit
    revision = find_revision(job, number)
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
        "page": others.get_page(request.GET.get("page") or (job.current.number - number) // others.per_page + 1),
        "is_from_file": job.source != BROWSER,
    }
    return render(request, "schedapp/jobs/revision.html", context)


@needs(Role.EDITOR)
@action
def revert(request: Request, name: str, number: int) -> HttpResponse:
    job = find_job(name)
    edit.revert_job(job, number, request.actor, current_time(), RevertForm.lenient(request.POST)["version"] or 0)
    messages.success(request, f"{job} is as it was in revision {number}. That is now {find_job(name).current}.")
    return redirect("schedapp:job", job.name)
