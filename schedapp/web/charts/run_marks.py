"""Runs as SVG. Built as text, since a page holds thousands and the template engine would take most of its time."""

from html import escape

from django.utils import timezone
from django.utils.safestring import SafeString

from schedapp import page_paths
from schedapp.models.enums import RunState
from schedapp.models.fields import SECOND, from_micros
from schedapp.models.queries.history import RunBrief
from schedapp.reports.history.timeline import MOST_COUNTED, Mark, Window
from schedapp.reports.upcoming.timeline import ComingLane, Paused
from schedapp.web.links import dashboard_root
from schedapp.web.presenters import times

RECENT = 20
_THINNEST = 0.42  # Percent of a lane: half a bucket.
# The top and the height of each state's bar, in a lane of 32. Failures are taller, so they stand out without colour.
_BARS: dict[str, tuple[int, int]] = {
    RunState.FAILED: (5, 22),
    RunState.QUEUED: (14, 4),
    RunState.SKIPPED: (15, 2),
    RunState.MISSED: (15, 2),
    RunState.CANCELLED: (13, 6),
}
_RECENT_HEIGHTS: dict[str, int] = {RunState.FAILED: 16, RunState.RUNNING: 12}
_GLYPHS: dict[str, str] = {RunState.FAILED: "cross", RunState.MISSED: "diamond", RunState.SKIPPED: "slash"}


