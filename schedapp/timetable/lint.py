"""Warnings about a schedule that is valid but may not do what its author thinks, each with a dated example."""

from collections.abc import Iterator, Mapping
from itertools import islice, pairwise
from typing import Any

from schedapp.timetable.clock_effects import coming_effects
from schedapp.timetable.clock_fixes import clock_fix
from schedapp.timetable.durations import duration_in_words
from schedapp.timetable.findings import Finding, Fix
from schedapp.timetable.instants import END_OF_TIME, to_datetime
from schedapp.timetable.lint_cron import lint_cron
from schedapp.timetable.lint_months import lint_months
from schedapp.timetable.table import Timetable
from schedapp.timetable.wording import local_clock, local_moment

_FIRES_COMPARED = 100


def lint(table: Timetable, written: Mapping[str, Any], after: int, usual_seconds: float | None = None) -> list[Finding]:
    """Looks 12 months ahead. `written` is the schedule's keys; `usual_seconds` is how long its job usually takes."""
    findings = list(_clock_changes(table, written, after))
    if table.next_after(after) is None:
        return [*findings, _never_fires(table, written, after)]
    findings += lint_cron(table, written, after)
    findings += lint_months(table, written, after)
    if usual_seconds:
        findings += islice(_overruns(table, after, usual_seconds), 1)
    return findings


def _clock_changes(table: Timetable, written: Mapping[str, Any], after: int) -> Iterator[Finding]:
    for effect in coming_effects(table, after):
        at, fix = effect.change.at, clock_fix(effect, written, after)
        if effect.code == "dst_repeat":
            at = effect.wall - effect.change.offset_before
        yield Finding(effect.code, effect.message, to_datetime(at), fix, effect)
        if effect.code == "interval_drift":  # The next change only moves it back.
            return


def _never_fires(table: Timetable, written: Mapping[str, Any], after: int) -> Finding:
    endless = Timetable(table.rule, table.zone, table.start, END_OF_TIME - 1)
    keys = [key for key in ("end", "max_fires") if written.get(key)]
    fix = None
    if keys and endless.next_after(after) is not None:
        fix = Fix("Remove the end" if keys == ["end"] else "Remove the limit", dict.fromkeys(keys))
    last = table.last_until(after)
    if last is None:
        return Finding("never_fires", "This never fires: none of its times is still to come.", to_datetime(after), fix)
    message = f"This never fires again. Its last time was {local_moment(last, table.zone)}."
    return Finding("never_fires", message, to_datetime(last), fix)


def _overruns(table: Timetable, after: int, usual_seconds: float) -> Iterator[Finding]:
    for due, following in pairwise(islice(table.instants(after), _FIRES_COMPARED)):
        if following - due < usual_seconds:
            message = (
                f"This job usually takes {duration_in_words(round(usual_seconds, 1 if usual_seconds < 10 else None))}, "
                f"so the run of {local_moment(due, table.zone)} would still be going when the next is due, "
                f"at {local_clock(following, table.zone)}."
            )
            yield Finding("overruns", message, to_datetime(following))
