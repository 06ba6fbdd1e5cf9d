"""What a trigger's schedule was at any time, from its events."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from schedapp.models import Trigger
from schedapp.models.timing import Timing
from schedapp.timetable.instants import END_OF_TIME, to_instant

State = Literal["not_created", "not_activated", "live", "deleted", "broken"]
_STATE_BEFORE: dict[str, State] = {"trigger.created": "not_created", "trigger.resumed": "not_activated"}
_ACTIONS = ("trigger.created", "trigger.updated", "trigger.resumed", "trigger.deleted")


@dataclass(frozen=True)
class Era:
    """The instants from `first` to `last`, during which one schedule stood, or none."""

    first: int
    last: int
    state: State
    timing: Timing | None = None


def eras_of(trigger: Trigger) -> list[Era]:
    """Return eras that cover all of time, oldest first."""
    events = trigger.events.filter(action__in=_ACTIONS).exclude(action="trigger.resumed", after__isnull=True)
    eras: list[Era] = []
    rows: Iterable[tuple[Any, ...]] = events.order_by("id").values_list("at", "action", "before", "after")
    for at, action, before, after in rows:
        if not eras:  # What stood before its first event.
            state_before = _STATE_BEFORE.get(action)
            eras.append(Era(0, END_OF_TIME, state_before) if state_before else _live(0, before["timing"]))
        first = to_instant(at) + 1
        if action == "trigger.deleted":
            era = Era(first, END_OF_TIME, "deleted")
        elif (action == "trigger.updated" and eras[-1].state == "not_activated") or (
            action == "trigger.created" and after["definition"].get("auto_activate") is False
        ):
            era = Era(first, END_OF_TIME, "not_activated")
        else:
            era = _live(first, after["timing"])
        if _compared(era) != _compared(eras[-1]):
            eras[-1:] = [replace(eras[-1], last=first - 1), era]
    if not trigger.is_readable():
        return [*eras[:-1], Era(eras[-1].first if eras else 0, END_OF_TIME, "broken")]
    if not eras:
        is_live = trigger.anchor is not None and not trigger.deleted_at
        state: State = "deleted" if trigger.deleted_at else "not_activated"
        return [Era(0, END_OF_TIME, "live", trigger.timing()) if is_live else Era(0, END_OF_TIME, state)]
    return [era for era in eras if era.first <= era.last]


def _compared(era: Era) -> tuple[str, object]:
    return era.state, era.timing and era.timing.snapshot()


def _live(first: int, snapshot: object) -> Era:
    if not isinstance(snapshot, dict):
        return Era(first, END_OF_TIME, "broken")
    return Era(first, END_OF_TIME, "live", Timing.of(**snapshot))
