"""What lint reports."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto
from typing import Any

from schedapp.timetable.clock_effects import ClockEffect, EffectKind
from schedapp.timetable.table import Timetable

# Returns the due times once a fix's changes are made, or None if they leave no fire.
TableWith = Callable[[dict[str, Any]], Timetable | None]


class FindingKind(StrEnum):
    NEVER_FIRES = auto()
    DAY_OR = auto()
    EVERY_MINUTE = auto()
    UNEVEN_STEP = auto()
    SHORT_MONTH = auto()
    HOLIDAYS_END = auto()
    OVERRUNS = auto()
    WINDOW_SKIP = auto()
    WINDOW_OVERRUN = auto()


@dataclass(frozen=True, slots=True)
class Fix:
    label: str
    changes: dict[str, Any]  # Keys of the schedule to set; None removes one.
    step: str | None = None  # Set if they are this step's keys instead, such as `window.to`.


@dataclass(frozen=True, slots=True)
class Finding:
    code: FindingKind | EffectKind
    message: str
    at: datetime  # When the example in the message happens.
    fix: Fix | None = None
    effect: ClockEffect | None = None
