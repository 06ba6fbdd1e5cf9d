"""Finds the run that a report belongs to: that of the nearest due time, or else one of its own."""

from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import F

from schedapp.engine.execution.create import NewRun
from schedapp.engine.execution.propagate import create_runs, drop_unstarted
from schedapp.engine.scheduling.fire import bring_up_to_date
from schedapp.engine.scheduling.skips import supersede_skips
from schedapp.models import Run, sql
from schedapp.models.enums import RunKind, RunState, SkipCause
from schedapp.models.fields import SECOND
from schedapp.models.plan import plan_for
from schedapp.models.queries.attempts import load_of_due_time, load_of_run
from schedapp.models.queries.firing import DueTrigger, clocked_triggers
from schedapp.models.queries.pings import ReportingJob
from schedapp.models.rows import AttemptRow
from schedapp.models.timing import Timing, stored_timing
from schedapp.spec.external import FURTHEST_MATCH, grace_of
from schedapp.timetable.instants import END_OF_TIME, to_datetime

REPEAT_SECONDS = 30  # Long enough for a client to time out and try again.
_STARTED_BY = "a report from elsewhere"
_EARLY_PART = 10  # A report in the last tenth of an interval is early for the next due time, not late for the last.


class _Candidate(NamedTuple):
    """A due time on one side of a report. Times are instants."""

    distance: float
    due: int
    interval: int  # Between the trigger's due times on either side.
    trigger: DueTrigger
    timing: Timing


def current_triggers(job_id: int, now: int) -> list[DueTrigger]:
    """Return the job's schedules, with every due time so far accounted for, even if no scheduler is running."""
    triggers = clocked_triggers(job_id)
    if behind := [trigger.id for trigger in triggers if trigger.next_due_at and trigger.next_due_at <= now]:
        bring_up_to_date(behind, now)
        return clocked_triggers(job_id)
    return triggers


