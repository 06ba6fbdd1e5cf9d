"""Paste a crontab, see what it becomes, then save it."""

import hashlib
import json
from datetime import datetime
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from schedapp.engine.access import Role
from schedapp.engine.definitions.crontab_import import import_crontab
from schedapp.importers.result import Imported
from schedapp.spec.preview.fires import preview
from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.wording import counted
from schedapp.web.forms.management import CrontabForm
from schedapp.web.middleware.access import Request, needs

_MOST_SHOWN = 300


@needs(Role.EDITOR)
@never_cache
def importing(request: Request) -> HttpResponse:
    now, form = request.now, CrontabForm.for_request(request)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        with form.showing_refusals():
            text, options, approved = form.cleaned_data["text"], form.options(), form.cleaned_data["save"]
            found = import_crontab(text, options, request.actor, now, dry_run=True)
            seen = hashlib.sha256(json.dumps(found.jobs).encode()).hexdigest()
            # Only what has been shown is saved. After an edit, the same button shows the new preview.
            if found.jobs and approved == seen:
                total = len(import_crontab(text, options, request.actor, now, dry_run=False).jobs)
                advice = "Resume the triggers once cron has stopped" if options.paused else "Stop cron"
                messages.success(request, f"Imported {counted(total, 'job')}. {advice} running these lines.")
                return redirect("schedapp:triggers")
            context |= {"found": found, "seen": seen, "has_changed": bool(approved), **_shown(found, now)}
    return render(request, "schedapp/importing/crontab.html", context)


def _shown(found: Imported, now: datetime) -> dict[str, Any]:
    rows: dict[str, dict[str, Any]] = {}
    for place, job in zip(found.places[:_MOST_SHOWN], found.jobs, strict=False):
        schedule = ScheduleSpec.parse({key: job["triggers"][0][key] for key in ("cron", "timezone")})
        coming = preview(schedule, now, 1)
        rows[place] = {"place": place, "job": job, "coming": coming, "notes": [w.message for w in coming.warnings]}
    others = []
    for notice in found.notices:
        if notice.place in rows:
            rows[notice.place]["notes"].append(f"{notice.message}.")
        else:
            others.append(notice)
    is_whole = len(found.jobs) <= _MOST_SHOWN
    return {
        "rows": list(rows.values()),
        "unshown": len(found.jobs) - len(rows),
        "notices": others[:_MOST_SHOWN],
        "unshown_notices": len(others[_MOST_SHOWN:]),
        "yaml": found.as_yaml() if found.jobs and is_whole else "",
    }
