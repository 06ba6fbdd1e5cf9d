"""Where each attempt of a run lies in time. Positions are percentages, so the chart fits any width."""

from datetime import datetime
from html import escape
from typing import NamedTuple
from urllib.parse import quote

from django.utils.safestring import SafeString

from schedapp.models import Attempt
from schedapp.templatetags.schedapp_tags import NOTHING, state
from schedapp.web.presenters import times
from schedapp.web.presenters.run import RunView, shown_state

_TICKS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30]  # Seconds.
_TICKS += [60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60, 120, 360, 720)]
_MOST_TICKS = 6
_THINNEST = 0.5


class Tick(NamedTuple):
    left: str
    label: str


class Gantt:
    """After a clear, it shows the steps that ran again: the days between would squeeze every bar to nothing."""

    def __init__(self, view: RunView, selected: str) -> None:
        self.view, self.selected = view, selected
        since = view.run.started_at or view.now
        self._drawn = {
            attempt.pk: attempt
            for attempts in view.steps.values()
            for attempt in attempts
            if not attempt.finished_at or (attempt.started_at and attempt.finished_at >= since)
        }
        self.start = min((attempt.queued_at for attempt in self._drawn.values()), default=view.now)
        self.start = max(self.start, view.run.started_at or self.start)
        end = max((attempt.finished_at or view.now for attempt in self._drawn.values()), default=view.now)
        self._seconds = max((end - self.start).total_seconds(), 0.01)

    def ticks(self) -> list[Tick]:
        whole_days = 86_400 * (self._seconds // (86_400 * _MOST_TICKS) + 1)
        size = next((size for size in _TICKS if self._seconds / size <= _MOST_TICKS), whole_days)
        moments = [round(size * index, 2) for index in range(_MOST_TICKS + 1) if size * index < self._seconds * 0.92]
        return [Tick(f"{100 * moment / self._seconds:.2f}%", times.duration(moment)) for moment in moments]

    def rows(self) -> SafeString:
        """Build the HTML here, because a template is too slow over 500 steps."""
        lines = "".join(f'<line x1="{tick.left}" x2="{tick.left}" y2="100%"/>' for tick in self.ticks())
        return SafeString("".join(self._row(name, attempts, lines) for name, attempts in self.view.steps.items()))

    def _row(self, name: str, attempts: list[Attempt], lines: str) -> str:
        current = self.view.current.get(name)
        mark = state(shown_state(current), bare=True) if current else state("planned", "Not started", bare=True)
        took = NOTHING
        if current and current.started_at:
            took = times.duration((current.finished_at or self.view.now) - current.started_at)
        elif current and current.cached_from_run_id:
            took = "cached"
        bars = "".join(self._bar(attempt) for attempt in attempts if attempt.pk in self._drawn)
        count = f' <span class="count">×{self.view.items[name].total:,}</span>' if name in self.view.items else ""
        chosen = ' aria-current="true"' if name == self.selected else ""
        return (
            f'<a class="gantt-row" href="?step={quote(name)}"{chosen}>{mark}'
            f'<span class="truncate">{escape(name)}{count}</span>'
            f'<svg aria-hidden="true">{lines}{bars}</svg><span class="muted right">{took}</span></a>'
        )

    def _bar(self, attempt: Attempt) -> str:
        queued, end = self._position(attempt.queued_at), self._position(attempt.finished_at or self.view.now)
        start = self._position(attempt.started_at) if attempt.started_at else end
        tip = f"Attempt {attempt.number}: {shown_state(attempt).replace('_', ' ')}"
        bar = f'<rect class="lead-in" x="{queued:.2f}%" width="{max(0, start - queued):.2f}%"/>'
        if attempt.started_at:
            left = min(start, 100 - _THINNEST)
            bar += f'<rect class="bar" x="{left:.2f}%" width="{max(end - start, _THINNEST):.2f}%"/>'
        return f'<g class="is-{shown_state(attempt)}" data-tip="{tip}">{bar}</g>'

    def _position(self, moment: datetime) -> float:
        return min(100, max(0, 100 * (moment - self.start).total_seconds() / self._seconds))
