"""What a trigger's schedule was at any time, from its events."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from schedapp.models import Trigger
from schedapp.models.timing import Timing, readable_timing
from schedapp.reports.history.why.answer import AnswerCode
from schedapp.timetable.instants import END_OF_TIME, to_instant

_CODE_BEFORE = {"trigger.created": AnswerCode.NOT_CREATED, "trigger.resumed": AnswerCode.NOT_ACTIVATED}
_ACTIONS = ("trigger.created", "trigger.updated", "trigger.resumed", "trigger.deleted", "trigger.switched_back")


@dataclass(frozen=True)
class Era:
    """The instants from `first` to `last`, during which one schedule stood, or none."""

    first: int
    last: int
    code: AnswerCode  # The answer for a time in it at which nothing was due.
    timing: Timing | None = None
    is_with_beat: bool = False  # The trigger had been switched back to Celery beat.


def eras_of(trigger: Trigger) -> list[Era]:
    """Return eras that cover all of time, oldest first."""
    events = trigger.events.filter(action__in=_ACTIONS).exclude(action="trigger.resumed", after__isnull=True)
    eras: list[Era] = []
    rows: Iterable[tuple[Any, ...]] = events.order_by("id").values_list("at", "action", "before", "after")
    for at, action, before, after in rows:
        if not eras:  # What stood before its first event.
            code_before = _CODE_BEFORE.get(action)
            eras.append(Era(0, END_OF_TIME, code_before) if code_before else _live(0, before["timing"]))
        first = to_instant(at) + 1
        if action == "trigger.deleted":
            era = Era(first, END_OF_TIME, AnswerCode.DELETED)
        elif action == "trigger.switched_back":
            era = Era(first, END_OF_TIME, AnswerCode.NOT_ACTIVATED, is_with_beat=True)
        elif (action == "trigger.updated" and eras[-1].code == AnswerCode.NOT_ACTIVATED) or (
            action == "trigger.created" and after["definition"].get("auto_activate") is False
        ):
            era = Era(first, END_OF_TIME, AnswerCode.NOT_ACTIVATED)
        else:
            era = _live(first, after["timing"])
        if _compared(era) != _compared(eras[-1]):
            eras[-1:] = [replace(eras[-1], last=first - 1), era]
    if not trigger.is_readable():
        return [*eras[:-1], Era(eras[-1].first if eras else 0, END_OF_TIME, AnswerCode.BROKEN)]
    if not eras:
        is_live = trigger.anchor is not None and not trigger.deleted_at
        code = AnswerCode.DELETED if trigger.deleted_at else AnswerCode.NOT_ACTIVATED
        return [Era(0, END_OF_TIME, AnswerCode.NOT_DUE, trigger.timing()) if is_live else Era(0, END_OF_TIME, code)]
    return [era for era in eras if era.first <= era.last]


def _compared(era: Era) -> tuple[str, object]:
    return era.code, era.timing and era.timing.snapshot()


def _live(first: int, snapshot: dict[str, Any] | None) -> Era:
    timing = readable_timing(snapshot)
    return Era(first, END_OF_TIME, AnswerCode.NOT_DUE if timing else AnswerCode.BROKEN, timing)
