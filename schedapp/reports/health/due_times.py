"""The due times that a trigger has had, whether or not they got a run. An `after` trigger has those of its jobs."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from schedapp.models import Follow, Trigger
from schedapp.models.chains import jobs_followed_by
from schedapp.models.enums import ON_REQUEST, Downstream, PauseCause, RunKind, RunState, SkipCause
from schedapp.models.fields import SECOND, from_micros
from schedapp.models.queries.deadlines import Record, last_record, latest_records
from schedapp.models.timing import readable_timing
from schedapp.models.trigger_status import has_ended
from schedapp.spec.events import AFTER, BY_HAND
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.table import Timetable

_NEVER_DUE = (PauseCause.ALREADY_RAN, SkipCause.ENDED)
_time = attrgetter("at")


class Due(NamedTuple):
    at: datetime
    job: str
    record: Record | None = None
    # These two are for one without a record: whose it is, and what that trigger still waits for.
    trigger: Trigger | None = None
    upstream: "Due | None" = None

    @property
    def has_succeeded(self) -> bool:
        return self.record is not None and self.record.state == RunState.SUCCEEDED

    @property
    def is_withheld(self) -> bool:
        """It succeeded in a retry or a backfill that was not asked to start what follows."""
        return self.record is not None and self.has_succeeded and self.record.downstream != Downstream.TOLD


class DueTimes:
    """Reads what these triggers follow, once. Each answer is in order, and holds the latest `most` due times."""

    def __init__(self, triggers: Sequence[Trigger], most: int) -> None:
        self.most = most
        self._follows: dict[int, list[Follow]] = {}
        self._triggers: dict[int, list[Trigger]] = defaultdict(list)
        self._of_jobs: dict[tuple[int, datetime, datetime], list[Due]] = {}
        while followers := [t.pk for t in triggers if t.automation == AFTER and t.pk not in self._follows]:
            found = jobs_followed_by(followers)
            self._follows |= {key: found.get(key, []) for key in followers}
            job_ids = {link.job_id for links in found.values() for link in links} - self._triggers.keys()
            triggers = list(Trigger.objects.live().filter(job__id__any=job_ids).select_related("job", "schedule"))
            for trigger in triggers:
                self._triggers[trigger.job_id].append(trigger)

    def of_trigger(self, trigger: Trigger, after: datetime, until: datetime) -> list[Due]:
        """A manual run is for no due time, unless the trigger has no other kind."""
        records = latest_records("trigger", trigger.pk, after, until, self.most)
        own = [record for record in records if record.kind != RunKind.MANUAL or trigger.automation == BY_HAND]
        return self._with_unrecorded(trigger.job.name, own, [trigger], after, until)

    def _of_job(self, link: Follow, after: datetime, until: datetime) -> list[Due]:
        if (key := (link.job_id, after, until)) not in self._of_jobs:
            records = latest_records("job", *key, self.most)
            self._of_jobs[key] = self._with_unrecorded(link.job.name, records, self._triggers[link.job_id], *key[1:])
        return self._of_jobs[key]

    def _with_unrecorded(
        self, job: str, records: list[Record], triggers: list[Trigger], after: datetime, until: datetime
    ) -> list[Due]:
        fired = sorted(from_micros(record.scheduled_for) for record in records if record.kind == RunKind.EVENT)
        dues: list[Due] = []
        for trigger in triggers:
            if trigger.anchor is None or not trigger.is_readable():
                continue
            if trigger.has_clock:
                dues += self._unfired(trigger, after, until)
                if skip := last_record(trigger.pk, "skip", after):  # It may reach into this span.
                    records = [*records, skip]
            elif trigger.automation == AFTER and not has_ended(trigger):
                dues += self._awaited(trigger, fired, max(after, to_datetime(trigger.anchor)), until)
        dues += [Due(at, job, record) for record in records for at in self._times_of(record, after, until)]
        return sorted(dues, key=_time)[-self.most :]

    def _times_of(self, record: Record, after: datetime, until: datetime) -> list[datetime]:
        is_withdrawn = record.kind == RunKind.MANUAL and record.state == RunState.CANCELLED
        if is_withdrawn or record.cause in _NEVER_DUE or from_micros(record.interval_end) <= after:
            return []
        if record.kind in ON_REQUEST or record.interval_end == record.scheduled_for:
            return [from_micros(record.scheduled_for)]
        if not (timing := readable_timing(json.loads(record.settings)["timing"])):
            return []
        first = max(record.scheduled_for // SECOND, to_instant(after) + 1)
        return self._latest(timing.table, first, min(record.interval_end // SECOND, to_instant(until)))

    def _unfired(self, trigger: Trigger, after: datetime, until: datetime) -> list[Due]:
        if trigger.next_due_at is None or trigger.next_due_at > until:
            return []
        walk = trigger.walk()
        times = self._latest(walk.table, max(walk.cursor, to_instant(after) + 1), walk.end_by(to_instant(until)))
        return [Due(at, trigger.job.name, trigger=trigger) for at in times]

    def _latest(self, table: Timetable, first: int, last: int) -> list[datetime]:
        if (count := table.count(first, last)) > self.most:
            first = table.nth_from(first, count - self.most + 1, last)
        return [to_datetime(due) for due in table.instants(first - 1, last)]

    def _awaited(self, trigger: Trigger, fired: list[datetime], after: datetime, until: datetime) -> Iterator[Due]:
        """Yield the fires that would have come, had each of its jobs succeeded at each due time."""
        links = self._follows[trigger.pk]
        if not links or links[0].state == RunState.FAILED:  # Nobody counts on a failure.
            return
        last = after
        if len(links) > 1:  # Some of them may have ended earlier, and be waiting for the rest.
            fire = last_record(trigger.pk, "event", after)
            last = from_micros(fire.scheduled_for) if fire else to_datetime(trigger.anchor or 0)
        upstream = [self._of_job(link, last, until) for link in links]
        while all(dues and dues[-1].at > last for dues in upstream):
            at = max(dues[bisect_right(dues, last, key=_time)].at for dues in upstream)
            if (index := bisect_right(fired, last)) < len(fired) and fired[index] <= at:
                last = fired[index]
                continue
            last = at
            if at > after:
                latest = (dues[bisect_right(dues, at, key=_time) - 1] for dues in upstream)
                waits_for = next((due for due in latest if not due.has_succeeded or due.is_withheld), None)
                yield Due(at, trigger.job.name, trigger=trigger, upstream=waits_for)
