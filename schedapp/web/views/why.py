"""Why did it not run? First find the trigger, then name the day."""

from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import render

from schedapp.engine.access import Role
from schedapp.models import Trigger
from schedapp.reports.history.why import explain, zone_of
from schedapp.reports.history.why.answer import AnswerCode
from schedapp.spec.problems import InvalidInput
from schedapp.web.forms.planning import WhyQuery
from schedapp.web.lookup import trigger_or_404
from schedapp.web.middleware.access import Request, needs

_MOST_OFFERED = 20
_NOT_RUN = {
    AnswerCode.MISSED,
    AnswerCode.OVERLAP,
    AnswerCode.SUPERSEDED,
    AnswerCode.PAUSED,
    AnswerCode.MAINTENANCE,
    AnswerCode.SKIPPED_BY_HAND,
    AnswerCode.SUSPENDED,
}


@needs(Role.VIEWER)
def why(request: Request) -> HttpResponse:
    query = WhyQuery.lenient(request.GET)
    at = query["at"]
    if not request.GET.get("trigger"):
        return _choose_trigger(request, query["q"], at)
    trigger, now = trigger_or_404(query["trigger"], deleted_too=True), request.now
    zone = zone_of(trigger)
    days = [now.astimezone(zone).date() - timedelta(back) for back in range(7)]
    names = ["Today", "Yesterday", *(f"{day:%A}" for day in days[2:])]
    context: dict[str, Any] = {"trigger": trigger, "at": at, "zone": zone.key}
    context["days"] = list(zip(days, names, strict=True))
    try:
        context["explanation"] = explanation = explain(trigger, at or "today", now)
    except InvalidInput as error:
        context["problem"] = error.problems[0].message
        return render(request, "schedapp/planning/why.html", context, status=422)
    not_run = [answer for answer in explanation.answers if answer.code in _NOT_RUN and answer.at < now]
    context["can_backfill"] = (
        bool(not_run)
        and request.actor.operates(trigger)
        and trigger.has_clock
        and not (trigger.deleted_at or trigger.job.external)
    )
    return render(request, "schedapp/planning/why.html", context)


def _choose_trigger(request: Request, search: str, at: str) -> HttpResponse:
    triggers = Trigger.objects.all()
    for word in search.replace("/", " ").split()[:10]:
        triggers = triggers.filter(Q(job__name__icontains=word) | Q(name__icontains=word))
    # A deleted trigger may be the very answer, but only for somebody who names it.
    triggers = triggers if search else triggers.live()
    found = list(triggers.select_related("job", "schedule").order_by("job__name", "name")[: _MOST_OFFERED + 1])
    context = {"triggers": found[:_MOST_OFFERED], "has_more": len(found) > _MOST_OFFERED, "q": search, "at": at}
    return render(request, "schedapp/planning/why_which.html", context)
