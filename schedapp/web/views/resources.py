"""Named schedules, calendars and pools: their list, their forms, and deleting one."""

from datetime import datetime
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from schedapp.engine.access import Role
from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy.removal import first_dependent
from schedapp.models import Calendar, Pool, Schedule, Trigger
from schedapp.models.job import BROWSER
from schedapp.models.references import RESOURCE_MODELS, triggers_using
from schedapp.spec.calendar import CalendarSpec
from schedapp.spec.preview.fires import preview
from schedapp.spec.problems import Conflict, InvalidInput, NeedsConfirmation
from schedapp.spec.schedule import ScheduleSpec
from schedapp.web.editor.definition_form import opened_version
from schedapp.web.editor.errors import add_errors
from schedapp.web.editor.preview_panel import Panel
from schedapp.web.editor.resource_forms import Resource, ResourceForm, coming_closures
from schedapp.web.editor.save_preview import trigger_panel
from schedapp.web.editor.schedule_form import ScheduleForm
from schedapp.web.editor.shared_diff import shared_diff
from schedapp.web.middleware.access import Request, needs

_PAGE_SIZE = 50


@needs(Role.VIEWER)
def resource_list(request: Request) -> HttpResponse:
    trigger_count = Count("triggers", filter=Q(triggers__deleted_at=None))
    named = Schedule.objects.named().annotate(trigger_count=trigger_count).order_by("name")
    page = Paginator(named, _PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "schedules": [(row, _readable(row)) for row in page],
        "calendars": [(row, CalendarSpec.parse(row.definition)) for row in Calendar.objects.order_by("name")],
        "pools": Pool.objects.order_by("name"),
    }
    return render(request, "schedapp/editor/resource_list.html", context)


@needs(Role.EDITOR)
def edit_resource(request: Request, key: str, **reference: Any) -> HttpResponse:
    row, now = _find(key, reference) if reference else None, request.now
    posted, command = request.POST if request.method == "POST" else None, request.POST.get("do", "save")
    form, version = ResourceForm(key, row, posted), request.POST.get("version", row.version if row else "")
    context: dict[str, Any] = {"form": form, "row": row, "noun": key[:-1], "version": version}
    if command == "preview":
        context["schedule_form"] = form.schedule
        return render(request, "schedapp/editor/live.html", context | _save_preview(form, now))
    is_saving = posted is not None and command == "save"
    if is_saving:
        try:
            opened_at = opened_version(request.POST) if row else None
            result = form.save(request.actor, now, opened_at, "confirmed" in request.POST)
        except NeedsConfirmation:
            context["needs_yes"] = True
        except Conflict as error:
            context |= {"conflict": str(error), "version": row and row.version}
        except InvalidInput as error:
            context["refused"] = add_errors(error, form.field_at)
        else:
            messages.success(request, f"Saved {form.value()['name']}." if result.changes else "Nothing was changed.")
            for notice in result.notices:
                messages.warning(request, notice)
            return redirect("schedapp:resources")
    context |= _save_preview(ResourceForm(key, row, posted), now) | _dependents(row)
    context["delete_url"] = row and reverse(f"schedapp:{key[:-1]}-delete", kwargs=reference)
    context["managed_by"] = row.source if row and row.source != BROWSER else ""
    return render(request, "schedapp/editor/resource_edit.html", context, status=422 if is_saving else 200)


@needs(Role.EDITOR)
def delete_resource(request: Request, key: str, **reference: Any) -> HttpResponse:
    row = _find(key, reference)
    if request.method != "POST":
        context = {"row": row, "noun": key[:-1], "user_of_it": first_dependent(row)}
        return render(request, "schedapp/editor/resource_delete.html", context | _dependents(row))
    try:
        edit.delete(row, request.actor, request.now)
        messages.success(request, f"Deleted {row}.")
    except InvalidInput as error:
        messages.error(request, str(error))
    return redirect("schedapp:resources")


def _find(key: str, reference: dict[str, Any]) -> Resource:
    row: Resource = get_object_or_404(RESOURCE_MODELS[key].objects.exclude(name=None), **reference)
    return row


def _readable(row: Schedule) -> ScheduleSpec | None:
    try:
        return ScheduleSpec.parse(row.definition)
    except InvalidInput:
        return None


def _triggers_of(row: Resource | None) -> QuerySet[Trigger]:
    triggers = triggers_using(row) if row else Trigger.objects.none()
    return triggers.select_related("job__revision", "schedule").order_by("job__name", "name")


def _dependents(row: Resource | None) -> dict[str, Any]:
    triggers = _triggers_of(row)
    count = triggers.count()
    return {
        "dependents": triggers[:_PAGE_SIZE],
        "dependent_count": count,
        "more_dependents": max(0, count - _PAGE_SIZE),
    }


def _save_preview(form: ResourceForm, now: datetime) -> dict[str, Any]:
    try:
        if form.schedule:
            return _schedule_preview(form.schedule, _triggers_of(form.row), now)
        if form.key == "calendars":
            return _calendar_preview(form, _triggers_of(form.row), now)
    except InvalidInput as error:
        return {"problems": add_errors(error, form.field_at), "is_stale": True}
    return {}


def _schedule_preview(form: ScheduleForm, triggers: QuerySet[Trigger], now: datetime) -> dict[str, Any]:
    schedule, first = form.schedule(), triggers.first()
    diff = shared_diff(triggers, lambda _: schedule, now)
    if first is None or not first.is_readable():
        panel = Panel(preview(ScheduleSpec.parse(schedule.definition), now, calendars=schedule.calendars))
    else:
        panel = trigger_panel(first.spec(), schedule, now, first.job, first)
        own_notes = [note for note in panel.notes if note not in diff.moved_skips]
        panel.diff, panel.notes = None, [f"As the trigger {first} will follow it.", *own_notes]
    panel.form = form
    return {"panel": panel, "shared_diff": diff}


def _calendar_preview(form: ResourceForm, triggers: QuerySet[Trigger], now: datetime) -> dict[str, Any]:
    calendar = CalendarSpec.parse(form.value() | {"name": str(form.row or "calendar")})  # A rename moves no fire.
    new = {calendar.name: calendar.written()}
    diff = shared_diff(triggers, lambda old: Schedule(definition=old.definition, calendars=old.calendars | new), now)
    return {"calendar": calendar, "days": coming_closures(calendar, now.date()), "shared_diff": diff}
