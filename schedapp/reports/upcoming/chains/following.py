"""The runs that `after` triggers are expected to start in a span, for the timeline, the calendar and the agenda."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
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


class Followers:
    """The `after` triggers in a scope. Their chains are read once, however many spans are asked about."""

    def __init__(self, now: datetime, scope: Scope = EVERYTHING, job_ids: set[int] | None = None) -> None:
        self._now, self._scope, self._job_ids = now, scope, job_ids

    def between(self, start: int, end: int) -> Following:
        """Return the runs that have yet to fire, and that start from the instant `start` up to `end`."""
        found = Following()
        if end <= to_instant(self._now) or self._job_ids == set() or not (wanted := self._job_by_trigger):
            return found
        start, end, by_trigger = start * SECOND, end * SECOND, defaultdict(list)
        played = Simulation(self._chain, start, end)
        for run in sorted(played.runs, key=lambda run: run.start or 0):
            if run.trigger and run.trigger.id in wanted and not run.stored and start <= (at := run.start or 0) < end:
                by_trigger[run.trigger.id].append(Expected(run.due, at, run.end or at))
        found.runs = {self._chain.triggers[key]: runs for key, runs in by_trigger.items()}
        if (known_until := min(map(played.known_until, set(wanted.values())))) < end:
            found.known_until = from_micros(known_until)
        return found

    @cached_property
    def _links(self) -> Links:
        return Links()

    @cached_property
    def _job_by_trigger(self) -> dict[int | None, int]:
        jobs = self._job_ids
        wanted = {link.trigger_id: link.job_id for link in self._links.follows if jobs is None or link.job_id in jobs}
        if wanted and self._scope != EVERYTHING:
            return {key: wanted[key] for key in self._scope.trigger_ids() if key in wanted}
        return wanted

    @cached_property
    def _chain(self) -> Chain:
        return Chain(self._job_by_trigger.values(), self._links, self._now)
