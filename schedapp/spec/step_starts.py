"""When a run's steps will really start, given their windows and how long each usually takes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from graphlib import TopologicalSorter
from typing import Any

from schedapp.spec.conditions import WindowSpec
from schedapp.timetable.durations import duration_in_words
from schedapp.timetable.findings import Finding
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.wording import local_clock, local_moment
from schedapp.timetable.zones import get_zone


@dataclass(frozen=True)
class StepStart:
    step: str
    due: datetime
    starts: datetime | None  # Unset if it is skipped for being outside its window.
    waits: bool
    closes: datetime
    usual_seconds: float
    window: WindowSpec
    zone: str  # The window's.

    @property
    def overruns(self) -> bool:
        return self.starts is not None and self.usual_seconds > (self.closes - self.starts).total_seconds()


def step_starts(
    steps: Sequence[dict[str, Any]], usual: Mapping[str, float], dues: Sequence[datetime], zone: str, delay: int = 0
) -> list[list[StepStart]]:
    """For each due time, the steps that have a window. `steps` are resolved; a free worker is assumed."""
    windows = {step["name"]: WindowSpec.parse(step["window"]) for step in steps if step.get("window")}
    needs = {step["name"]: step.get("needs", []) for step in steps}
    order = list(TopologicalSorter(needs).static_order()) if windows else []

    def follow(due: datetime) -> Iterator[StepStart]:
        ends: dict[str, int] = {}
        for name in order:
            ready = max((ends[need] for need in needs[name]), default=to_instant(due) + delay)
            takes = usual.get(name, 0)
            ends[name] = ready + int(takes)
            if window := windows.get(name):
                opens, closes = window.window(zone).next_span(ready)
                starts = None if opens > ready and window.outside == "skip" else max(opens, ready)
                ends[name] = ready if starts is None else starts + int(takes)
                when = None if starts is None else to_datetime(starts)
                waits, own_zone = opens > ready, window.timezone or zone
                yield StepStart(name, due, when, waits, to_datetime(closes), takes, window, own_zone)

    return [list(follow(due)) for due in dues]


def window_warnings(starts: list[list[StepStart]]) -> list[Finding]:
    """The first example of each problem, for each step."""
    found: dict[tuple[str, str], Finding] = {}
    for start in (start for run in starts for start in run):
        zone = get_zone(start.zone)
        if start.starts is None:
            due = local_moment(to_instant(start.due), zone)
            message = f"In the run of {due}, step {start.step} is ready outside its window, so it is skipped."
            found.setdefault(("window_skip", start.step), Finding("window_skip", message, start.due))
        elif start.overruns:
            outcome = "be stopped" if start.window.on_close == "stop" else "still be running"
            message = (
                f"Step {start.step} usually takes {duration_in_words(round(start.usual_seconds))}. Starting on "
                f"{local_moment(to_instant(start.starts), zone)}, it would {outcome} when its window closes "
                f"at {local_clock(to_instant(start.closes), zone)}."
            )
            found.setdefault(("window_overrun", start.step), Finding("window_overrun", message, start.closes))
    return list(found.values())
