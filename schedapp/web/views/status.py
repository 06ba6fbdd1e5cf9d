"""Schedulers, workers, queues and pools; and how long history is kept."""

from django.http import HttpResponse
from django.shortcuts import render

from schedapp.engine.access import Role
from schedapp.engine.storage.prune import set_retention
from schedapp.models import Run
from schedapp.models.installation import retention
from schedapp.models.sql import connection
from schedapp.reports.health.status import Fleet
from schedapp.reports.health.token_workers import worker_statuses
from schedapp.spec.retention import ALWAYS_KEPT_RUNS
from schedapp.timetable.wording import counted
from schedapp.web.actions import action
from schedapp.web.forms.management import RetentionForm
from schedapp.web.middleware.access import Request, needs


@needs(Role.VIEWER)
def status(request: Request) -> HttpResponse:
    kept, has_calls = retention(), Run.objects.task_calls().exists()
    form = RetentionForm(initial=kept.model_dump())
    if not has_calls:
        del form.fields["task_days"]
    context = {
        "fleet": Fleet(request.now),
        "workers": list(worker_statuses(request.now, revoked_at=None).values()),
        "database": connection.display_name,
        "retention": kept,
        "always_kept": ALWAYS_KEPT_RUNS,
        "has_calls": has_calls,
        "form": form,
    }
    return render(request, "schedapp/status.html", context)


@action(Role.ADMIN)
def change_retention(request: Request) -> str:
    given = {key: days for key, days in RetentionForm(request.POST).values().items() if days is not None}
    kept = set_retention(given, request.actor, request.now)
    return f"Logs are now kept for {counted(kept.log_days, 'day')}, and runs for {kept.run_days}."
