"""Try a schedule without saving it. Everything is in the address, so the page can be shared."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.http import HttpResponse
from django.shortcuts import render
from django_htmx.http import replace_url

from schedapp.engine.access import Role
from schedapp.models import Schedule, Trigger
from schedapp.models.references import triggers_using
from schedapp.reports.upcoming.fires import Pauses
from schedapp.spec.preview.fires import PreviewRequest, preview
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.instants import to_instant
from schedapp.timetable.wording import local_moment
from schedapp.timetable.zones import get_zone
from schedapp.web.editor.definition_form import DefinitionForm
from schedapp.web.editor.errors import add_errors
from schedapp.web.editor.fields import TextField
from schedapp.web.editor.preview_panel import Panel
from schedapp.web.editor.schedule_form import SHARED, ScheduleForm, from_link
from schedapp.web.links import absolute_url
from schedapp.web.middleware.access import Request, needs

_ZONES = [f"zone{number}" for number in range(1, 5)]
_VIEW = {
    **{name: TextField(f"Teammate's zone {name[-1]}", datalist="zones") for name in _ZONES},
    "after": TextField("From", placeholder="Now, or 2027-03-14"),
    "count": TextField("Fires to show", placeholder="8"),
    "takes": TextField("A run usually takes", placeholder="Such as 20m"),
}


@needs(Role.VIEWER)
def preview_page(request: Request) -> HttpResponse:
    form = ScheduleForm(None, from_link(request.GET), [SHARED])
    view = DefinitionForm([("", _VIEW)], {}, request.GET)
    query = form.query()
    context: dict[str, Any] = {"form": form, "view": view, "schedule_query": query.urlencode("/*,:")}
    query.update({name: text for name, text in view.texts.items() if text})
    try:
        context["panel"], counts_from_now = _panel(form, view, request.now)
        if counts_from_now:  # Or each reader of the link would see other times.
            query.setdefault("after", f"{request.now:%Y-%m-%dT%H:%M:%SZ}")
    except InvalidInput as error:
        context |= {"problems": add_errors(error, lambda at: view.field_at(at) or form.field_at(at)), "is_stale": True}
    address = f"{request.path}?{query.urlencode('/*,:')}"
    context["link"] = absolute_url(request, address)
    if request.htmx:
        context["schedule_form"] = form
        return replace_url(render(request, "schedapp/editor/live.html", context), address)
    return render(request, "schedapp/editor/preview.html", context)


def _panel(form: ScheduleForm, view: DefinitionForm, now: datetime) -> tuple[Panel, bool]:
    """Return the panel, and whether its times are counted from the moment at which it starts."""
    schedule, asked = form.schedule(), view.value()
    others = [_zone(asked.pop(name), name) for name in _ZONES if name in asked]
    spec, wanted = ScheduleSpec.parse(schedule.definition), PreviewRequest.parse(asked)
    after = wanted.moment(spec, now)
    walk, notes = None, []
    # Such a schedule has no times of its own: each trigger counts from its first activation.
    if spec.needs_anchor or spec.max_fires:
        if schedule.name and (trigger := _example_trigger(schedule)):
            walk = trigger.walk(Pauses(now).spans_of(trigger))
            notes = [f"These are the coming fires of {trigger}. Each trigger counts from its own first activation."]
        else:
            activated = local_moment(to_instant(after), get_zone(spec.timezone))
            notes = [f"These are the fires of a trigger that is first activated on {activated}."]
    shown = preview(spec, after, wanted.count, calendars=schedule.calendars, walk=walk, usual_seconds=wanted.takes)
    return Panel(shown, None if schedule.name else form, others, notes=notes), bool(notes) and walk is None


def _example_trigger(schedule: Schedule) -> Trigger | None:
    """Return a trigger that follows the schedule, and if possible one that has fires to come."""
    activated = triggers_using(schedule).exclude(anchor=None).order_by("job__name", "name")
    return activated.exclude(next_fire_at=None).first() or activated.first()


def _zone(name: str, key: str) -> ZoneInfo:
    try:
        return get_zone(name)
    except ValueError as error:
        raise InvalidInput(str(error), key) from None
