"""Which deadlines have been missed, and why. The overview and alerts both ask here, so they agree."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Min, OuterRef, QuerySet, Subquery

from schedapp import page_paths
from schedapp.models import Attempt, DeadlineWatch, Pause, Run, Trigger
from schedapp.models.enums import AttemptState, PauseCause, RunKind, RunState, SkipCause
from schedapp.models.fields import from_micros
from schedapp.models.pauses import spans_by_trigger
from schedapp.models.queries.deadlines import has_succeeded
from schedapp.reports.health.due_times import Due, DueTimes
from schedapp.reports.health.finished_chains import caught_up
from schedapp.reports.health.waiting import Waits
from schedapp.reports.upcoming.chains.links import Links
from schedapp.spec.deadline import last_due_before
from schedapp.spec.events import AFTER, BY_SCHEDULE
from schedapp.timetable.durations import format_duration
from schedapp.timetable.instants import to_instant

_SECOND = timedelta(seconds=1)
_MOST_FOR_OVERVIEW = 20
_WAIVED_BY = (PauseCause.PAUSED, PauseCause.SKIPPED_BY_HAND)
# By a trigger's automation, the kinds of later run that make up for a due time.
STAND_INS: dict[str, list[str]] = {BY_SCHEDULE: [RunKind.MANUAL], AFTER: [RunKind.MANUAL, RunKind.EVENT]}


@dataclass(frozen=True)
class Miss:
    trigger: Trigger
    due: Due
    deadline: datetime

    @property
    def origin(self) -> Due:
        """The due time at which the trouble began: its own, or one upstream."""
        due = self.due
        while due.upstream:
            due = due.upstream
        return due

    @property
    def path(self) -> str:
        if record := self.origin.record:
            return page_paths.run(record.id)
        return page_paths.trigger((self.origin.trigger or self.trigger).pk)


def deadline_watches() -> QuerySet[DeadlineWatch]:
    return DeadlineWatch.objects.select_related("trigger__job", "trigger__schedule").filter(trigger__deleted_at=None)


class Deadlines:
    """Judges the deadlines of some triggers as they stand at `now`, each by its latest `most` due times."""

    def __init__(self, triggers: Sequence[Trigger], now: datetime, most: int) -> None:
        self.now, self._times = now, DueTimes(triggers, most)
        self._pauses: dict[int | None, list[Pause]] = defaultdict(list)
        for pause in Pause.objects.filter(trigger__id__any=[each.pk for each in triggers], cause__in=_WAIVED_BY):
            self._pauses[pause.trigger_id].append(pause)

    def judge(
        self, trigger: Trigger, passed_after: datetime, due_after: datetime | None = None
    ) -> tuple[list[Miss], bool]:
        """Of the deadlines that have passed since then, return those that were missed, and whether any was met."""
        after = _last_due(trigger, passed_after) - _SECOND
        misses, was_met = [], False
        for due in self._times.of_trigger(trigger, max(after, due_after or after), _last_due(trigger, self.now)):
            if (deadline := trigger.deadline_for(due.at)) and passed_after < deadline <= self.now:
                if _is_met(trigger, due, deadline):
                    was_met = True
                elif not self._is_waived(trigger, due, deadline):
                    misses.append(Miss(trigger, due, deadline))
        return misses, was_met

    def _is_waived(self, trigger: Trigger, due: Due, deadline: datetime) -> bool:
        if due.record and due.record.cause in (*_WAIVED_BY, SkipCause.NOT_CONNECTED, SkipCause.UNKNOWN):
            return True
        return any(
            pause.start <= at and (pause.end is None or at < pause.end)
            for pause in self._pauses[trigger.pk]
            # Skipping one fire says nothing of an earlier fire, whose deadline may fall at that time.
            for at in ((due.at, deadline) if pause.cause == PauseCause.PAUSED else (due.at,))
        )

    def pending(self, trigger: Trigger) -> list[Miss]:
        """Return the deadlines still to pass whose due time has come, and whose run has not ended."""
        dues = self._times.of_trigger(trigger, _last_due(trigger, self.now) - _SECOND, self.now)
        unended = [due for due in dues if not (due.record and due.record.finished_at)]
        coming = [Miss(trigger, due, at) for due in unended if (at := trigger.deadline_for(due.at)) and at > self.now]
        settled = (_is_met, self._is_waived)
        return [miss for miss in coming if not any(test(trigger, miss.due, miss.deadline) for test in settled)]

    def next_deadline(self, trigger: Trigger) -> datetime:
        """Return a time before which no further deadline of the trigger can pass."""
        soonest = trigger.deadline_for(self.now) or self.now
        dues = self._times.of_trigger(trigger, _last_due(trigger, self.now) - _SECOND, self.now)
        if len(dues) == self._times.most:
            soonest = min(soonest, self.now + 10 * _SECOND)
        return min([soonest, *(at for due in dues if (at := trigger.deadline_for(due.at)) and at > self.now)])


def _last_due(trigger: Trigger, moment: datetime) -> datetime:
    return last_due_before(trigger.deadline or "0s", trigger.timezone, moment)


def _is_met(trigger: Trigger, due: Due, deadline: datetime) -> bool:
    if due.has_succeeded and due.record and from_micros(due.record.finished_at or 0) <= deadline:
        return True
    if due.record and from_micros(due.record.requeued_at or 0) > deadline and _had_succeeded(due.record.id, deadline):
        return True
    kinds = STAND_INS.get(trigger.automation)
    return kinds is not None and has_succeeded(trigger.pk, kinds, due.at, deadline)


def _had_succeeded(run_id: int, deadline: datetime) -> bool:
    """For a run that has been cleared since, only its attempts tell."""
    attempts = Attempt.objects.of_steps().filter(run_id=run_id, queued_at__lte=deadline).order_by("id")
    last = {step: (state, end) for step, state, end in attempts.values_list("step", "state", "finished_at")}
    states = {state if end and end <= deadline else None for state, end in last.values()}
    return states - {AttemptState.SKIPPED} == {AttemptState.SUCCEEDED}


def standing_misses(now: datetime) -> list[Miss]:
    """Return each active trigger's latest miss that no success has followed, the newest first."""
    successes = Run.objects.filter(trigger=OuterRef("trigger"), state=RunState.SUCCEEDED).order_by("-scheduled_for")
    in_doubt = deadline_watches().filter(trigger__active=True).exclude(trigger__id__any=caught_up(Links(), now))
    if not (found := list(in_doubt.annotate(success=Subquery(successes.values("scheduled_for")[:1])))):
        return []
    job_ids = {watch.trigger.job_id for watch in found}
    unfinished = Run.objects.filter(finished_at=None, job__id__any=job_ids, requeued_at=None, backfill=None)
    oldest = dict(unfinished.values_list("trigger").annotate(Min("scheduled_for")))
    deadlines, standing = Deadlines([watch.trigger for watch in found], now, _MOST_FOR_OVERVIEW), []
    for watch in found:
        trigger, success = watch.trigger, watch.success
        after = success
        if success and trigger.pk in oldest:  # A later success does not make up for a run that is still going.
            after = min(success, oldest[trigger.pk] - _SECOND)
        elif success and success == trigger.previous_due_at and (trigger.next_due_at or now) >= now:
            continue
        for miss in reversed(deadlines.judge(trigger, watch.since, after)[0]):
            if not success or miss.due.at > success or (miss.due.record and not miss.due.record.finished_at):
                standing.append(miss)
                break
    return sorted(standing, key=lambda miss: (miss.deadline, -miss.trigger.pk), reverse=True)


