"""Answers from what the scheduler wrote down: runs, and skips with their reasons."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Max, Min, Q, QuerySet, Sum

from schedapp.models import Event, Run, Trigger
from schedapp.models.enums import SENT, Door, PauseCause, RunKind, RunState, SkipCause
from schedapp.models.timing import readable_timing
from schedapp.reports.health.waiting import Waits
from schedapp.reports.history.skipped_times import timetable_of_one
from schedapp.reports.history.why.answer import PAUSE_TALLIES, Answer, AnswerCode, Times, clause
from schedapp.timetable.durations import duration_in_words
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.walk import ON_TIME_SECONDS, PausedSpan
from schedapp.timetable.wording import local_clock, local_date, local_moment

_MOST_LISTED = 30
_TALLIES: dict[str, str] = {
    RunState.QUEUED: "still waiting",
    RunState.RUNNING: "still running",
    SkipCause.OVERLAP: "skipped for overlap",
    SkipCause.SUPERSEDED: "skipped for a newer fire",
    SkipCause.REPLACED: "replaced by a newer fire",
    SkipCause.NOT_CONNECTED: "before its first report",
    SkipCause.UNKNOWN: "unknown",
    SkipCause.ENDED: "past its limit",
    SkipCause.UNFIT: "skipped for unfit inputs",
    SkipCause.FAULT: "skipped for an unexpected error",
    **PAUSE_TALLIES,
}
_CODES: dict[str, AnswerCode] = {
    RunState.QUEUED: AnswerCode.WAITING,
    RunState.MISSED: AnswerCode.MISSED,
    RunState.CANCELLED: AnswerCode.CANCELLED,
    RunState.SKIPPED: AnswerCode.SKIPPED,
}
# These record a trigger's overdue due times themselves, whether or not a scheduler is running.
_RECORDING_ACTIONS = {
    "trigger.updated": "edited",
    "trigger.paused": "paused",
    "trigger.resumed": "resumed",
    "trigger.deleted": "deleted",
}


def recorded(
    trigger: Trigger, first: int, last: int, zone: ZoneInfo, pauses: Sequence[PausedSpan], now: datetime
) -> Iterator[Answer]:
    rows = Run.objects.filter(trigger=trigger, on_schedule=True)
    within = rows.filter(scheduled_for__gte=to_datetime(first), scheduled_for__lte=to_datetime(last))
    earlier = rows.filter(kind=RunKind.SKIP, scheduled_for__lt=to_datetime(first)).order_by("-scheduled_for")[:1]
    listed = list(within.order_by("scheduled_for")[: _MOST_LISTED + 1])
    if len(listed) > _MOST_LISTED:
        # Only the last skip can reach past the span, so it alone needs its timetable.
        skips = within.filter(kind=RunKind.SKIP).order_by("-scheduled_for")
        listed = list(skips[:_MOST_LISTED])
        yield from _summed(within.exclude(pk__in=[skip.pk for skip in listed]), zone)
    reasons = Waits(now, zone).reasons(listed)
    for run in [*earlier, *listed]:
        if run.kind != RunKind.SKIP:
            yield _ran(run, reasons[run.pk], zone)
        elif answer := _skipped(run, first, last, zone, pauses):
            yield answer


def recorded_events(trigger: Trigger, first: int, last: int, zone: ZoneInfo, now: datetime) -> Iterator[Answer]:
    """Explain the events that came from `first` to `last`, or that inherited a due time in that span."""
    start, end = to_datetime(first), to_datetime(last + 1)
    rows = Run.objects.filter(trigger=trigger, kind=RunKind.EVENT, scheduled_for__lt=end)
    rows = rows.filter(Q(scheduled_for__gte=start) | Q(queued_at__gte=start, queued_at__lt=end))
    listed = list(rows.select_related("job", "trigger").order_by("scheduled_for", "id")[: _MOST_LISTED + 1])
    if len(listed) > _MOST_LISTED:
        yield from _summed(rows, zone)
        return
    reasons = Waits(now, zone).reasons(listed)
    for run in listed:
        answer = _ran(run, reasons[run.pk], zone)
        day = local_date(to_instant(run.scheduled_for), zone)
        origin = run.created_by if day == local_date(first, zone) else f"{run.created_by}, and is for {day}"
        yield replace(answer, sentence=f"{answer.sentence} It came from {origin}.")


def _ran(run: Run, reason: str, zone: ZoneInfo) -> Answer:
    due, why = to_instant(run.scheduled_for), f": {clause(reason)}" if reason else ""
    code, rest = AnswerCode.RAN if run.started_at else _code(run.state, run.cause), f"was {run.state}{why}"
    if run.cause == SkipCause.UNKNOWN and run.finished_at:
        code, rest = AnswerCode.UNKNOWN, f"is unknown{why}"
    elif run.started_at:
        started = to_instant(run.started_at)
        at = local_clock if local_date(started, zone) == local_date(due, zone) else local_moment
        start = "did start" if abs(started - due) < ON_TIME_SECONDS else f"started at {at(started, zone)}"
        start += " as a backfill" if run.backfill_id else ""
        seconds = run.duration.total_seconds() if run.duration else 0
        took = duration_in_words(round(seconds, 1 if seconds < 60 else 0)) if seconds >= 0.1 else "under 0.1 seconds"
        # An external job that reports only its end has no duration.
        within, after = (f" in {took}", f" after {took}") if run.worked is not None else ("", "")
        outcomes: dict[str, str] = {
            RunState.RUNNING: f"{start} and is still running",
            RunState.SUCCEEDED: f"{start} and succeeded{within}",
            SENT: f"{start} and sent its Celery task",
            RunState.FAILED: f"{start}, but failed{after}{why}",
        }
        rest = outcomes.get(run.outcome, f"{start}, but {rest}")
        if run.was_ended_by_mark:
            rest = f"{start}, and was later marked {run.state}"
    elif run.state == RunState.QUEUED:
        rest = f"has not started yet{why}"
    elif run.state in (RunState.SUCCEEDED, RunState.FAILED):
        rest = f"{run.state}{why}"
    return Times(due, due, 1, zone).answer(code, rest, _tally(run.state, run.cause), run.state, run_id=run.pk)


def _skipped(skip: Run, first: int, last: int, zone: ZoneInfo, pauses: Sequence[PausedSpan]) -> Answer | None:
    timing = readable_timing(skip.settings["timing"])
    table = timing.table if timing else timetable_of_one(to_instant(skip.scheduled_for))
    first, last = max(first, to_instant(skip.scheduled_for)), min(last, to_instant(skip.interval_end))
    if not (times := Times.within(table, first, last, zone)):
        return None
    if skip.cause in PauseCause.values:
        pause = next(
            (each for each in pauses if each.cause == skip.cause and each.first <= times.first <= each.last), None
        )
        return times.paused(skip.cause, skip.reason, pause)
    if skip.cause == SkipCause.LATE:
        return times.answer(AnswerCode.MISSED, _why_missed(skip, times), "missed", skip.state, run_id=skip.pk)
    code, tally = _code(skip.state, skip.cause), _tally(skip.state, skip.cause)
    is_unknown = skip.cause in (SkipCause.NOT_CONNECTED, SkipCause.UNKNOWN)
    rest = f"{'is unknown' if is_unknown else 'was skipped'} because {clause(skip.reason)}"
    return times.answer(code, rest, tally, run_id=skip.pk, other_run_id=skip.other_run_id)


def _why_missed(skip: Run, times: Times) -> str:
    # A record is lengthened if the trigger's next due times are missed too, which may be in a later outage.
    is_first = times.last <= to_instant(skip.queued_at)
    recorded_at = skip.queued_at if is_first else skip.finished_at or skip.queued_at
    moment = local_moment(to_instant(recorded_at), times.zone)
    changes = Event.objects.filter(trigger__runs=skip, at=recorded_at, action__in=_RECORDING_ACTIONS)
    if action := changes.exclude(door=Door.SYSTEM).values_list("action", flat=True).first():
        return f"was missed: no scheduler had got to it when the trigger was {_RECORDING_ACTIONS[action]} on {moment}"
    if is_first or times.last == to_instant(skip.interval_end):
        return f"was missed in an outage: no scheduler got to this trigger until {moment}"
    return "was missed in an outage: no scheduler got to this trigger in time"


def _summed(runs: QuerySet[Run], zone: ZoneInfo) -> Iterator[Answer]:
    """Give one answer for each outcome, where there are too many runs to list."""
    totals = Min("scheduled_for"), Max("interval_end"), Sum("count"), Max("id")
    rows: Iterable[Any] = runs.values_list("state", "cause").annotate(*totals).order_by()
    for state, cause, first, last, count, example in rows:
        times, tally = Times(to_instant(first), to_instant(last), count, zone), _tally(state, cause)
        verb = "is" if state in (RunState.QUEUED, RunState.RUNNING) else "was"
        rest = tally if tally in (RunState.SUCCEEDED, RunState.FAILED) else f"{verb} {tally}"
        yield times.answer(_code(state, cause), rest, tally, state, run_id=example)


def _code(state: str, cause: str) -> AnswerCode:
    return AnswerCode(cause) if cause and state == RunState.SKIPPED else _CODES.get(state, AnswerCode.RAN)


def _tally(state: str, cause: str) -> str:
    if state == RunState.RUNNING and cause == SkipCause.REPLACED:
        return "being replaced"
    return _TALLIES.get(cause if state in (RunState.SKIPPED, RunState.CANCELLED) else state, state)
