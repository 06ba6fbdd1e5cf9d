"""Try a schedule without saving it. Everything is in the address, so the page can be shared."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.http import HttpResponse
from django.shortcuts import render
from django_htmx.http import replace_url

from schedapp.engine.access import Role
from schedapp.spec.preview.fires import PreviewRequest, preview
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.zones import get_zone
from schedapp.web.editor.definition_form import DefinitionForm
from schedapp.web.editor.errors import add_errors
from schedapp.web.editor.fields import TextField
from schedapp.web.editor.preview_panel import Panel
from schedapp.web.editor.schedule_form import SHARED, ScheduleForm, first_schedule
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
    form = ScheduleForm(first_schedule(), request.GET, [SHARED])
    view = DefinitionForm([("", _VIEW)], {}, request.GET)
    query = form.query()
    context: dict[str, Any] = {"form": form, "view": view, "schedule_query": query.urlencode("/*,:")}
    try:
        context["panel"] = _panel(form, view, request.now)
    except InvalidInput as error:
        context |= {"problems": add_errors(error, lambda at: view.field_at(at) or form.field_at(at)), "is_stale": True}
    query.update({name: text for name, text in view.texts.items() if text})
    address = f"{request.path}?{query.urlencode('/*,:')}"
    context["link"] = request.build_absolute_uri(address)
    if request.htmx:
        return replace_url(render(request, "schedapp/editor/live.html", context), address)
    return render(request, "schedapp/editor/preview.html", context)


def _panel(form: ScheduleForm, view: DefinitionForm, now: datetime) -> Panel:
    schedule, asked = form.schedule(), view.value()
    others = [_zone(asked.pop(name), name) for name in _ZONES if name in asked]
    spec, wanted = ScheduleSpec.parse(schedule.definition), PreviewRequest.parse(asked)
    after = wanted.moment(spec, now)
    shown = preview(spec, after, wanted.count, calendars=schedule.calendars, usual_seconds=wanted.takes)
    return Panel(shown, None if schedule.name else form, others)


def _zone(name: str, key: str) -> ZoneInfo:
    try:
        return get_zone(name)
    except ValueError as error:
        raise InvalidInput(str(error), key) from None
