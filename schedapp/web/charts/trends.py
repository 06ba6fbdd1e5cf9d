"""Four small charts of a job's last 90 days, with a bar for each day on which it ran."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

from django.utils.safestring import SafeString

from schedapp.models.summary import SUMMARY_DAYS
from schedapp.reports.history.job_trends import DayFigures, Figures, JobTrends
from schedapp.runner.values import size_in_words
from schedapp.web.presenters import times

_HEIGHT = 100
_SHORTEST_BAR, _SHORTEST_FAILURE = 2, 10
_DAYS_PER_LABEL = 7  # Revisions that are closer together have a line each, but only the last has its number.
_ROUND_SECONDS = (1, 2, 3, 5, 10, 15, 20, 30, 45)
_ROUND_TIMES = tuple(n * unit for unit in (1, 60, 3600) for n in _ROUND_SECONDS)
_ROUND_SIZES = tuple(n * 10**power for power in range(7, 13) for n in (1, 2, 3, 5))


class Mark(NamedTuple):
    left: str  # A percentage.
    label: str
    number: int = 0


@dataclass(frozen=True)
class Chart:
    title: str
    summary: str  # Of the whole span.
    top: str  # What the full height stands for.
    legend: list[tuple[str, str]]  # Each layer's class and meaning.
    shapes: SafeString  # Empty if there is nothing to draw, and then `summary` says why.


class TrendCharts:
    def __init__(self, trends: JobTrends) -> None:
        self._trends = trends

    def charts(self) -> list[Chart]:
        durations = self._times("Duration", "duration", "No run has succeeded with a measured duration.")
        lateness = self._times("Lateness", "lateness", "No run has started from a trigger.")
        return [durations, lateness, self._success(), self._memory()]

    @cached_property
    def months(self) -> list[Mark]:
        days = (self._trends.first_day + timedelta(days) for days in range(SUMMARY_DAYS - 5))
        return [Mark(self._left(day), f"1 {day:%b}") for day in days if day.day == 1]

    @cached_property
    def revisions(self) -> list[Mark]:
        by_day, marks, labelled = defaultdict(list), [], date.max
        for revision in self._trends.revisions:
            by_day[revision.day].append(revision.number)
        for day, numbers in reversed(by_day.items()):
            has_room = (labelled - day).days >= _DAYS_PER_LABEL
            labelled = day if has_room else labelled
            marks.append(Mark(self._left(day), f"r{numbers[-1]}" if has_room else "", numbers[-1]))
        return marks

    def rows(self) -> SafeString:
        """Build the table here, because a template is slow over so many cells. No cell holds a user's text."""
        rows = []
        for day in reversed(self._trends.days):
            made = ", ".join(str(revision.number) for revision in self._trends.revisions if revision.day == day.day)
            cells = _spread(day, "duration"), _spread(day, "lateness"), _outcomes(day), _peak(day), made
            rows.append(f'<tr><th scope="row">{times.day_name(day.day)}</th><td>{"</td><td>".join(cells)}</td></tr>')
        return SafeString("".join(rows))

    def _times(self, title: str, measure: str, why_empty: str) -> Chart:
        medians, highs = (self._values(f"{figure}_{measure}") for figure in ("median", "p95"))
        if not medians:
            return Chart(title, why_empty, "", [], SafeString())
        # One wild day must not flatten the rest, so the pale bars may be cut off.
        highest = max(*medians.values(), min(max(highs.values()), 3 * max(medians.values())))
        top = next((step for step in _ROUND_TIMES if step >= highest), highest)
        shapes = _bars("high", highs, top) + _bars("usual", medians, top)
        shapes += self._tips(lambda day: _spread(day, measure))
        legend = [("usual", "Median"), *([("high", "p95")] if highs != medians else [])]
        return Chart(title, _spread(self._trends.total, measure), times.duration(top), legend, SafeString(shapes))

    def _success(self) -> Chart:
        ended = [day for day in self._trends.days if day.succeeded or day.failed]
        whole = {self._column(day.day): 1.0 for day in ended}
        failed = {self._column(day.day): day.failed / (day.succeeded + day.failed) for day in ended if day.failed}
        missed = [self._column(day.day) for day in self._trends.days if day.missed]
        diamonds = "".join(f"M{column}.5 2l.7 6l-.7 6l-.7 -6z" for column in missed)
        shapes = _bars("succeeded", whole, 1) + _bars("failed", failed, 1, _SHORTEST_FAILURE)
        shapes += f'<path class="missed" d="{diamonds}"/>' + self._tips(_outcomes)
        legend = [("succeeded", "Succeeded"), ("failed", "Failed"), *([("missed", "Missed")] if missed else [])]
        return Chart("Success", _outcomes(self._trends.total), "100%", legend, SafeString(shapes))

    def _memory(self) -> Chart:
        if not (peaks := self._values("peak_memory")):
            why = "None was measured: its steps are very small, or run in a container or elsewhere."
            return Chart("Peak memory", why, "", [], SafeString())
        top = next((size for size in _ROUND_SIZES if size >= max(peaks.values())), max(peaks.values()))
        shapes = SafeString(_bars("usual", peaks, top) + self._tips(_peak))
        return Chart("Peak memory", f"at most {_peak(self._trends.total)}", size_in_words(top), [], shapes)

    def _values(self, figure: str) -> dict[int, float]:
        values = {self._column(day.day): getattr(day, figure) for day in self._trends.days}
        return {column: value for column, value in values.items() if value is not None}

    def _tips(self, words: Callable[[DayFigures], str]) -> str:
        return "".join(
            f'<rect x="{self._column(day.day)}" width="1" height="{_HEIGHT}"'
            f' data-tip="{times.day_name(day.day)}: {text}"/>'
            for day in self._trends.days
            if (text := words(day))
        )

    def _column(self, day: date) -> int:
        return (day - self._trends.first_day).days

    def _left(self, day: date) -> str:
        return f"{100 * self._column(day) / SUMMARY_DAYS:.2f}%"


def _bars(layer: str, values: dict[int, float], top: float, shortest: int = _SHORTEST_BAR) -> str:
    heights = {column: min(max(_HEIGHT * value / top, shortest), _HEIGHT) for column, value in values.items()}
    path = "".join(f"M{column}.15 {_HEIGHT}v-{height:.1f}h.7V{_HEIGHT}z" for column, height in heights.items())
    return f'<path class="{layer}" d="{path}"/>'


def _spread(figures: Figures, measure: str) -> str:
    if (usual := getattr(figures, f"median_{measure}")) is None:
        return ""
    median, high = times.duration(usual), times.duration(getattr(figures, f"p95_{measure}"))
    return median if median == high else f"median {median}, p95 {high}"


def _outcomes(figures: Figures) -> str:
    runs = figures.succeeded + figures.failed
    parts = [f"{figures.succeeded:,} of {runs:,} succeeded"] if runs else []
    return ", ".join([*parts, "due times missed"] if figures.missed else parts)


def _peak(figures: Figures) -> str:
    return size_in_words(figures.peak_memory) if figures.peak_memory else ""
