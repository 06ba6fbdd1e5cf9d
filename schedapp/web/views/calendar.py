"""The calendar: what ran and what will, by week, month or day, and the coming clock changes."""

from datetime import datetime, time, timedelta
from math import ceil
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render

from schedapp.engine.access import Role
from schedapp.models import Run, Trigger
from schedapp.models.scope import Scope
from schedapp.reports.upcoming.agenda import agenda
from schedapp.reports.upcoming.chains.following import Followers
from schedapp.reports.upcoming.clock_changes import coming_changes
from schedapp.reports.upcoming.forecast import forecast
from schedapp.reports.upcoming.interruptions import interruptions
from schedapp.reports.upcoming.periods import figures_between
from schedapp.reports.upcoming.planned import Planned, planned_triggers
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.days import day_at, day_start, to_day
from schedapp.timetable.instants import to_date, to_datetime, to_instant
from schedapp.web.charts.calendar_grid import Cell, Measure, chart_of, days_from, fill
from schedapp.web.forms.planning import AgendaQuery, CalendarForm
from schedapp.web.middleware.access import Request, needs
from schedapp.web.middleware.display_zone import shown_zone
from schedapp.web.presenters.teams import narrowed_to

_PAGE = "schedapp/planning/calendar.html"
VIEWS = ("week", "month", "agenda", "tonight")
_EVENING, _MORNING = time(18), time(8)
_SMALL_HOURS_END = time(4)  # Until then, "tonight" is the night that has begun.
_ROWS, _ROWS_BESIDE_GRID = 50, 25
_AT_A_GLANCE = 8
_ON_A_PAGE = 100


@needs(Role.VIEWER)
def calendar(request: Request) -> HttpResponse:
    now, view = request.now, request.GET.get("view") if request.GET.get("view") in VIEWS else "week"
    context: dict[str, Any] = {"view": view, "views": VIEWS, "zone": shown_zone().key}
    form = CalendarForm(request.GET)
    try:
        chosen, scope = form.values()["date"], form.scope(narrowed_to(request))
    except InvalidInput as error:
        return render(request, _PAGE, context | {"problem": str(error)}, status=422)
    zone, instant, context["chosen"] = shown_zone(), to_instant(now), chosen
    today = to_date(day_at(zone, instant))
    if request.htmx.target == "agenda":
        return render(request, "schedapp/planning/agenda.html", context | _agenda(request, scope, instant, 3600))
    context["is_empty"] = not (Trigger.objects.exists() or Run.objects.delayed().exists())
    if view == "tonight":
        start, end = _tonight(now.astimezone(zone))
        return render(request, _PAGE, context | _agenda(request, scope, start, end - start))
    if view == "month":
        shown = (chosen or today).replace(day=1)
        earlier, later = (shown - timedelta(1)).replace(day=1), (shown + timedelta(31)).replace(day=1)
        first = to_day(shown) - shown.weekday()
        count = 7 * ceil((to_day(later) - first) / 7)
    else:
        # A week begins yesterday, so that it always has both a past and a future.
        shown, count = (chosen or today, 1) if view == "agenda" else (chosen or today - timedelta(1), 7)
        first, earlier, later = to_day(shown), shown - timedelta(count), shown + timedelta(count)
    start, end = day_start(zone, first), day_start(zone, first + count)
    context |= {"shown": shown, "last": to_date(first + count - 1), "earlier": earlier, "later": later}
    if view == "agenda":
        return render(request, _PAGE, context | _agenda(request, scope, start, end - start))

    # Where the calendar holds the present, its forecast and its agenda share one reading of the triggers.
    planned = list(planned_triggers(now, scope, since=start)) if start <= instant < end else None
    followers = Followers(now, scope)
    days = days_from(first, count, zone, by_hour=view == "week")
    load = forecast(now, start, end, scope, planned=planned, followers=followers)
    hours = sorted((cell for day in days for hour in day.hours for cell in hour), key=lambda cell: cell.start)
    cells = hours or [day.whole for day in days]
    measure = Measure.AT_ONCE if request.GET.get("measure") == Measure.AT_ONCE else Measure.RUNS
    figures = figures_between(now, [*(cell.start for cell in cells), end], scope, load)
    held_up = interruptions(now, start, end, scope)
    query = request.GET.copy()
    for name in ("at", "span", "skip"):
        query.pop(name, None)
    context |= {
        "measure": measure,
        "shades": fill(cells, figures, held_up, measure, instant),
        "has_missed": any(each.missed for each in figures),
        "has_failed": any(each.failed for each in figures),
        "interruptions": held_up,
        "days": days,
        "weeks": [days[index : index + 7] for index in range(0, count, 7)],
        "load": load,
        "peak": load.peak(start, end),
        "chart": chart_of(load, days),
        "busiest": [(minute, to_instant(minute.at)) for minute in load.busiest()],
        "shortages": [(shortage, to_instant(shortage.first_at)) for shortage in load.shortages],
        "cell_link": f"?{query.urlencode()}{'&' if query else ''}",
    }
    if view == "month" and chosen:
        wanted: Cell | None = cells[to_day(chosen) - first]
    else:
        wanted = next((cell for cell in cells if cell.is_now), None)
    if wanted or request.GET.get("at"):
        opened = wanted or cells[0]
        context |= _agenda(request, scope, opened.start, opened.length, planned, followers)
    return render(request, _PAGE, context)


def _tonight(now: datetime) -> tuple[int, int]:
    """Return the span from this evening to the next morning, or what is left of it."""
    day = now.date() - timedelta(1 if now.time() < _SMALL_HOURS_END else 0)
    evening = datetime.combine(day, _EVENING, now.tzinfo)
    morning = datetime.combine(day + timedelta(1), _MORNING, now.tzinfo)
    return max(to_instant(evening), to_instant(now)), to_instant(morning)


def _agenda(
    request: Request,
    scope: Scope,
    start: int,
    length: int,
    planned: list[Planned] | None = None,
    followers: Followers | None = None,
) -> dict[str, Any]:
    """List the span that the address names, or else the one given."""
    query = AgendaQuery.lenient(request.GET)
    if query["at"]:
        start, length, planned = query["at"], query["span"] or 3600, None
    passed = query["skip"] or 0
    rows = _ROWS if request.GET.get("view") in ("agenda", "tonight") else _ROWS_BESIDE_GRID
    found = agenda(request.now, start, start + length, scope, rows, passed, planned, followers)
    return {
        "agenda": found,
        "opened": start,
        "opened_at": to_datetime(start),
        "opened_until": to_datetime(start + length),
        "opened_length": length,
        "is_whole_day": length > 20 * 3600,
        "rows_before": max(0, passed - rows) if passed else None,
        "rows_after": passed + rows if passed + rows < found.total else None,
    }


@needs(Role.VIEWER)
def clock_changes(request: Request) -> HttpResponse:
    changes = coming_changes(request.now, team_ids=narrowed_to(request))
    chosen = [change for change in changes if change.key == request.GET.get("change")]
    size, number = (_ON_A_PAGE, request.GET.get("page")) if chosen else (_AT_A_GLANCE, 1)
    pages = [(change, Paginator(change.effects, size).get_page(number)) for change in chosen or changes]
    return render(request, "schedapp/planning/clock_changes.html", {"changes": pages, "is_one": bool(chosen)})
