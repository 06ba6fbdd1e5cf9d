"""The editor: a new job with its trigger, a job's trigger, or a job. One address serves the form and its preview."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render

from schedapp.discovery import step_choices
from schedapp.engine.access import Role
from schedapp.models import Job, Trigger
from schedapp.models.job import WITHOUT_FILE
from schedapp.models.lookup import find_job, first_triggers
from schedapp.reports.upcoming.quiet_minute import quieter_minute
from schedapp.spec.events import AFTER, BY_SCHEDULE
from schedapp.spec.job import JobSpec
from schedapp.spec.preview.job_cautions import job_cautions
from schedapp.spec.problems import Conflict, InvalidInput, NeedsConfirmation
from schedapp.spec.trigger import TriggerSpec
from schedapp.timetable.lint.findings import Fix
from schedapp.timetable.wording import counted
from schedapp.web.editor.definition_form import opened_version
from schedapp.web.editor.draft import Draft
from schedapp.web.editor.errors import add_errors
from schedapp.web.editor.event_fields import complete_job_names
from schedapp.web.editor.preview_panel import Panel
from schedapp.web.editor.save_preview import event_preview, setting_changes, trigger_panel
from schedapp.web.editor.schedule_form import from_link
from schedapp.web.middleware.access import Request, needs

_MOST_PREVIEWED_TRIGGERS = 3


@needs(Role.EDITOR)
def new_trigger(request: Request) -> HttpResponse:
    return _edit(request, find_job(request.GET["job"]) if request.GET.get("job") else None, None)


@needs(Role.EDITOR)
def edit_trigger(request: Request, pk: int) -> HttpResponse:
    trigger = get_object_or_404(Trigger.objects.live().select_related("job__revision", "schedule"), pk=pk)
    return _edit(request, trigger.job, trigger)


@needs(Role.EDITOR)
def edit_job(request: Request, name: str) -> HttpResponse:
    return _edit(request, find_job(name), None, of_job=True)


@needs(Role.EDITOR)
def choices(request: Request) -> HttpResponse:
    """What the project has to run, for picker.js."""
    return JsonResponse(step_choices())


def _edit(request: Request, job: Job | None, trigger: Trigger | None, *, of_job: bool = False) -> HttpResponse:
    if job:
        request.actor.require_over(Role.EDITOR, job)
    now, is_post = request.now, request.method == "POST"
    # A link can fill in a new trigger's schedule, and nothing else: it must not choose what a job runs.
    linked = request.GET.copy()
    for key in [key for key in linked if "." in key or key in ("steps", "alerts", "do", "job") or trigger]:
        del linked[key]
    posted = request.POST if is_post else from_link(linked)
    draft, command = Draft(job, trigger, posted, request.actor, of_job=of_job), request.POST.get("do", "save")
    version = request.POST.get("version", str((trigger or job).version) if job else "")
    context: dict[str, Any] = {"draft": draft, "job": job, "trigger": trigger, "version": version}
    context |= {"is_new": trigger is None, "suggests_minute": True}
    if command == "quieter":
        return render(request, "schedapp/editor/quieter.html", _quieter(draft, now))
    if command == "preview":
        context["schedule_form"] = draft.trigger_form and draft.trigger_form.schedule
        if draft.trigger_form and draft.trigger_form.schedule.kind == AFTER:
            context["job_names"] = complete_job_names(draft.trigger_form.schedule["after_jobs"].data, job)
        return render(request, "schedapp/editor/live.html", context | _save_preview(draft, now))
    if is_post and command == "save":
        try:
            return _save(request, draft, now)
        except NeedsConfirmation:
            context["needs_yes"] = True
        except Conflict as error:
            context |= {"conflict": str(error), "version": job and (trigger or job).version}
        except InvalidInput as error:
            context["refused"] = add_errors(error, draft.field_at)
    # The preview gets a draft of its own, so that its errors are not shown as reasons why saving failed.
    context |= _save_preview(Draft(job, trigger, posted, request.actor, of_job=of_job), now)
    edited = job if of_job else trigger
    context["managed_by"] = edited.source if edited and edited.source not in WITHOUT_FILE else ""
    return render(request, "schedapp/editor/edit.html", context, status=422 if is_post and command == "save" else 200)


def _save(request: Request, draft: Draft, now: datetime) -> HttpResponse:
    version = opened_version(request.POST) if draft.job else None
    name, result = draft.save(request.actor, now, version, "confirmed" in request.POST)
    starting = f" It starts {counted(result.starts_at_once, 'run')} now." if result.starts_at_once else ""
    messages.success(request, f"Saved {name}.{starting}" if result.changes else "Nothing was changed.")
    for notice in result.notices:
        messages.warning(request, notice)
    return redirect("schedapp:trigger", draft.trigger.pk) if draft.trigger else redirect("schedapp:job", name)


def _save_preview(draft: Draft, now: datetime) -> dict[str, Any]:
    context: dict[str, Any] = {"problems": []}
    job, form, steps = draft.job, draft.trigger_form, None
    if draft.job_form:
        try:
            # A job that has no name yet can still be previewed.
            spec = JobSpec.parse({"name": "unnamed"} | draft.job_form.value())
            steps = spec.resolved_steps()
            context["cautions"] = [] if job else list(job_cautions(steps, [], []))
        except InvalidInput as error:
            found = add_errors(error, draft.job_form.field_at)
            # A new job is still being typed, so its empty fields are not worth a mention.
            context |= {"problems": [item for item in found if job or not item.is_unfilled], "is_stale": bool(job)}
    if job and steps is not None:
        triggers = first_triggers(job)
        specs = {item: item.spec() for item in triggers if item.is_readable()}
        following = [item for item in specs if item.has_clock and not specs[item].revision]
        context["cautions"] = list(job_cautions(steps, list(specs.values()), job.current.steps))
        context["changes"], context["more_changes"] = setting_changes(job, spec)
        context["triggers"] = triggers
        # After the first few, a trigger is shown only if a step's window gives it trouble.
        checked = following if any("window" in step for step in steps) else following[:_MOST_PREVIEWED_TRIGGERS]
        panels = [
            (item, replace(trigger_panel(specs[item], item.schedule, now, job, item, steps), job_form=draft.job_form))
            for item in checked
        ]
        context["panels"] = panels[:_MOST_PREVIEWED_TRIGGERS] + [
            (item, panel) for item, panel in panels[_MOST_PREVIEWED_TRIGGERS:] if panel.window_warnings
        ]
    if form and form.is_wanted:
        try:
            schedule, declared = form.schedule.schedule(), TriggerSpec.parse(form.value())
            if declared.automation != BY_SCHEDULE:
                return context | event_preview(declared, schedule, now, job, draft.trigger)
            panel = trigger_panel(declared, schedule, now, job, draft.trigger, steps)
            panel.form, panel.job_form = None if schedule.name else form.schedule, draft.job_form
            context |= {"panel": panel, "shared": schedule if schedule.name else None}
        except InvalidInput as error:
            context |= {"problems": add_errors(error, form.field_at) + context["problems"], "is_stale": True}
    return context


def _quieter(draft: Draft, now: datetime) -> dict[str, Any]:
    """Suggest a quieter minute. The page asks for this after the preview has shown, since it reads every trigger."""
    panel: Panel | None = _save_preview(draft, now).get("panel")
    own = draft.trigger.pk if draft.trigger else None
    if panel and (found := quieter_minute(panel.preview.spec, panel.preview.table, now, own)):
        return {"quieter": found, "sets": panel.fix_json(Fix("", {"cron": found.cron}))}
    return {}
