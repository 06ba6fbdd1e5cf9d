"""What lint reports."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from schedapp.timetable.clock_effects import ClockEffect


@dataclass(frozen=True, slots=True)
class Fix:
    label: str
    changes: dict[str, Any]  # Keys of the schedule to set; None removes one.
    step: str | None = None  # Set if they are this step's keys instead, such as `window.to`.


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    message: str
    at: datetime  # When the example in the message happens.
    fix: Fix | None = None
    effect: ClockEffect | None = None

    def as_json(self) -> dict[str, Any]:
        fix = self.fix and {"label": self.fix.label, "changes": self.fix.changes, "step": self.fix.step}
        return {"code": self.code, "message": self.message, "at": iso(self.at), "fix": fix}


def iso(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")
