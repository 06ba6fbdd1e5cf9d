"""What the top bar asks of the server: its health, a search, and another display zone."""

from contextlib import suppress
from datetime import timedelta
from urllib.parse import quote

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from schedapp.engine.access import Role
from schedapp.models import Run
from schedapp.models.scope import of_teams
from schedapp.reports.catalog.search import matching_jobs, matching_triggers, words_of
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.cron.pattern import parse_cron
from schedapp.timetable.zones import get_zone
from schedapp.web.actions import action, back
from schedapp.web.middleware.access import Request, needs
from schedapp.web.middleware.display_zone import COOKIE
from schedapp.web.presenters.teams import narrowed_to
from schedapp.web.presenters.trigger_rows import trigger_rows

_MOST_RESULTS = 10


@needs(Role.VIEWER)
def refresh(request: Request) -> HttpResponse:
    return render(request, "schedapp/parts/top_bar_refresh.html")


@action(Role.VIEWER)
def choose_zone(request: Request) -> HttpResponse:
    try:
        zone = get_zone(request.POST.get("preset") or request.POST.get("zone", ""))
    except ValueError as error:
        raise InvalidInput(str(error)) from error
    response = back(request)
    root = reverse("schedapp:overview")
    response.set_cookie(COOKIE, quote(str(zone), safe=""), max_age=timedelta(days=365), path=root, samesite="Lax")
    return response


@needs(Role.VIEWER)
def search(request: Request) -> HttpResponse:
    text, now = " ".join(words_of(request.GET.get("q", ""))), request.now
    context: dict[str, object] = {"text": text}
    if text:
        teams = narrowed_to(request)
        jobs, theirs = matching_jobs(text).filter(of_teams(teams)).order_by("name"), of_teams(teams, "job__team")
        ids = list(matching_triggers(text).filter(theirs).order_by("job__name", "name").values_list("pk", flat=True))
        context |= {"jobs": jobs[:_MOST_RESULTS], "job_count": jobs.count()}
        context |= {"rows": trigger_rows(ids[:_MOST_RESULTS], now), "trigger_count": len(ids)}
        if (number := text.lower().removeprefix("run ").removeprefix("#")).isdecimal():
            context["run"] = Run.objects.select_related("job").filter(theirs, pk=int(number)).first()
        with suppress(ValueError):
            context["is_expression"] = bool(parse_cron(text))
    return render(request, "schedapp/overview/search.html", context)
