"""What the timeline's lanes will run, and when they are paused."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from random import Random
from typing import NamedTuple

from django.db.models import OuterRef, Q, QuerySet, Subquery

from schedapp.models import Job, Pause, Run, Trigger
from schedapp.models.enums import PauseCause
from schedapp.models.fields import SECOND, from_micros, to_micros
from schedapp.models.queries.upcoming import StoredTrigger, read_triggers
from schedapp.reports.history.timeline import Window
from schedapp.reports.history.usual_times import usual_durations
from schedapp.reports.upcoming.chains.following import Expected, Followers
from schedapp.reports.upcoming.fires import Pauses, applies, coming_delayed_runs
from schedapp.reports.upcoming.planned import Planned, plan_each

_FEW_TRIGGERS = 4  # Up to this many, a bucket shows its earliest fire; beyond, whichever is found first.
_MOST_PAUSES = 20  # Drawn in one lane.


class ComingMark(NamedTuple):
    trigger_id: int
    trigger: str
    start: int
    has_more: bool  # Other fires share its bucket.
    run_id: int | None = None  # Set if it is a delayed run.


class Paused(NamedTuple):
    start: int
    end: int | None
    reason: str
    trigger: str  # Empty if the whole job is paused.


@dataclass
class ComingLane:
    planned: list[ComingMark] = field(default_factory=list)
    expected: list[tuple[Trigger, Expected]] = field(default_factory=list)  # Runs that follow others; one a bucket.
    beyond: int | None = None  # The first fire after the window, if there is none in it.
    usual_seconds: float | None = None
    pauses: list[Paused] = field(default_factory=list)
    maintenance: set[Pause] = field(default_factory=set)  # The maintenance pauses among them.
    zones: set[str] = field(default_factory=set)


def coming_lanes(job_ids: list[int], window: Window, now: datetime) -> dict[int, ComingLane]:
    rows = defaultdict(list)
    for row in sorted(read_triggers(job_ids=job_ids)):
        rows[row.job_id].append(row)
    pauses, overlapping, usual = Pauses(now), _overlapping(job_ids, window), usual_durations(job_ids)
    delayed = defaultdict(list)
    if Run.objects.delayed().exists():  # Building the query takes longer than running it.
        for row in coming_delayed_runs(_delayed_to_draw(job_ids, window, overlapping), now, pauses):
            delayed[row.job_id].append(row)
    maintenance, found = [pause for pause in overlapping if pause.cause == PauseCause.MAINTENANCE], {}
    for job in job_ids:
        lane = found[job] = _plan(
            _two_of_each(plan_each(rows[job] + delayed[job], pauses, window.now // SECOND)), window
        )
        lane.usual_seconds = usual.get(job)
        lane.pauses = _paused(rows[job], overlapping)
        lane.maintenance = {pause for pause in maintenance if any(applies(pause, row) for row in rows[job])}
        lane.zones = {row.timezone for row in rows[job]}
    clockless = {job for job, own in rows.items() if any(map(_is_clockless, own))}
    following = Followers(now, job_ids=clockless).between(window.start // SECOND, window.end // SECOND)
    for trigger, runs in following.runs.items():
        firsts = {window.floor(run.start): run for run in reversed(runs)}
        found[trigger.job_id].expected += [(trigger, run) for run in reversed(firsts.values())]
    return found


def _is_clockless(row: StoredTrigger) -> bool:
    return not row.next_due_at and row.is_readable() and not row.timing().spec.has_clock


def _delayed_to_draw(job_ids: list[int], window: Window, pauses: list[Pause]) -> QuerySet[Run]:
    """Return the jobs' delayed runs that are in the window or may be held until it, and each job's first after it."""
    start, end = min([from_micros(window.start), *(pause.start for pause in pauses)]), from_micros(window.end)
    later = Run.objects.delayed().filter(job=OuterRef("pk"), scheduled_for__gt=end).order_by("scheduled_for")
    beyond = Job.objects.filter(pk__in=job_ids).values_list(Subquery(later.values("pk")[:1]))
    return Run.objects.filter(Q(job__in=job_ids, scheduled_for__range=(start, end)) | Q(pk__in=beyond))


def _two_of_each(triggers: Iterable[Planned]) -> list[Planned]:
    """Of triggers that fire together, one is enough for a mark, and a second shows that there are more."""
    alike = defaultdict(list)
    for trigger in triggers:
        alike[trigger.timing, trigger.walk[1:]].append(trigger)
    return [trigger for group in alike.values() for trigger in group[:2]]


def _plan(rows: list[Planned], window: Window) -> ComingLane:
    """Ask only as many triggers as it takes to fill each bucket, so that a job with thousands costs little more."""
    lane, first = ComingLane(), max(window.now + 1, window.start)
    if first > window.end:
        return lane

    def fires(row: Planned, start: int) -> Iterator[int]:
        return (to_micros(fire.starts) for fire in row.walk.starting_after((start - 1) // SECOND).fires())

    # Each trigger is filed under the first bucket in which it may fire. `behind` holds those that were passed over.
    filed: dict[int, list[Planned]] = defaultdict(list)
    for row in rows:
        filed[window.floor(max((row.walk.cursor + row.walk.jitter) * SECOND, first))].append(row)
    behind: list[Planned] = []
    # Neighbours in a list tend to fire together, so a seeded draw finds a fire sooner than a walk would.
    draw, enough = Random(0).randrange, 2 * len(rows) if len(rows) <= _FEW_TRIGGERS else 2
    for low in range(window.floor(first), window.end + 1, window.bucket):
        likely = filed.pop(low, [])
        found: list[tuple[int, Planned]] = []
        while (likely or behind) and len(found) < enough:
            row = likely.pop() if likely else behind.pop(draw(len(behind)))
            for number, at in enumerate(fires(row, max(low, first))):
                if at < low + window.bucket:
                    found.append((at, row))
                if at >= low + window.bucket or number:
                    filed[max(window.floor(at), low + window.bucket)].append(row)
                    break
        behind += likely
        if found:
            at, row = min(found)
            if at > window.end:
                lane.beyond = at
            else:
                lane.planned.append(ComingMark(row.id, row.name, at, len(found) > 1, row.run_id))
    for low in sorted(filed):
        if lane.planned or (lane.beyond and lane.beyond < low):
            break
        starts = [lane.beyond, *(next(fires(row, low), None) for row in filed[low])]
        lane.beyond = min(filter(None, starts), default=None)
    return lane


def _overlapping(job_ids: list[int], window: Window) -> list[Pause]:
    owned = Q(trigger__in=Trigger.objects.filter(job__in=job_ids)) | Q(job__in=job_ids) | Q(trigger=None, job=None)
    unended = Q(end=None) | Q(end__gt=from_micros(window.start))
    return list(Pause.objects.filter(owned, unended, start__lt=from_micros(window.end)).order_by("-start"))


def _paused(rows: list[StoredTrigger], pauses: list[Pause]) -> list[Paused]:
    names, spans = {row.id: row.name for row in rows}, []
    for pause in pauses:
        if pause.trigger_id:
            held = [names[pause.trigger_id]] if pause.trigger_id in names else []
        else:
            held = [row.name for row in rows if applies(pause, row)]
        if held:
            start = to_micros(pause.start)
            end = max(to_micros(pause.end), start + SECOND) if pause.end else None
            spans.append(Paused(start, end, pause.reason, "" if len(held) == len(rows) else ", ".join(held[:3])))
    return sorted(spans, key=lambda span: bool(span.trigger))[:_MOST_PAUSES]  # Those of the whole job come first.
