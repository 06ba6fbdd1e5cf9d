"""The calendar's cells and its chart, on the display zone's clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from math import ceil
from zoneinfo import ZoneInfo

from schedapp.models.queries.volume import Volume
from schedapp.reports.upcoming.forecast import Forecast
from schedapp.timetable.days import day_start
from schedapp.timetable.instants import DAY, to_date
from schedapp.timetable.wording import counted, local_clock, local_date
from schedapp.timetable.zones import stretch_at

_LEVELS = 4
_MOST_BARS = 336
_MOST_HEADROOM = 3


@dataclass
class Cell:
    """An hour or a day. One that holds the present has both a past and a future."""

    start: int
    end: int
    title: str
    is_future: bool = False
    is_now: bool = False
    runs: int = 0
    failed: int = 0
    peak: int = 0
    is_over: bool = False
    level: int = 0

    @property
    def amount(self) -> int:
        return self.peak if self.is_future else self.runs

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def classes(self) -> str:
        marks = {"has-failed": self.failed, "is-over": self.is_over, "is-now": self.is_now}
        shade = f"{'future' if self.is_future else 'past'} level-{self.level}"
        return " ".join([shade, *(name for name, applies in marks.items() if applies)])

    @property
    def text(self) -> str:
        return compact(self.amount) if self.amount else ""

    @property
    def label(self) -> str:
        past = counted(self.runs, "run") + (f", {self.failed:,} failed" if self.failed else "")
        future = f"up to {self.peak:,} at once" if self.peak else "nothing due"
        if self.is_over:
            future += ", over capacity"
        if self.is_future:
            return f"{self.title}: {future}"
        return f"{self.title}: {past}; {future}" if self.is_now else f"{self.title}: {past}"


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
        day = Day(on, Cell(start, end, f"{on:%a} {on.day} {on:%b %Y}"), [[] for _ in range(24)] if by_hour else [])
        while by_hour and start < end:
            stretch = stretch_at(zone, start)
            wall = start + stretch.offset
            stop, cells = min(start + 3600 - wall % 3600, stretch.end), day.hours[wall % DAY // 3600]
            if cells and stretch_at(zone, cells[-1].start).offset == stretch.offset:
                cells[-1].end = stop
            else:
                cells.append(Cell(start, stop, f"{local_date(start, zone)} {local_clock(start, zone)}"))
            start = stop
        days.append(day)
    return days


def fill(cells: Sequence[Cell], past: Sequence[Volume], load: Forecast, now: int) -> tuple[list[str], list[str]]:
    """Put `past` into the first cells and the forecast into all. Return the legends of past and future shades."""
    for cell, volume in zip(cells, past, strict=False):
        cell.runs, cell.failed = volume.runs, volume.failed
    for cell in cells:
        cell.is_now = cell.start <= now < cell.end
        # Until something has run in it, the present cell would look empty however much is about to.
        cell.is_future = cell.start > now or (cell.is_now and not cell.runs)
        cell.peak = load.peak(cell.start, cell.end)
        cell.is_over = 0 < load.capacity < cell.peak
    return _shade([cell for cell in cells if not cell.is_future]), _shade([cell for cell in cells if cell.is_future])


def _shade(cells: list[Cell]) -> list[str]:
    most = max((cell.amount for cell in cells), default=0)
    step = max(1, ceil(most / _LEVELS))
    for cell in cells:
        cell.level = ceil(cell.amount / step)
    return [f"{low:,}" if step == 1 else f"{low:,}–{low + step - 1:,}" for low in range(1, most + 1, step)]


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
    peaks = [max(load.running[first : first + width]) for first in range(0, size, width)]
    # Far more slots than runs would flatten every bar, so then their line is left off the chart.
    top = load.capacity if most < load.capacity <= _MOST_HEADROOM * most else most

    def path(bars: list[tuple[int, int, int]]) -> str:
        edges = ((x, 100 - 100 * low / top, 100 - 100 * high / top) for x, low, high in bars if high > low)
        return "".join(f"M{x}.1 {foot:.1f}V{head:.1f}h.8V{foot:.1f}z" for x, foot, head in edges)

    limit = load.capacity or top
    day_starts = [(100 * (day.whole.start - load.start) / 60 / len(peaks) / width, day.date) for day in days]
    named = [
        (left, f"{on:%a} {on.day}")
        for left, on in day_starts
        if 0 <= left < 95 and (len(days) <= 7 or not on.weekday())
    ]
    return Chart(
        within=path([(x, 0, min(peak, limit)) for x, peak in enumerate(peaks)]),
        over=path([(x, limit, peak) for x, peak in enumerate(peaks)]),
        bars=len(peaks),
        minutes_a_bar=width,
        top=top,
        capacity_at=100 - 100 * load.capacity / top if 0 < load.capacity <= top else None,
        ticks=named,
    )
