"""Skip one fire, pause until a date, and pause for maintenance."""

from datetime import datetime, timedelta
from functools import partial

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from schedapp.engine.access import Role
from schedapp.engine.scheduling.pause import end_pause, pause_triggers, require_future, skip_fire, start_maintenance
from schedapp.models.enums import PauseCause
from schedapp.reports.catalog.search import matching_triggers
from schedapp.reports.upcoming.chains.impact import impact_of_maintenance, impact_of_pausing
from schedapp.reports.upcoming.pauses import coming_skips, pauses_of_cause, skipped_fire
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.wording import counted
from schedapp.web.actions import action
from schedapp.web.confirmation import confirm_pause
from schedapp.web.forms.planning import MaintenanceForm, PauseUntilForm, SkipForm
from schedapp.web.lookup import trigger_or_404
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.times import absolute

_MOST_LISTED = 100


@action(Role.OPERATOR)
def skip(request: Request, pk: int) -> str:
    trigger, values, now = trigger_or_404(pk), SkipForm(request.POST).values(), request.now
    due = values["due"]
    fire = absolute(due)
    if trigger.jitter:
        fire += f", which jitter delays to {absolute(due + timedelta(microseconds=trigger.jitter))}"
    if values["undo"]:
        end_pause(skipped_fire(trigger, due, now), request.actor, now)
        return f"{trigger} no longer skips {fire}."
    skip_fire(trigger, due, request.actor, now)
    return f"{trigger} will skip {fire}."


@action(Role.OPERATOR)
def pause_until(request: Request, pk: int) -> HttpResponse | str:
    trigger, now = trigger_or_404(pk), request.now
    until = PauseUntilForm(now, data=request.POST).values()["until"]
    require_future(until, now)
    if not request.POST.get("confirmed") and (hits := impact_of_pausing({pk: until}, now)):
        return confirm_pause(request, hits, f"Pause {trigger} until {absolute(until)}?")
    pause_triggers([trigger], request.actor, now, until)
    return f"{trigger} is paused until {absolute(until)}."


@needs(Role.VIEWER)
def maintenance(request: Request) -> HttpResponse:
    form = MaintenanceForm.for_request(request, now=request.now)
    if form.is_bound:
        request.actor.require(Role.OPERATOR)
    if form.is_valid():
        with form.showing_refusals():
            return _begin_maintenance(request, **form.cleaned_data)
    context = {
        "pauses": pauses_of_cause(PauseCause.MAINTENANCE, request.now)[:_MOST_LISTED],
        "skipped": coming_skips(request.now)[:_MOST_LISTED],
        "form": form,
    }
    return render(request, "schedapp/planning/maintenance.html", context, status=422 if form.errors else 200)


def _begin_maintenance(request: Request, *, start: datetime, until: datetime, label: str, note: str) -> HttpResponse:
    begin = partial(start_maintenance, request.actor, request.now, until, start=start, label=label, note=note)
    span = f"until {absolute(until.replace(microsecond=0))}"
    if start > request.now:
        span = f"from {absolute(start)} {span}"
    if not request.POST.get("confirmed") and (hits := impact_of_maintenance(begin(dry_run=True), request.now)):
        return confirm_pause(request, hits, f"Pause {label or 'everything'} {span}?")
    begin()
    covered = matching_triggers(label=label).count()
    report = messages.success if covered else messages.warning
    report(request, f"The maintenance pause covers {counted(covered, 'trigger')} {span}.")
    return redirect("schedapp:maintenance")


@action(Role.OPERATOR)
def end_maintenance(request: Request, pk: int) -> str:
    if (pause := pauses_of_cause(PauseCause.MAINTENANCE, request.now).filter(pk=pk).first()) is None:
        raise InvalidInput("That maintenance pause is already over.")
    end_pause(pause, request.actor, request.now)
    return "The maintenance pause is over." if pause.start <= request.now else "The maintenance pause is called off."