def explain(misses: Sequence[Miss], waits: Waits) -> list[str]:
    """Say, for each miss, what has become of its run. Another team's run is described without its reason."""
    runs = Run.objects.select_related("job").in_bulk([miss.origin.record.id for miss in misses if miss.origin.record])
    reasons, causes = waits.reasons(list(runs.values())), []
    for miss in misses:
        origin = miss.origin
        subject = "The run" if origin is miss.due else f"It waits for {origin.job}, whose run"
        if origin is not miss.due and origin.record and origin.is_withheld:
            causes.append(f"{subject} succeeded, but was not passed on. Start what follows run {origin.record.id}.")
        elif origin.record and (run := runs.get(origin.record.id)):
            reason = reasons[run.pk] if run.job.team_id == miss.trigger.job.team_id else ""
            causes.append(f"{subject} {_fate(run, miss.deadline)}. {reason}".strip())
        else:
            causes.append(f"{subject} has not started. {_why_unfired(origin, waits, miss.trigger.job.team_id)}".strip())
    return causes


def _fate(run: Run, deadline: datetime) -> str:
    if run.finished_at is None:
        return "is still going" if run.started_at else "has not started"
    if run.state == RunState.SUCCEEDED:
        return f"succeeded {format_duration(max(round((run.finished_at - deadline).total_seconds()), 1))} too late"
    return "failed" if run.state == RunState.FAILED else f"was {run.state}"


def _why_unfired(due: Due, waits: Waits, team_id: int | None) -> str:
    if (trigger := due.trigger) is None or not trigger.has_clock:
        return ""
    if pause := trigger.walk(spans_by_trigger([trigger], due.at).get(trigger.pk, [])).pause_at(to_instant(due.at)):
        return pause.reason
    if trigger.catching_up:
        return "An earlier run of the trigger is unfinished."
    problem = trigger.problem if trigger.job.team_id == team_id else ""
    return problem or ("" if waits.fleet.is_ticking else "No scheduler is running.")
