"""The runs that `after` triggers are expected to start in a span, for the timeline, the calendar and the agenda."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from schedapp.models import Trigger
from schedapp.models.fields import SECOND, from_micros
from schedapp.models.scope import EVERYTHING, Scope
from schedapp.reports.upcoming.chains.chain import Chain
from schedapp.reports.upcoming.chains.links import Links
from schedapp.reports.upcoming.chains.simulation import Simulation
from schedapp.timetable.instants import to_instant


class Expected(NamedTuple):
    """Times are microseconds."""

    due: int
    start: int
    end: int


@dataclass
class Following:
    runs: dict[Trigger, list[Expected]] = field(default_factory=dict)  # In the order of their starts.
    known_until: datetime | None = None  # Set if some later runs are left out, for being too many.


def following(
    now: datetime, start: int, end: int, scope: Scope = EVERYTHING, job_ids: set[int] | None = None
) -> Following:
    """Return those that have yet to fire, and that start from the instant `start` up to `end`."""
    found = Following()
    if end <= to_instant(now) or job_ids == set() or not (links := Links()).follows:
        return found
    wanted = {link.trigger_id: link.job_id for link in links.follows if job_ids is None or link.job_id in job_ids}
    if scope != EVERYTHING:
        wanted = {key: wanted[key] for key in scope.trigger_ids() if key in wanted}
    if not wanted:
        return found
    played = Simulation(Chain(wanted.values(), links, now), start * SECOND, end * SECOND)
    for run in sorted(played.runs, key=lambda run: run.start or 0):
        at = run.start or 0
        if run.trigger and run.trigger.pk in wanted and not run.stored and start * SECOND <= at < end * SECOND:
            found.runs.setdefault(run.trigger, []).append(Expected(run.due, at, run.end or at))
    if (known_until := min(map(played.known_until, set(wanted.values())))) < end * SECOND:
        found.known_until = from_micros(known_until)
    return found
