"""Schedulers, workers, queues and pools; and how long history is kept."""

from django.db import connection
from django.http import HttpResponse
from django.shortcuts import render

from schedapp.engine.access import Role
from schedapp.engine.storage.prune import set_retention
from schedapp.models.clock import current_time
from schedapp.models.stored_settings import retention
from schedapp.reports.health.status import Fleet
from schedapp.spec.retention import ALWAYS_KEPT_RUNS, Retention
from schedapp.timetable.wording import counted
from schedapp.web.actions import action
from schedapp.web.middleware.access import Request, needs


@needs(Role.VIEWER)
def status(request: Request) -> HttpResponse:
    fleet = Fleet(current_time())
    context = {"now": fleet.now, "fleet": fleet, "retention": retention(), "always_kept": ALWAYS_KEPT_RUNS}
    return render(request, "schedapp/status.html", context | {"database": connection.display_name})


@needs(Role.ADMIN)
@action
def change_retention(request: Request) -> str:
    changes = {name: request.POST.get(name, "") for name in Retention.model_fields}
    kept = set_retention(changes, request.actor, current_time())
    return f"Logs are now kept for {counted(kept.log_days, 'day')}, and runs for {kept.run_days}."
