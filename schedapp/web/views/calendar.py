"""The calendar: what ran and what will, by week, month or day, and what runs tonight."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from schedapp.engine.access import Role
from schedapp.models import Trigger
from schedapp.models.clock import current_time
from schedapp.models.scope import Scope
from schedapp.reports.history.volume import volumes
from schedapp.reports.upcoming.agenda import agenda
from schedapp.reports.upcoming.forecast import forecast
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.days import day_at, day_start, to_day
from schedapp.timetable.instants import DAY, END_OF_TIME, to_date, to_datetime, to_instant
from schedapp.timetable.moments import parse_moment
from schedapp.web.charts.calendar_grid import chart_of, days_from, fill
from schedapp.web.forms.typed import number_in, scope_in, text_in
from schedapp.web.middleware.access import Request, needs
from schedapp.web.middleware.display_zone import shown_zone

VIEWS = ("week", "month", "agenda", "tonight")
_EVENING, _MORNING = time(18), time(8)
_SMALL_HOURS_END = time(4)  # Until then, "tonight" is the night that has begun.
_LINES, _LINES_BESIDE_GRID = 50, 25


@needs(Role.VIEWER)
def calendar(request: Request) -> HttpResponse:
    now, view = current_time(), request.GET.get("view") if request.GET.get("view") in VIEWS else "week"
    context: dict[str, Any] = {"now": now, "view": view, "views": VIEWS, "zone": shown_zone().key}
    try:
        scope, chosen = scope_in(request.GET), _chosen_date(request)
    except InvalidInput as error:
        return render(request, "schedapp/planning/calendar.html", context | {"problem": str(error)}, status=422)
    zone, instant = shown_zone(), to_instant(now)
    today = to_date(day_at(zone, instant))
    if request.htmx.target == "agenda":
        return render(request, "schedapp/planning/agenda.html", context | _agenda(request, now, scope, instant, 3600))
    context["is_empty"] = not Trigger.objects.exists()
    if view == "tonight":
        start, end = _tonight(now.astimezone(zone))
        return render(
            request, "schedapp/planning/calendar.html", context | _agenda(request, now, scope, start, end - start)
        )
    if view == "month":
        shown = (chosen or today).replace(day=1)
        earlier, later = (shown - timedelta(1)).replace(day=1), (shown + timedelta(31)).replace(day=1)
        first = to_day(shown) - shown.weekday()
        count = -((first - to_day(later)) // 7) * 7
    else:
        # A week begins yesterday, so that it always has both a past and a future.
        shown, count = (chosen or today, 1) if view == "agenda" else (chosen or today - timedelta(1), 7)
        first, earlier, later = to_day(shown), shown - timedelta(count), shown + timedelta(count)
    start, end = day_start(zone, first), day_start(zone, first + count)
    context |= {"shown": shown, "last": to_date(first + count - 1), "earlier": earlier, "later": later}
    if view == "agenda":
        return render(
            request, "schedapp/planning/calendar.html", context | _agenda(request, now, scope, start, end - start)
        )

    days, load = days_from(first, count, zone, by_hour=view == "week"), forecast(now, start, end, scope)
    hours = sorted((cell for day in days for hour in day.hours for cell in hour), key=lambda cell: cell.start)
    cells = hours or [day.whole for day in days]
    begun = [cell for cell in cells if cell.start <= instant]
    past = volumes([cell.start for cell in begun] + [cell.end for cell in begun[-1:]], scope)
    context["past_shades"], context["future_shades"] = fill(cells, past, load, instant)
    query = request.GET.copy()
    for name in ("at", "span", "skip"):
        query.pop(name, None)
    context |= {
        "days": days,
        "weeks": [days[index : index + 7] for index in range(0, count, 7)],
        "load": load,
        "peak": load.peak(start, end),
        "chart": chart_of(load, days),
        "busiest": [(minute, to_instant(minute.at)) for minute in load.busiest()],
        "cell_link": f"?{query.urlencode()}{'&' if query else ''}",
    }
    present = next((cell for cell in cells if cell.is_now), None)
    if present or request.GET.get("at"):
        opened = present or cells[0]
        context |= _agenda(request, now, scope, opened.start, opened.length)
    return render(request, "schedapp/planning/calendar.html", context)


def _tonight(now: datetime) -> tuple[int, int]:
    """From this evening to the next morning. Once the night has begun, what is left of it."""
    day = now.date() - timedelta(now.time() < _SMALL_HOURS_END)
    evening = datetime.combine(day, _EVENING, now.tzinfo)
    morning = datetime.combine(day + timedelta(1), _MORNING, now.tzinfo)
    return max(to_instant(evening), to_instant(now)), to_instant(morning)


def _chosen_date(request: Request) -> date | None:
    try:
        moment = parse_moment(text) if (text := text_in(request.GET, "date")) else None
    except ValueError as error:
        raise InvalidInput(str(error), "date") from None
    if moment and not 1971 <= moment.year <= 9000:
        raise InvalidInput("the year must be from 1971 to 9000", "date")
    return moment.date() if isinstance(moment, datetime) else moment


def _agenda(request: Request, now: datetime, scope: Scope, start: int, length: int) -> dict[str, Any]:
    """For the span in the address, or else the one given."""
    if at := number_in(request.GET, "at", END_OF_TIME - 400 * DAY):
        start, length = at, number_in(request.GET, "span", 2 * DAY) or 3600
    passed = number_in(request.GET, "skip", 10**6) or 0
    lines = _LINES if request.GET.get("view") in ("agenda", "tonight") else _LINES_BESIDE_GRID
    found = agenda(now, start, start + length, scope, lines, passed)
    return {
        "agenda": found,
        "opened": start,
        "opened_at": to_datetime(start),
        "opened_until": to_datetime(start + length),
        "opened_length": length,
        "is_whole_day": length > 20 * 3600,
        "lines_before": max(0, passed - lines) if passed else None,
        "lines_after": passed + lines if passed + lines < found.coming_total else None,
    }
