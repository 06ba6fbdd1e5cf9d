"""Answers for times that have no record: the schedule left them out, or the scheduler has not come to them."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from schedapp.models import Trigger
from schedapp.models.enums import PauseCause
from schedapp.models.timing import Timing
from schedapp.reports.health.status import Fleet
from schedapp.reports.history.why.answer import Answer, AnswerCode, Times, clause
from schedapp.timetable.clock_effects import EffectKind, effect_of
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.table import Timetable
from schedapp.timetable.walk import PausedSpan, cut_at_pauses
from schedapp.timetable.wording import local_clock, local_moment, wall_clock
from schedapp.timetable.zones import clock_changes


def excluded_times(table: Timetable, first: int, last: int, zone: ZoneInfo) -> Iterator[Answer]:
    """Explain the times that a calendar or a gap in the clock left out."""
    for excluded in table.excluded(first - 1, last):
        which = f"The {local_clock(excluded.at, zone)} run was"
        which = which if excluded.count == 1 else f"{excluded.count:,} runs were"
        moved = f", and moved to {local_moment(excluded.moved_to, zone)}" if excluded.moved_to else ""
        sentence = f"{which} excluded by the schedule's calendar ({excluded.reason}){moved}."
        yield Answer(
            AnswerCode.EXCLUDED, to_datetime(excluded.at), sentence, excluded.count, "excluded by its calendar"
        )
    for change in clock_changes(table.zone, first - 1, last):
        if (effect := effect_of(table, change)) and effect.code == EffectKind.GAP:
            cause = f"The clocks went forward past {wall_clock(effect.wall)}"
            if due := effect.moved_to:
                sentence = f"{cause}, so the run was due at {local_clock(due, zone)} instead."
                yield Answer(AnswerCode.DST_GAP, to_datetime(change.at - 1), sentence, state="warning")
            else:
                sentence = f"{cause}, so that time never came and nothing was due."
                yield Answer(
                    AnswerCode.DST_GAP, to_datetime(change.at), sentence, effect.count, "lost to the clock change"
                )


def unreached_times(
    trigger: Trigger, first: int, last: int, zone: ZoneInfo, pauses: Sequence[PausedSpan], now: datetime
) -> Iterator[Answer]:
    """Explain the due times from `first` to `last` that the scheduler has still to come to, or will never come to."""
    timing, walk = trigger.timing(), trigger.walk(pauses)
    started = to_instant(now) - walk.jitter
    for start, end, pause in walk.spans(first, last):
        if pause and pause.cause == PauseCause.ALREADY_RAN:
            continue  # Their runs answer for them.
        for low, high, verb in ((start, min(end, started), "was"), (max(start, started + 1), end, "will be")):
            if not (times := Times.within(timing.table, low, high, zone)):
                continue
            if pause:
                yield times.paused(pause.cause, pause.reason, pause, verb)
            elif verb == "was":
                yield times.answer(
                    AnswerCode.PENDING, f"has not started: {_holdup(trigger, now)}", "not started yet", "late"
                )
            else:
                yield times.answer(AnswerCode.PLANNED, "is still to come", "still to come", "planned")
    past_limit = max(first, walk.end_by(last) + 1)
    if walk.fires_left is not None and (times := Times.within(timing.table, past_limit, last, zone)):
        rest = f"is past the schedule's limit of {timing.spec.max_fires:,} fires"
        yield times.answer(AnswerCode.ENDED, rest, "past its limit")


def passed_without_record(
    trigger: Trigger, timing: Timing, first: int, last: int, zone: ZoneInfo, pauses: Sequence[PausedSpan]
) -> Iterator[Answer]:
    """Explain due times that the scheduler has passed, in a stretch that holds no record."""
    for start, end, pause in cut_at_pauses(first, last, pauses):
        if not (times := Times.within(timing.table, start, end, zone)):
            continue
        if pause:
            yield times.paused(pause.cause, pause.reason, pause)
        elif trigger.pruned_until and to_datetime(times.first) <= trigger.pruned_until:
            yield times.answer(AnswerCode.PRUNED, "is older than the history that is kept", "no longer on record")
        elif trigger.definition.get("wait_for_interval") and times.count == 1:
            yield times.answer(
                AnswerCode.NOT_DUE, "only opened the first interval, as wait_for_interval asks", "not run"
            )
        else:
            limit = ", since the schedule had used up its max_fires" if timing.spec.max_fires else ""
            yield times.answer(AnswerCode.NO_RECORD, f"has no record{limit}", "without a record", "warning")


def _holdup(trigger: Trigger, now: datetime) -> str:
    if trigger.problem:
        return clause(trigger.problem)
    if not Fleet(now).is_ticking:
        return "no scheduler is running"
    return "the trigger is catching up, one run at a time" if trigger.missed == "all" else "the scheduler is behind"
