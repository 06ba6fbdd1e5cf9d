"""The overview's timeline: which span and jobs the address asks for, and the axis above them."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from django.core.paginator import Paginator
from django.http import QueryDict

from schedapp.models import Job, Run
from schedapp.models.fields import SECOND, from_micros
from schedapp.models.scope import TeamIds, of_teams
from schedapp.reports.catalog.search import matching_jobs
from schedapp.reports.history.timeline import Window, outages, past_marks
from schedapp.reports.upcoming.interruptions import in_order, of_maintenance, of_outages
from schedapp.reports.upcoming.timeline import coming_lanes
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.zones import clock_changes, get_zone, offset_at, zone_names
from schedapp.web.charts.run_marks import Painter
from schedapp.web.forms.filters import TimelineQuery
from schedapp.web.middleware.display_zone import shown_zone
from schedapp.web.presenters import times

LANES = 20
_FLAG_ROOM = 4  # Percent of the axis.
_FURTHEST = timedelta(days=100 * 365)


class Range(NamedTuple):
    length: timedelta
    tick_seconds: int
    refresh_seconds: int


RANGES = {
    "10m": Range(timedelta(minutes=10), 60, 2),
    "1h": Range(timedelta(hours=1), 300, 3),
    "6h": Range(timedelta(hours=6), 1800, 5),
    "24h": Range(timedelta(hours=24), 7200, 5),
    "7d": Range(timedelta(days=7), 86_400, 10),
}


@dataclass(frozen=True)
class AxisMark:
    """Positions are percentages of the window."""

    left: str
    text: str
    tip: str = ""
    width: str = ""
    is_day: bool = False


def timeline(parameters: QueryDict, now: datetime, team_ids: TeamIds = None) -> dict[str, Any]:
    """Return the context for overview/timeline.html."""
    query = TimelineQuery.lenient(parameters)
    name = query["range"] if query["range"] in RANGES else _fitting_range(now)
    chosen, moment = RANGES[name], query["at"]
    if not moment or moment.year <= 1970 or moment >= now + _FURTHEST:
        moment = now
    window = Window.around(moment, chosen.length, now)
    jobs = matching_jobs(query["q"]).filter(of_teams(team_ids)).order_by("name").only("name", "failing", "external")
    if query["show"] == "failing":
        jobs = jobs.filter(failing=True)
    page = Paginator(jobs, LANES).get_page(parameters.get("page"))
    keys = [job.pk for job in page]
    marks, coming, painter = past_marks(keys, window), coming_lanes(keys, window, now), Painter()
    zone = shown_zone()
    changes = _changes(window, {zone.key}.union(*(upcoming.zones for upcoming in coming.values())))
    gaps, maintenance = outages(window), {pause for upcoming in coming.values() for pause in upcoming.maintenance}

    def lane(job: Job) -> dict[str, Any]:
        upcoming = coming[job.pk]
        beyond = (
            from_micros(upcoming.beyond) if upcoming.beyond and not (upcoming.planned or upcoming.expected) else None
        )
        return {"job": job, "shapes": painter.lane(marks.get(job.pk, []), upcoming, window), "beyond": beyond}

    return {
        "range": name,
        "ranges": RANGES,
        "refresh": chosen.refresh_seconds,
        "start": from_micros(window.start),
        "end": from_micros(window.end),
        "earlier": _paged(moment - chosen.length, now, chosen),
        "later": _paged(moment + chosen.length, now, chosen),
        "is_live": moment == now,
        "has_now": window.start <= window.now <= window.end,
        "now_at": f"{window.share(window.now):.2f}",
        "page": page,
        "lanes": [lane(job) for job in page],
        "has_expected": any(upcoming.expected for upcoming in coming.values()),
        "ticks": _ticks(window, chosen.tick_seconds, zone, changes),
        "changes": changes,
        "interruptions": in_order([*map(of_maintenance, maintenance), *of_outages(gaps, now)]),
        "outages": [_outage(window, start, end, painter) for start, end in gaps],
    }


def _fitting_range(now: datetime) -> str:
    """Choose a day, or less while history is short, so that a new installation's first runs are large."""
    first = Run.objects.order_by("pk").values_list("queued_at", flat=True).first()
    fitting = (name for name in ("10m", "1h", "6h") if first and now - first < RANGES[name].length * 2)
    return next(fitting, "24h")


def _paged(moment: datetime, now: datetime, chosen: Range) -> str | None:
    """Return `at` for a paging link, or None once paging comes back to the present."""
    return None if abs(moment - now) < chosen.length / 2 else f"{to_datetime(to_instant(moment)):%Y-%m-%dT%H:%M:%SZ}"


def _ticks(window: Window, step: int, zone: ZoneInfo, changes: list[AxisMark]) -> list[AxisMark]:
    """Put ticks at round wall times, so that a missing hour has no tick and a repeated one has two."""
    first, last = window.start // SECOND, window.end // SECOND
    ticks, flags = [], [window.share(window.now), *(float(change.left) for change in changes)]
    stride = min(step, 900)  # Every offset in use is a multiple of 15 minutes.
    for instant in range(first - first % stride + stride, last, stride):
        if (instant + offset_at(zone, instant)) % step:
            continue
        local, left = datetime.fromtimestamp(instant, zone), window.share(instant * SECOND)
        is_day = local.hour == local.minute == 0
        text = times.day_name(local.date()) if is_day else f"{local:%H:%M}"
        room = _FLAG_ROOM + 2 if is_day else _FLAG_ROOM
        has_room = 2 < left < 98 and all(abs(left - flag) > room for flag in flags)
        ticks.append(AxisMark(f"{left:.2f}", text if has_room else "", is_day=is_day))
    return ticks


def _changes(window: Window, zones: set[str]) -> list[AxisMark]:
    words: dict[int, list[str]] = {}
    for name in sorted(zones & set(zone_names().values())):
        for at, before, after in clock_changes(get_zone(name), window.start // SECOND, window.end // SECOND):
            way = "forward" if after > before else "back"
            words.setdefault(at, []).append(f"Clocks go {way} {times.span(abs(after - before))} in {name}")
    marks: list[AxisMark] = []
    flagged = 0  # Changes too close for a flag each share the first one's.
    for at, lines in sorted(words.items()):
        left = window.share(at * SECOND)
        if marks and left - float(marks[flagged].left) < _FLAG_ROOM:
            marks[flagged] = replace(marks[flagged], tip="\n".join([marks[flagged].tip, *lines]))
            marks.append(AxisMark(f"{left:.2f}", ""))
        else:
            flagged = len(marks)
            marks.append(AxisMark(f"{left:.2f}", "DST", "\n".join(lines)))
    return marks


def _outage(window: Window, start: int, end: int, painter: Painter) -> AxisMark:
    tip = f"No scheduler ran for {times.span((end - start) / SECOND)}\nFrom {painter.time(start)}"
    return AxisMark(f"{window.share(start):.2f}", "", tip, f"{window.share(end) - window.share(start):.2f}")
