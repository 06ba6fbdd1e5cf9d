"""Steps that their windows would skip or cut short, each with the edit that would cure it."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from schedapp.spec.conditions import seconds_of_day
from schedapp.spec.preview.fires import USUAL_FIRES, Preview
from schedapp.spec.preview.step_starts import StepStart, UsualSteps
from schedapp.timetable.clock_effects import coming_changes
from schedapp.timetable.durations import duration_in_words
from schedapp.timetable.instants import DAY, to_datetime, to_instant
from schedapp.timetable.lint.cron_fields import Position, cron_of, with_fields
from schedapp.timetable.lint.findings import Finding, FindingKind, Fix
from schedapp.timetable.lint.overruns import HEADROOM
from schedapp.timetable.rrule.parts import parse_rrule, with_parts
from schedapp.timetable.table import Timetable
from schedapp.timetable.wording import local_clock, local_moment, wall_clock
from schedapp.timetable.zones import get_zone, wall_of

_QUARTER_HOUR = 900


def window_warnings(shown: Preview, steps: UsualSteps, *, may_move: bool = True) -> list[Finding]:
    """Return the first example of each problem, for each step.

    A window is often not its author's to choose, so a fix moves the schedule if it can and `may_move`.
    """
    found: dict[tuple[str, bool], list[StepStart]] = defaultdict(list)
    for start in _troubled(shown.table, shown.after, steps):
        found[start.step, start.overruns].append(start)
    problems = list(found.values())
    move = _move(shown, steps, problems[0][0]) if problems and may_move else None
    return [_finding(starts[0], move or _window_fix(shown.table, starts)) for starts in problems]


def _troubled(table: Timetable, after: int, steps: UsualSteps) -> Iterator[StepStart]:
    """Look at the next few fires, and at those after each clock change, which may move a window against them."""
    if not steps.windows:
        return
    zones = {table.zone, *(get_zone(window.timezone) for window in steps.windows.values() if window.timezone)}
    changes = {change.at for zone in zones for change in coming_changes(zone, after) if change.at > after}
    for begin in (after, *sorted(changes)):
        for due in islice(table.instants(begin), USUAL_FIRES):
            starts = steps.starts(to_datetime(due), table.zone.key)
            yield from (start for start in starts if start.starts is None or start.overruns)


def _finding(start: StepStart, fix: Fix | None) -> Finding:
    zone = get_zone(start.zone)
    if start.starts is None:
        due = local_moment(to_instant(start.due), zone)
        message = f"In the run of {due}, step {start.step} is ready outside its window, so it is skipped."
        return Finding(FindingKind.WINDOW_SKIP, message, start.due, fix)
    outcome = "be stopped" if start.window.on_close == "stop" else "still be running"
    message = (
        f"Step {start.step} usually takes {duration_in_words(round(start.usual_seconds))}. Starting on "
        f"{local_moment(to_instant(start.starts), zone)}, it would {outcome} when its window closes "
        f"at {local_clock(to_instant(start.closes), zone)}."
    )
    return Finding(FindingKind.WINDOW_OVERRUN, message, start.closes, fix)


def _move(shown: Preview, steps: UsualSteps, start: StepStart) -> Fix | None:
    """Move the schedule so that the step is ready as its window opens, if no step is then in trouble all year."""
    opens = wall_of(to_instant(start.due) + _seconds(start.opens, start.ready), shown.table.zone)
    for later in (0, 3600):  # An hour on clears a window whose clocks change on other days.
        time = -(-(opens + later) // 60) * 60 % DAY
        changes = _at_time(shown.spec.own_schedule(), time)
        if changes and (table := shown.table_with(changes)) and not any(_troubled(table, shown.after, steps)):
            return Fix(f"Move it to {wall_clock(time)}", changes)
    return None


def _at_time(written: dict[str, Any], time: int) -> dict[str, Any] | None:
    """Return the changes that move a schedule to this time of day, if it has only one."""
    hour, minute = map(str, divmod(time // 60, 60))
    if pattern := cron_of(written):
        if len(pattern.hours) == len(pattern.minutes) == len(pattern.seconds) == 1:
            return with_fields(pattern, {Position.MINUTE: minute, Position.HOUR: hour})
    elif written.get("rrule"):
        parts = parse_rrule(written["rrule"])
        if parts.period >= DAY and max(map(len, (parts.hours, parts.minutes, parts.seconds))) <= 1:
            return {"rrule": with_parts(written["rrule"], BYHOUR=hour, BYMINUTE=minute)}
    return None


def _window_fix(table: Timetable, starts: list[StepStart]) -> Fix | None:
    """There is no fix for a schedule that fires again meanwhile: its window is there to thin it out."""
    start = starts[0]
    ends = to_instant(start.starts or start.opens) + round(start.usual_seconds * HEADROOM)
    following = table.next_after(to_instant(start.due))
    if following is not None and following <= max(ends, to_instant(start.closes)):
        return None
    if start.starts is None:
        return Fix("Wait for the window instead", {"window.outside": "wait"}, start.step)
    longer = round(start.usual_seconds * HEADROOM) - min(_seconds(s.closes, s.starts) for s in starts if s.starts)
    closes = -(-(seconds_of_day(start.window.closes) + longer) // _QUARTER_HOUR) * _QUARTER_HOUR % DAY
    if _seconds(start.closes, start.opens) + longer + _QUARTER_HOUR >= DAY:
        return None
    return Fix(f"Keep the window open until {wall_clock(closes)}", {"window.to": wall_clock(closes)}, start.step)


def _seconds(moment: datetime, since: datetime) -> int:
    return to_instant(moment) - to_instant(since)
