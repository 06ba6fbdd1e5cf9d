"""When a run's steps will really start, given their windows and how long each usually takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from graphlib import TopologicalSorter
from typing import Any

from schedapp.spec.conditions import WindowSpec
from schedapp.timetable.instants import to_datetime, to_instant


@dataclass(frozen=True)
class StepStart:
    step: str
    due: datetime
    ready: datetime
    opens: datetime
    closes: datetime
    usual_seconds: float
    window: WindowSpec
    zone: str  # The window's.

    @property
    def waits(self) -> bool:
        return self.opens > self.ready

    @property
    def starts(self) -> datetime | None:
        """Unset if it is skipped for being outside its window."""
        return None if self.waits and self.window.outside == "skip" else max(self.opens, self.ready)

    @property
    def overruns(self) -> bool:
        return self.starts is not None and self.usual_seconds > (self.closes - self.starts).total_seconds()


class UsualSteps:
    def __init__(self, steps: Sequence[dict[str, Any]] = (), usual: Mapping[str, float] = {}, delay: int = 0) -> None:
        """`steps` are resolved, `usual` is each one's seconds, and `delay` is the trigger's jitter."""
        self.windows = {step["name"]: WindowSpec.parse(step["window"]) for step in steps if step.get("window")}
        self._needs = {step["name"]: step.get("needs", []) for step in steps}
        self._order = list(TopologicalSorter(self._needs).static_order()) if self.windows else []
        self._usual, self._delay = usual, delay

    def starts(self, due: datetime, zone: str) -> list[StepStart]:
        """Return the start of each step that has a window, assuming a free worker."""
        found, ends = [], dict[str, int]()
        for name in self._order:
            ready = max((ends[need] for need in self._needs[name]), default=to_instant(due) + self._delay)
            takes = self._usual.get(name, 0)
            ends[name] = ready + int(takes)
            if window := self.windows.get(name):
                opens, closes = map(to_datetime, window.next_span(ready, zone))
                start = StepStart(name, due, to_datetime(ready), opens, closes, takes, window, window.timezone or zone)
                ends[name] = to_instant(start.starts) + int(takes) if start.starts else ready
                found.append(start)
        return found
