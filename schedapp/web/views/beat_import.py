"""See what the project's celery beat sends, import it, and switch over or back."""

import json
from datetime import datetime
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from schedapp.engine.access import Role
from schedapp.engine.definitions.beat_import import IF_KILLED, import_beat
from schedapp.engine.definitions.beat_return import switch_back
from schedapp.importers.beat_project import Call, TaskJob
from schedapp.spec.preview.fires import preview
from schedapp.spec.problems import InvalidInput, NeedsConfirmation
from schedapp.web.middleware.access import Request, needs

_MOST_JOBS = 100
_MOST_CALLS = 5
_MOST_NOTICES = 50


@needs(Role.EDITOR)
@never_cache
def beat_import(request: Request) -> HttpResponse:
    context: dict[str, Any] = {}
    if request.method == "POST":
        switch_over = "switch_over" in request.POST
        try:
            if "switch_back" in request.POST:
                return _switch_back(request)
            done = import_beat(request.actor, switch_over=switch_over, confirmed=request.POST.get("shown") != "0")
        except NeedsConfirmation as error:
            context["refusal"] = f"Nothing was changed. {error} Look it over, then switch over."
        except InvalidInput as error:
            context["refusal"] = str(error)
        else:
            messages.success(request, done.summary(switch_over))
            return redirect("schedapp:triggers")
    try:
        plan = import_beat(request.actor, switch_over=True, dry_run=True)
    except InvalidInput as error:
        context["refusal"] = str(error)
    else:
        context |= {
            "plan": plan,
            "if_killed": IF_KILLED,
            "jobs": [_shown_job(job, plan.now) for job in plan.jobs[:_MOST_JOBS]],
            "unshown": len(plan.jobs[_MOST_JOBS:]),
            "notices": plan.notices[:_MOST_NOTICES],
            "unshown_notices": len(plan.notices[_MOST_NOTICES:]),
        }
    return render(request, "schedapp/importing/beat.html", context, status=422 if request.method == "POST" else 200)


def _switch_back(request: Request) -> HttpResponse:
    done = switch_back(request.actor)
    messages.success(request, done.summary())
    for notice in done.notices:
        messages.warning(request, str(notice))
    return redirect("schedapp:triggers")


def _shown_job(job: TaskJob, now: datetime) -> dict[str, Any]:
    return {
        "name": job.name,
        "options": _pairs({key: value for key, value in job.config.items() if (key, value) != ("task", job.name)}),
        "rows": [_shown_call(call, now) for call in job.calls[:_MOST_CALLS]],
        "unshown": len(job.calls[_MOST_CALLS:]),
    }


def _shown_call(call: Call, now: datetime) -> dict[str, Any]:
    return {
        "name": call.trigger["name"],
        "inputs": _pairs(call.trigger.get("inputs", {})),
        "description": preview(call.schedule, now, 1).description,
        "zone": call.schedule.timezone,
        "has_zone": "timezone" in call.trigger,
        "enabled": call.entry.enabled,
        "due": call.next_due,
        "is_overdue": call.is_owed(now),
    }


def _pairs(values: dict[str, Any]) -> str:
    return " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in values.items())[:200]