class Painter:
    """Draws the runs of one page, and remembers the times that it has written for it."""

    def __init__(self) -> None:
        self._zone = timezone.get_current_timezone()
        self._root = dashboard_root()
        self._times: dict[int, str] = {}

    def time(self, micros: int) -> str:
        second = micros // SECOND
        if second not in self._times:
            self._times[second] = times.absolute(from_micros(second * SECOND), zone=self._zone)
        return self._times[second]

    def describe(self, run: RunBrief) -> str:
        words = run.outcome.replace("_", " ").capitalize()
        if run.count_ > 1:
            words += f" {run.count_:,} times"
        elif run.seconds is not None:
            words += f" {'in' if run.state == RunState.SUCCEEDED else 'after'} {times.duration(run.seconds)}"
            span = (run.finished - run.started) / SECOND if run.started and run.finished else 0
            if span - run.seconds > max(1, run.seconds / 10):  # Enough to explain a bar that is longer than that.
                words += f", and waited for {times.duration(span - run.seconds)}"
        words += f"\n{'From' if run.count_ > 1 else 'Due'} {self.time(run.due)}"
        return f"{words}\n{escape(run.reason)}" if run.reason else words

    def recent(self, runs: list[RunBrief]) -> SafeString:
        """Draw a bar for each run, as tall as it was long. The newest is on the right."""
        longest = max((run.seconds or 0 for run in runs), default=0) or 1
        shapes = [f'<path class="vacant" d="M0 23h{(RECENT - len(runs)) * 7}"/>'] if len(runs) < RECENT else []
        for slot, run in enumerate(runs, RECENT - len(runs)):
            height = _RECENT_HEIGHTS.get(run.state) or 4 + round(12 * (run.seconds or 0) / longest)
            # Without colour, a failure would pass for a slow success.
            cross = f'<path class="cross" d="M{slot * 7} 1l5 5m0-5-5 5"/>' if run.state == RunState.FAILED else ""
            shapes.append(
                f'<a href="{self._root}{page_paths.run(run.id)}" class="is-{run.outcome}"'
                f' aria-label="{self.describe(run)}" data-tip'
                f' tabindex="{0 if slot == RECENT - 1 else -1}"><path class="reach" d="M{slot * 7} 0h7v24h-7z"/>'
                f'<rect x="{slot * 7}" y="{24 - height}" width="5" height="{height}" rx="1"/>{cross}</a>'
            )
        return SafeString(f'<svg class="recent" width="{RECENT * 7}" height="24" data-marks>{"".join(shapes)}</svg>')

    def lane(self, marks: list[Mark], upcoming: ComingLane, window: Window) -> SafeString:
        shapes = [self._hatch(pause, window) for pause in upcoming.pauses]
        usual = f"\nUsually takes {times.duration(upcoming.usual_seconds)}" if upcoming.usual_seconds else ""
        for trigger_id, name, start, has_more, run_id in upcoming.planned:
            words = f"{'Delayed' if run_id else 'Planned by'} {escape(name)}\n{self.time(start)}{usual}"
            words += "\nMore follow closely" if has_more else ""
            bar = _bar(window, start, start + int((upcoming.usual_seconds or 0) * SECOND), 10.5, 11)
            path = page_paths.run(run_id) if run_id else page_paths.trigger(trigger_id)
            shapes.append(_link(self._root + path, "planned", words, bar))
        for trigger, run in upcoming.expected:
            words = f"Expected: {escape(trigger.describe())}\nAbout {self.time(run.start)}{usual}"
            bar = _bar(window, run.start, run.end, 10.5, 11)
            shapes.append(_link(self._root + page_paths.trigger(trigger.pk), "expected", words, bar))
        # SVG paints in order, so failures go last, where no neighbour covers them.
        shapes += [
            self._mark(mark, window) for mark in sorted(marks, key=lambda mark: mark.run.state == RunState.FAILED)
        ]
        # One stop for the Tab key; marks.js moves along the lane with the arrow keys.
        if marks or upcoming.planned or upcoming.expected:
            shapes[-1] = shapes[-1].replace('tabindex="-1"', 'tabindex="0"', 1)
        return SafeString("".join(shapes))

    def _hatch(self, pause: Paused, window: Window) -> str:
        """Hatch the whole lane, or only a strip if the pause is one trigger's."""
        start, end, reason, trigger = pause
        words = escape(f"{trigger}: {reason}" if trigger else reason)
        words += f"\n{self.time(start)} {f'to {self.time(end)}' if end else 'onwards'}"
        top, height = (24, 8) if trigger else (0, 32)
        return f'<g class="hatched" data-tip="{words}">{_bar(window, start, end or window.end, top, height)}</g>'

    def _mark(self, mark: Mark, window: Window) -> str:
        run, start, end, neighbours = mark
        words = self.describe(run)
        if neighbours:
            amount = f"{MOST_COUNTED} or more" if neighbours >= MOST_COUNTED else neighbours
            others = "others" if neighbours > 1 else "other"
            words += f"\nAnd {amount} {others} due within {times.span(window.bucket / SECOND)}"
        left = window.share(start)
        glyph = _GLYPHS.get(run.state)
        is_point = run.state in (RunState.MISSED, RunState.SKIPPED) and end - start < window.bucket
        top, height = _BARS.get(run.state, (10, 12))
        shapes = "" if is_point else _bar(window, start, end, top, height)
        if run.started and left - (queued := window.share(run.queued)) > _THINNEST:
            shapes = f'<rect class="lead-in" x="{queued:.2f}%" y="15" width="{left - queued:.2f}%" height="2"/>{shapes}'
        if glyph:
            middle = left + max(window.share(end) - left, _THINNEST) / 2
            shapes += f'<use href="#{glyph}" x="{middle:.2f}%" y="16"/>'
        elif run.state == RunState.RUNNING:
            shapes += f'<use href="#open-end" x="{window.share(end):.2f}%" y="16"/>'
        return _link(self._root + page_paths.run(run.id), run.outcome, words, shapes)


def _link(path: str, state: str, words: str, shapes: str) -> str:
    return f'<a href="{path}" class="is-{state}" aria-label="{words}" tabindex="-1" data-tip>{shapes}</a>'


def _bar(window: Window, start: int, end: int, top: float, height: int) -> str:
    left = window.share(start)
    width = max(window.share(end) - left, _THINNEST)
    return f'<rect x="{left:.2f}%" y="{top}" width="{width:.2f}%" height="{height}"/>'
