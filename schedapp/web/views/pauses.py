"""Skip one fire, pause until a date, and pause for maintenance."""

from datetime import datetime

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from schedapp.engine.access import Role
from schedapp.engine.scheduling.pause import end_pause, pause_triggers, skip_fire, start_maintenance
from schedapp.models.clock import current_time
from schedapp.reports.upcoming.pauses import skipped_fire, standing, triggers_under
from schedapp.spec.moments import read_moment
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.wording import counted
from schedapp.web.actions import action
from schedapp.web.forms.refusals import by_field
from schedapp.web.forms.typed import text_in, trigger_numbered
from schedapp.web.middleware.access import Request, needs
from schedapp.web.middleware.display_zone import shown_zone
from schedapp.web.presenters.times import absolute

_MOST_LISTED = 100


def _posted_time(request: Request, name: str, after: datetime | None = None) -> datetime:
    return read_moment(text_in(request.POST, name), name, shown_zone(), after=after)


@needs(Role.OPERATOR)
@action
def skip(request: Request, pk: int) -> str:
    trigger, due, now = trigger_numbered(pk), _posted_time(request, "due"), current_time()
    if request.POST.get("undo"):
        end_pause(skipped_fire(trigger, due, now), request.actor, now)
        return f"{trigger} no longer skips {absolute(due)}."
    skip_fire(trigger, due, request.actor, now)
    return f"{trigger} will skip {absolute(due)}."


@needs(Role.OPERATOR)
@action
def pause_until(request: Request, pk: int) -> str:
    trigger, now = trigger_numbered(pk), current_time()
    pause_triggers([trigger], request.actor, now, until := _posted_time(request, "until", now))
    return f"{trigger} is paused until {absolute(until)}."


@needs(Role.VIEWER)
def maintenance(request: Request) -> HttpResponse:
    now, errors = current_time(), {}
    if request.method == "POST":
        request.actor.require(Role.OPERATOR)
        try:
            return _begin_maintenance(request, now)
        except InvalidInput as error:
            errors = by_field(error)
    context = {
        "now": now,
        "pauses": standing("maintenance", now)[:_MOST_LISTED],
        "skipped": standing("skipped_by_hand", now).select_related("trigger__job")[:_MOST_LISTED],
        "errors": errors,
        "zone": shown_zone().key,
    }
    return render(request, "schedapp/planning/maintenance.html", context, status=422 if errors else 200)


def _begin_maintenance(request: Request, now: datetime) -> HttpResponse:
    start = max(_posted_time(request, "start", now), now) if text_in(request.POST, "start") else now
    until, label = _posted_time(request, "until", start), text_in(request.POST, "label")
    start_maintenance(request.actor, now, until, start=start, label=label, note=text_in(request.POST, "note"))
    covered = triggers_under(label)
    span = f"{f'from {absolute(start)} ' if start > now else ''}until {absolute(until.replace(microsecond=0))}"
    report = messages.success if covered else messages.warning
    report(request, f"The maintenance pause covers {counted(covered, 'trigger')} {span}.")
    return redirect("schedapp:maintenance")


@needs(Role.OPERATOR)
@action
def end_maintenance(request: Request, pk: int) -> str:
    if (pause := standing("maintenance", now := current_time()).filter(pk=pk).first()) is None:
        raise InvalidInput("That maintenance pause is already over.")
    end_pause(pause, request.actor, now)
    return "The maintenance pause is over." if pause.start <= now else "The maintenance pause is called off."
