"""The calendar's cells and its chart, on the display zone's clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from math import ceil
from operator import sub
from zoneinfo import ZoneInfo

from django.utils.safestring import SafeString

from schedapp.reports.upcoming.forecast import Forecast
from schedapp.reports.upcoming.interruptions import Interruption, InterruptionKind
from schedapp.reports.upcoming.periods import Figures
from schedapp.timetable.days import day_start
from schedapp.timetable.instants import DAY, END_OF_TIME, to_date, to_instant
from schedapp.timetable.wording import counted, local_clock
from schedapp.timetable.zones import stretch_at
from schedapp.web.presenters.times import day_name

_LEVELS = 4
_MOST_BARS = 336
_MOST_HEADROOM = 3


_INTERRUPTIONS = {
    InterruptionKind.MAINTENANCE: "maintenance pause",
    InterruptionKind.PAUSE: "pause",
    InterruptionKind.OUTAGE: "outage",
}


class Measure(StrEnum):
    """What the number in every cell counts."""

    RUNS = "runs"
    AT_ONCE = "at-once"


@dataclass
class Cell:
    """An hour or a day. One that holds the present has both a past and a future."""

    start: int
    end: int
    title: str
    is_future: bool = False
    is_now: bool = False
    figures: Figures = field(default_factory=Figures)
    interruptions: list[Interruption] = field(default_factory=list)
    amount: int = 0
    level: int = 0

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def query(self) -> SafeString:
        """What the calendar's address ends with, to list this cell's runs."""
        return SafeString(f"at={self.start}&amp;span={self.length}")

    @property
    def classes(self) -> str:
        marks = {"has-failed": self.figures.failed, "is-over": self.figures.is_over_capacity, "is-now": self.is_now}
        if self.interruptions:
            widest = min(self.interruptions, key=lambda each: (bool(each.covers), each.kind != InterruptionKind.OUTAGE))
            marks |= {f"hatch-{widest.kind}": True, "is-partial": bool(widest.covers)}
        shade = f"{'future' if self.is_future else 'past'} level-{self.level}"
        return " ".join([shade, *(name for name, applies in marks.items() if applies)])

    @property
    def text(self) -> str:
        return compact(self.amount) if self.amount else ""

    @property
    def label(self) -> str:
        figures, parts = self.figures, []
        if figures.runs or figures.missed or not self.is_future:
            troubles = {"failed": figures.failed, "missed": figures.missed}
            parts += [
                ", ".join([counted(figures.runs, "run"), *(f"{n:,} {word}" for word, n in troubles.items() if n)])
            ]
        if figures.peak:
            over = ", over capacity" if figures.is_over_capacity else ""
            parts += [f"{counted(figures.planned, 'run')} due, up to {figures.peak:,} at once{over}"]
        elif self.is_future:
            parts += ["nothing will run" if self.interruptions else "nothing due"]
        for each in self.interruptions:
            parts += [_INTERRUPTIONS[each.kind] + (f" of {each.covers}" if each.covers else "")]
        return f"{self.title}: {'; '.join(dict.fromkeys(parts))}"


@dataclass
class Day:
    date: date
    whole: Cell
    hours: list[list[Cell]] = field(default_factory=list)  # A skipped hour has no cell; a repeated one has two.

    @property
    def clocks(self) -> str:
        length = self.whole.length
        return "" if length == DAY else f"Clocks go {'forward' if length < DAY else 'back'}"


def compact(number: int) -> str:
    return str(number) if number < 1000 else f"{number / 1000:.2g}k" if number < 9950 else f"{round(number / 1000)}k"


def days_from(first: int, count: int, zone: ZoneInfo, *, by_hour: bool) -> list[Day]:
    days = []
    for number in range(first, first + count):
        start, end, on = day_start(zone, number), day_start(zone, number + 1), to_date(number)
        day = Day(on, Cell(start, end, day_name(on, has_year=True)), [[] for _ in range(24)] if by_hour else [])
        while by_hour and start < end:
            stretch = stretch_at(zone, start)
            wall = start + stretch.offset
            stop, cells = min(start + 3600 - wall % 3600, stretch.end), day.hours[wall % DAY // 3600]
            if cells and stretch_at(zone, cells[-1].start).offset == stretch.offset:
                cells[-1].end = stop
            else:
                cells.append(Cell(start, stop, f"{day.whole.title} {local_clock(start, zone)}"))
            start = stop
        days.append(day)
    return days


def fill(
    cells: Sequence[Cell], figures: Sequence[Figures], interruptions: Sequence[Interruption], measure: Measure, now: int
) -> list[str]:
    """Return the legend of the shades, which are on one scale for the past and the future."""
    spans = [(each, to_instant(each.starts_at), _until(each, now)) for each in interruptions]
    for cell, its_figures in zip(cells, figures, strict=True):
        cell.figures = its_figures
        cell.is_now, cell.is_future = cell.start <= now < cell.end, cell.end > now
        cell.amount = its_figures.runs + its_figures.planned if measure == Measure.RUNS else its_figures.peak
        cell.interruptions = [each for each, start, end in spans if start < cell.end and end > cell.start]
    most = max((cell.amount for cell in cells), default=0)
    step = max(1, ceil(most / _LEVELS))
    for cell in cells:
        cell.level = ceil(cell.amount / step)
    return [f"{low:,}" if step == 1 else f"{low:,}–{low + step - 1:,}" for low in range(1, most + 1, step)]


def _until(interruption: Interruption, now: int) -> int:
    """A pause without an end goes on, but nothing says that an outage will."""
    if interruption.ends_at:
        return to_instant(interruption.ends_at)
    return now if interruption.kind == InterruptionKind.OUTAGE else END_OF_TIME


@dataclass(frozen=True)
class Chart:
    """Heights and positions are percentages."""

    within: str  # SVG paths.
    over: str
    bars: int
    minutes_a_bar: int
    top: int
    capacity_at: float | None
    ticks: list[tuple[float, str]]


def chart_of(load: Forecast, days: Sequence[Day]) -> Chart | None:
    size, most = len(load.running), max(load.running, default=0)
    if not most:
        return None
    width = next(minutes for minutes in (5, 10, 15, 30, 60, 120, 240) if size / minutes <= _MOST_BARS)
    with_slots = list(map(sub, load.running, load.waiting)) if load.waiting else load.running
    peaks, served = (
        [max(runs[at : at + width]) for at in range(0, size, width)] for runs in (load.running, with_slots)
    )
    # Far more slots than runs would flatten every bar, so then their line is left off the chart.
    top = load.capacity if most < load.capacity <= _MOST_HEADROOM * most else most

    def path(bars: list[tuple[int, int, int]]) -> str:
        edges = ((x, 100 - 100 * low / top, 100 - 100 * high / top) for x, low, high in bars if high > low)
        return "".join(f"M{x}.1 {foot:.1f}V{head:.1f}h.8V{foot:.1f}z" for x, foot, head in edges)

    day_starts = [(100 * (day.whole.start - load.start) / 60 / len(peaks) / width, day.date) for day in days]
    named = [
        (left, f"{on:%a} {on.day}")
        for left, on in day_starts
        if 0 <= left < 95 and (len(days) <= 7 or not on.weekday())
    ]
    return Chart(
        within=path([(x, 0, peak) for x, peak in enumerate(served)]),
        over=path([(x, served[x], peak) for x, peak in enumerate(peaks)]),
        bars=len(peaks),
        minutes_a_bar=width,
        top=top,
        capacity_at=100 - 100 * load.capacity / top if 0 < load.capacity <= top else None,
        ticks=named,
    )
