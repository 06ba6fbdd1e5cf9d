"""External jobs whose reports steadily come at the wrong time, and what would explain that."""

from collections import defaultdict
from dataclasses import dataclass
from math import ceil
from statistics import median

from django.db.models import QuerySet

from schedapp.models import Schedule, Trigger
from schedapp.models.fields import SECOND
from schedapp.models.queries.pings import recent_reports
from schedapp.models.timing import Timing
from schedapp.spec.external import DEFAULT_GRACE, grace_of
from schedapp.timetable.durations import duration_in_words, format_duration
from schedapp.timetable.zone_suggestions import BEST_KNOWN

_IN_A_ROW = 3
_EARLY = 300  # Seconds. A clock that is ahead by less is not worth a mention.
_LEAST_BETWEEN_ZONES = 25 * 60


@dataclass(frozen=True)
class Offset:
    trigger: Trigger
    seconds: int  # Negative if the reports are early.
    timezone: str | None  # One in which they would be on time.
    grace: str | None  # If they are late, one within which they would be on time.

    @property
    def sentence(self) -> str:
        length, way = abs(self.seconds), "early" if self.seconds < 0 else "late"
        unit = 900 if self.timezone else 60 if length >= 60 else 1
        fact = f"Reports come {duration_in_words(round(length / unit) * unit)} {way}."
        if self.timezone:
            return f"{fact} Is that machine on {self.timezone}?"
        if self.grace:
            return f"{fact} If the job takes that long, have it report its start, or give it a grace of {self.grace}."
        return f"{fact} Check that machine's clock, and that its schedule is the same as this one."


def steady_offsets(triggers: QuerySet[Trigger]) -> list[Offset]:
    """Return those of these triggers whose last three reports were all off by about as much."""
    external = triggers.filter(job__external=True, active=True)
    reports = defaultdict(list)
    for trigger_id, due, at in recent_reports(list(external.values_list("pk", flat=True)), 2 * _IN_A_ROW):
        reports[trigger_id].append((due // SECOND, at // SECOND))
    latest = {key: sorted(own)[-_IN_A_ROW:] for key, own in reports.items() if len(own) >= _IN_A_ROW}
    suspects = [key for key, own in latest.items() if all(abs(at - due) > 60 for due, at in own)]
    loaded = external.filter(pk__any=suspects).select_related("job", "schedule", "revision") if suspects else ()
    return [offset for each in loaded if each.is_readable() and (offset := _offset(each, latest[each.pk]))]


def _offset(trigger: Trigger, reports: list[tuple[int, int]]) -> Offset | None:
    timing = trigger.timing()
    allowed = int(grace_of(trigger.revision.plan.roots[0].external) + timing.spec.jitter)
    offsets, times = [at - due for due, at in reports], [at for _, at in reports]
    is_late = min(offsets) > allowed
    is_steady = max(offsets) - min(offsets) <= max(allowed, DEFAULT_GRACE)
    if not (is_steady and (is_late or max(offsets) < -_EARLY)):
        return None
    if not timing.spec.counts_from_activation and _is_on_time(timing, times, allowed):
        return None  # Its schedule has been put right since.
    seconds = int(median(offsets))
    is_far = abs(seconds) >= _LEAST_BETWEEN_ZONES and not timing.spec.every
    grace = format_duration(ceil((max(offsets) - timing.spec.jitter) * 1.2 / 300) * 300) if is_late else None
    return Offset(trigger, seconds, _fitting_zone(timing, times, allowed) if is_far else None, grace)


def _fitting_zone(timing: Timing, times: list[int], allowed: int) -> str | None:
    """Most servers are on UTC. Failing that, a zone that is in use here is likelier than another with its offset."""
    in_use = Schedule.objects.values_list("timezone", flat=True).distinct().order_by("timezone")
    for zone in dict.fromkeys(["UTC", *in_use, *BEST_KNOWN]):
        try:
            there = Timing.of(timing.spec.own_schedule() | {"timezone": zone}, timing.calendars, timing.anchor)
        except ValueError:
            continue
        if _is_on_time(there, times, allowed):
            return zone
    return None


def _is_on_time(timing: Timing, times: list[int], allowed: int) -> bool:
    return all(timing.table.count(at - allowed, at + _EARLY) for at in times)
