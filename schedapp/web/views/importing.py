"""Paste another scheduler's file, see what it becomes, then save it."""

import hashlib
import json
from datetime import datetime
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from schedapp.engine.access import Role
from schedapp.engine.accounts.teams import teams_with_role
from schedapp.engine.definitions.text_import import import_text
from schedapp.importers.options import ImportOptions
from schedapp.importers.result import Imported, schedule_of
from schedapp.importers.sources import Source
from schedapp.spec.preview.fires import preview
from schedapp.timetable.wording import counted
from schedapp.web.forms.importing import ImportForm
from schedapp.web.middleware.access import Request, needs

_MOST_SHOWN = 300


@needs(Role.EDITOR)
@never_cache
def importing(request: Request) -> HttpResponse:
    now, actor = request.now, request.actor
    form = ImportForm.for_request(request)
    form.offer_teams(teams_with_role(actor, Role.EDITOR), none="None" if actor.can_edit else "")
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        with form.showing_refusals():
            text, options, approved = form.cleaned_data["text"], form.options(), form.cleaned_data["save"]
            source, found = import_text(text, options, actor, now, dry_run=True)
            seen = hashlib.sha256(json.dumps(found.jobs).encode()).hexdigest()
            # Only what has been shown is saved. After an edit, the same button shows the new preview.
            if found.jobs and approved == seen:
                total = len(import_text(text, options, actor, now, dry_run=False)[1].jobs)
                messages.success(request, f"Imported {counted(total, 'job')}. {_next_step(source, options)}")
                return redirect("schedapp:triggers")
            context |= {"source": source, "options": options}
            context |= {"found": found, "seen": seen, "has_changed": bool(approved), **_shown(found, now)}
    return render(request, "schedapp/importing/paste.html", context)


def _next_step(source: Source, options: ImportOptions) -> str:
    if options.external:
        return "Each job's page has the lines that make it report here."
    if options.paused:
        return f"Resume the triggers once {source.runs_in} has stopped running them."
    return f"Stop {source.runs_in} running them."


def _shown(found: Imported, now: datetime) -> dict[str, Any]:
    rows, by_place = [], {}
    for place, job in zip(found.places[:_MOST_SHOWN], found.jobs, strict=False):
        coming = [preview(schedule_of(trigger), now, 1) for trigger in job["triggers"][:_MOST_SHOWN]]
        notes = [warning.message for each in coming for warning in each.warnings]
        rows.append({"place": place, "job": job, "steps": job.get("steps", [job]), "coming": coming, "notes": notes})
        by_place[place] = notes
    others = []
    for notice in found.notices:
        if notice.place in by_place and not notice.is_left_out:
            by_place[notice.place].append(f"{notice.message}.")
        else:
            others.append(notice)
    is_whole = len(found.jobs) <= _MOST_SHOWN
    return {
        "rows": rows,
        "unshown": len(found.jobs) - len(rows),
        "notices": others[:_MOST_SHOWN],
        "unshown_notices": len(others[_MOST_SHOWN:]),
        "yaml": found.as_yaml() if found.jobs and is_whole else "",
    }
