"""A job that usually takes longer than the time between its fires."""

from collections.abc import Iterator, Mapping
from itertools import islice, pairwise
from math import ceil
from typing import Any

from schedapp.timetable.clock_effects import coming_changes
from schedapp.timetable.cron.pattern import CronPattern, parse_cron
from schedapp.timetable.durations import duration_in_words, format_duration
from schedapp.timetable.instants import DAY, to_datetime
from schedapp.timetable.lint.cron_fields import with_fields
from schedapp.timetable.lint.findings import Finding, FindingKind, Fix, TableWith
from schedapp.timetable.rrule.parts import parse_rrule, with_parts
from schedapp.timetable.table import Timetable
from schedapp.timetable.wording import local_clock, local_moment

_FIRES_COMPARED = 100
HEADROOM = 1.2  # Half of all runs take longer than usual.
_IN_SIXTY = (1, 2, 5, 10, 15, 20, 30)
_ROUND_PERIODS = (*_IN_SIXTY, *(n * 60 for n in _IN_SIXTY), *(n * 3600 for n in (1, 2, 3, 4, 6, 8, 12, 24)))
_CLOCK_FIELDS = ((1, 60), (60, 60), (3600, 24))  # Each one's unit and size, from the second up.


def lint_overruns(
    table: Timetable, written: Mapping[str, Any], after: int, usual_seconds: float, table_with: TableWith | None
) -> list[Finding]:
    def cures(fix: Fix) -> bool:
        fixed = table_with(fix.changes) if table_with else None
        return fixed is not None and not _first_overrun(fixed, after, usual_seconds)

    if not (overrun := _first_overrun(table, after, usual_seconds)):
        return []
    due, following = overrun
    message = (
        f"This job usually takes {duration_in_words(round(usual_seconds, 1 if usual_seconds < 10 else None))}, "
        f"so the run of {local_moment(due, table.zone)} would still be going when the next is due, "
        f"at {local_clock(following, table.zone)}."
    )
    fix = next(filter(cures, _slower(written, usual_seconds * HEADROOM)), None)
    return [Finding(FindingKind.OVERRUNS, message, to_datetime(following), fix)]


def _first_overrun(table: Timetable, after: int, usual_seconds: float) -> tuple[int, int] | None:
    """Compare the next fires, and those either side of each clock change, which can bring two closer together."""
    stretches = [islice(table.instants(after), _FIRES_COMPARED)]
    for change in coming_changes(table.zone, after):
        last_before = table.last_until(change.at - 1) or change.at
        stretches.append(islice(table.instants(max(after, last_before - 1)), 3))
    pairs = (pair for stretch in stretches for pair in pairwise(stretch))
    return next(((due, following) for due, following in pairs if following - due < usual_seconds), None)


def _slower(written: Mapping[str, Any], least: float) -> Iterator[Fix]:
    """The same schedule at the round paces that leave this many seconds, quickest first."""
    for period in [period for period in _ROUND_PERIODS if period >= least] or [ceil(least / DAY) * DAY]:
        if written.get("cron"):
            changes = _cron_every(parse_cron(written["cron"]), period)
        elif written.get("at") or written.get("on_excluded"):  # A moved fire can land beside another at any pace.
            return
        elif written.get("rrule"):
            changes = _rule_every(written["rrule"], period)
        else:
            changes = {"every": format_duration(period)}
        if changes:
            yield Fix(f"Run every {duration_in_words(period).removeprefix('1 ')}", changes)


def _rule_every(rule: str, period: int) -> dict[str, Any] | None:
    parts = parse_rrule(rule)
    # With a list of times, a longer INTERVAL would not space them out, and might never meet them.
    lists = ((1, parts.seconds), (60, parts.minutes), (3600, parts.hours))
    is_plain = not parts.positions and all(len(values) <= (unit < parts.period) for unit, values in lists)
    if not is_plain or parts.period > DAY or period % parts.period or period <= parts.period * parts.interval:
        return None
    return {"rrule": with_parts(rule, INTERVAL=str(period // parts.period))}


def _cron_every(pattern: CronPattern, period: int) -> dict[str, Any] | None:
    """Keep some of the times and add none. Which of a few chosen times to drop is for the author to say."""
    fields, changed = (pattern.seconds, pattern.minutes, pattern.hours), {}
    is_regular = any(len(values) > 2 for values in fields) or any("/" in text for text in pattern.fields)
    if period > DAY or not is_regular:
        return None
    for position, (values, (unit, size)) in enumerate(zip(fields, _CLOCK_FIELDS, strict=True)):
        step = period // unit
        kept = range(values[0], values[-1] + 1, max(step, 1))
        if step > 1 and len(values) > 1:
            if not set(kept) <= set(values):
                return None
            is_whole = kept == range(0, size, step)
            changed[position] = (
                str(kept[0]) if len(kept) == 1 else f"*/{step}" if is_whole else f"{kept[0]}-{kept[-1]}/{step}"
            )
    return with_fields(pattern, changed) if changed else None
