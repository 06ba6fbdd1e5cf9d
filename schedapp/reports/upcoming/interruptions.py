"""The times at which schedules were or will be held up: pauses, and outages of the scheduler."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from operator import attrgetter

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from schedapp.models import Pause
from schedapp.models.enums import PauseCause
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.queries.upcoming import read_triggers
from schedapp.models.scope import EVERYTHING, Scope
from schedapp.reports.history.timeline import Window, outages
from schedapp.reports.upcoming.fires import applies
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.walk import ON_TIME_SECONDS

_MOST_NAMED = 5  # With more pauses of single triggers and jobs than this, those that overlap are summed up.


class InterruptionKind(StrEnum):
    MAINTENANCE = "maintenance"
    PAUSE = "pause"  # Of single triggers or jobs.
    OUTAGE = "outage"


@dataclass(frozen=True)
class Interruption:
    kind: InterruptionKind
    starts_at: datetime
    ends_at: datetime | None  # Unset if it has not ended, and has no time to.
    reason: str
    covers: str = ""  # In words. Empty if it covers every trigger that was asked about.


def interruptions(now: datetime, start: int, end: int, scope: Scope = EVERYTHING) -> list[Interruption]:
    """Return those that reach into the span from `start` up to `end`, in order of time."""
    gaps = outages(Window(start * SECOND, end * SECOND, to_micros(now)))
    return in_order([*_maintenance(start, end, scope), *_own_pauses(start, end, scope), *of_outages(gaps, now)])


def in_order(found: Iterable[Interruption]) -> list[Interruption]:
    return sorted(found, key=attrgetter("starts_at"))


def of_maintenance(pause: Pause, covers_all: bool = False) -> Interruption:
    covers = f"label {pause.label}" if pause.label and not covers_all else ""
    return Interruption(InterruptionKind.MAINTENANCE, *_seconds(pause.start, pause.end), pause.reason, covers)


def of_outages(gaps: list[tuple[int, int]], now: datetime) -> Iterator[Interruption]:
    """A restart that was too quick for any fire to be missed is left out."""
    for down, up in gaps:
        if up - down > ON_TIME_SECONDS * SECOND:
            back = None if up == to_micros(now) else to_datetime(up // SECOND)
            reason = "No scheduler was running." if back else "No scheduler is running."
            yield Interruption(InterruptionKind.OUTAGE, to_datetime(down // SECOND), back, reason)


def _maintenance(start: int, end: int, scope: Scope) -> list[Interruption]:
    pauses = _overlapping(start, end).filter(cause=PauseCause.MAINTENANCE)
    if scope == EVERYTHING or not any(pause.label for pause in pauses):
        return [of_maintenance(pause) for pause in pauses]
    triggers = read_triggers(ids=scope.trigger_ids())
    held = {pause: [applies(pause, trigger) for trigger in triggers] for pause in pauses}
    return [of_maintenance(pause, all(each)) for pause, each in held.items() if any(each)]


def _own_pauses(start: int, end: int, scope: Scope) -> list[Interruption]:
    pauses = _overlapping(start, end).filter(cause__in=[PauseCause.PAUSED, PauseCause.SUSPENDED])
    pauses = pauses.filter(trigger__deleted_at=None, job__deleted_at=None)
    if scope != EVERYTHING:
        ids = scope.trigger_ids()
        pauses = pauses.filter(Q(trigger__id__any=ids) | Q(job__triggers__id__any=ids)).distinct()
    rows = pauses.values_list("start", "end", "reason", Coalesce("job__name", "trigger__job__name"), "trigger__name")
    found = [
        Interruption(InterruptionKind.PAUSE, *_seconds(first, last), reason, f"{job}/{trigger}" if trigger else job)
        for first, last, reason, job, trigger in rows
    ]
    return found if len(found) <= _MOST_NAMED else _summed_up(found)


def _summed_up(pauses: list[Interruption]) -> list[Interruption]:
    stretches: list[tuple[Interruption, datetime | None, int]] = []
    for pause in pauses:
        if stretches and ((until := stretches[-1][1]) is None or pause.starts_at <= until):
            first, _, count = stretches[-1]
            stretches[-1] = first, until and pause.ends_at and max(until, pause.ends_at), count + 1
        else:
            stretches.append((pause, pause.ends_at, 1))
    return [
        replace(first, ends_at=until, reason=f"{count:,} pauses overlap.", covers="some triggers")
        if count > 1
        else first
        for first, until, count in stretches
    ]


def _overlapping(start: int, end: int) -> QuerySet[Pause]:
    unended = Q(end=None) | Q(end__gte=to_datetime(start + 1))
    return Pause.objects.filter(unended, start__lt=to_datetime(end)).order_by("start")


def _seconds(start: datetime, end: datetime | None) -> tuple[datetime, datetime | None]:
    return to_datetime(to_instant(start)), end and to_datetime(to_instant(end))