@dataclass
class Matcher:
    job: ReportingJob
    triggers: list[DueTrigger]
    now: int

    def match(self, waiting: list[AttemptRow], is_like_last: bool) -> AttemptRow | None:
        """Return the attempt for a run's first report, or None if it is a repeat.

        `waiting` are the runs within their grace. `is_like_last` says that the job's last report said the same.
        """
        instant, candidates = self.now // SECOND, self._candidates()
        nearest = min(candidates, key=lambda each: (each.distance, each.due), default=None)
        if nearest and self._is_about_to_be_due(nearest) and (early := self._unreported(nearest)):
            return early
        latest = {(each.trigger.id, each.due * SECOND) for each in candidates}
        if just_due := [each for each in waiting if (each.run.trigger_id, each.run.scheduled_for) in latest]:
            return just_due[-1]
        since_last = (self.now - (self.job.reported_at or 0)) / SECOND
        if is_like_last and since_last < min([REPEAT_SECONDS, *(each.interval / 2 for each in candidates)]):
            return None
        if waiting:
            return waiting[-1]
        if nearest and nearest.timing.spec.counts_from_activation:
            # It has no fixed due times, so a report that comes before the next is simply on time.
            missed = load_of_due_time(nearest.trigger.id, nearest.trigger.previous_due_at or 0)
            if missed and missed.run.started_at is None:
                return missed
            nearest = nearest._replace(due=instant, distance=0)
        found = nearest and nearest.distance <= FURTHEST_MATCH and self._unreported(nearest)
        return found or self._create(nearest.trigger if nearest else None)

    def count_from_now(self, reported: AttemptRow, waiting: list[AttemptRow]) -> None:
        """Put the next due time of each `every` schedule a whole interval after this report."""
        for trigger in self.triggers:
            if (timing := _timing(trigger)) and timing.spec.counts_from_activation:
                self._restart_interval(trigger, reported, waiting)

    def _restart_interval(self, trigger: DueTrigger, reported: AttemptRow, waiting: list[AttemptRow]) -> None:
        instant = self.now // SECOND
        timing = stored_timing(trigger.schedule, trigger.calendars, instant)
        due = timing.walk(timing.table.next_after(instant), trigger.fire_count).next_due
        next_due_at = due and due * SECOND
        cursor = {"next_due_at": next_due_at, "next_fire_at": next_due_at if trigger.active else None}
        reported_for = reported.run.scheduled_for if reported.run.trigger_id == trigger.id else instant * SECOND
        previous = {"previous_due_at": max(trigger.previous_due_at or 0, reported_for)}
        sql.update_rows("schedapp_trigger", [{"id": trigger.id, "anchor": instant, **cursor, **previous}])
        answered = [each.run.id for each in waiting if each.run.trigger_id == trigger.id and each.id != reported.id]
        reason = "The next report came within its grace."
        drop_unstarted(answered, RunState.SKIPPED, SkipCause.SUPERSEDED, reason, self.now)

    @property
    def _grace(self) -> float:
        return grace_of(plan_for(self.job.plan_digest, self.job.revision_id).roots[0].external)

    def _is_about_to_be_due(self, candidate: _Candidate) -> bool:
        is_near = 0 < candidate.due - self.now // SECOND <= min(candidate.interval // _EARLY_PART, self._grace)
        return is_near and not candidate.timing.spec.counts_from_activation

    def _candidates(self) -> list[_Candidate]:
        instant, found = self.now // SECOND, []
        for trigger in self.triggers:
            if not (timing := _timing(trigger)):
                continue
            after = trigger.next_due_at and trigger.next_due_at // SECOND
            # The cursor has no previous due time just after activation, and one of another schedule after an edit.
            before = trigger.previous_due_at and trigger.previous_due_at // SECOND
            if after and not (before and timing.table.next_after(before - 1) == before):
                before = timing.table.last_until(instant)
            interval = int(timing.spec.every or (after - before if after and before else END_OF_TIME))
            found += [
                _Candidate(_distance(due, timing, instant), due, interval, trigger, timing)
                for due in (before, after)
                if due
            ]
        return found

    def _unreported(self, candidate: _Candidate) -> AttemptRow | None:
        """Return the attempt of this due time, which is made if need be, unless it has a report that is as good."""
        trigger, due = candidate.trigger, candidate.due
        if existing := load_of_due_time(trigger.id, due * SECOND):
            if existing.run.started_at is None:
                return existing if existing.step.external else None
            theirs = _distance(due, candidate.timing, existing.run.started_at // SECOND)
            if not (existing.step.external and candidate.distance <= self._grace < theirs):
                return None
            # That one was far off, and so must have been a run by hand.
            times = dict.fromkeys(("scheduled_for", "interval_start", "interval_end"), F("started_at"))
            own = {"kind": RunKind.EVENT, "on_schedule": None, "created_by": _STARTED_BY}
            Run.objects.filter(pk=existing.run.id).update(**times, **own)
        elif due * SECOND <= (trigger.recorded_until or 0):
            supersede_skips(trigger.id, [due])
            if Run.objects.filter(trigger=trigger.id, on_schedule=True, scheduled_for=to_datetime(due)).exists():
                return None  # A run from when the job had steps, which never began.
        else:  # This tells the scheduler to leave the due time out.
            sql.update_rows("schedapp_trigger", [{"id": trigger.id, "recorded_until": due * SECOND}])
        return self._create(trigger, due * SECOND, candidate.timing.interval_start(due) * SECOND)

    def _create(self, trigger: DueTrigger | None, due: int | None = None, interval_start: int = 0) -> AttemptRow:
        run = NewRun(
            kind=RunKind.SCHEDULED if due else RunKind.EVENT,
            job_id=self.job.id,
            trigger_id=trigger.id if trigger else None,
            revision_id=self.job.revision_id,
            plan_digest=self.job.plan_digest,
            max_active_runs=None,
            scheduled_for=due or self.now,
            interval_start=interval_start or self.now,
            not_before=self.now,
            labels=(trigger or self.job).labels,
            settings_text=trigger.run_settings if trigger else "{}",
            created_by="" if due else _STARTED_BY,
        )
        create_runs([run], self.now)
        return load_of_run(run.id)


def _timing(trigger: DueTrigger) -> Timing | None:
    try:
        return stored_timing(trigger.schedule, trigger.calendars, trigger.anchor)
    except ValueError:  # The scheduler flags it. Its reports are still recorded.
        return None


def _distance(due: int, timing: Timing, instant: int) -> float:
    """The other system draws its own jitter, so any time within that is on time."""
    return max(due - instant, instant - due - timing.spec.jitter, 0)
