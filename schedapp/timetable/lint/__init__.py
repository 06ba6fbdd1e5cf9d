"""Warnings about a schedule that is valid but may not do what its author thinks, each with a dated example."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from schedapp.timetable.clock_effects import EffectKind, coming_effects
from schedapp.timetable.instants import END_OF_TIME, to_datetime
from schedapp.timetable.lint.clock_fixes import clock_fix
from schedapp.timetable.lint.cron_syntax import lint_cron
from schedapp.timetable.lint.findings import Finding, FindingKind, Fix, TableWith
from schedapp.timetable.lint.holiday_data import lint_holidays
from schedapp.timetable.lint.overruns import lint_overruns
from schedapp.timetable.lint.short_months import lint_months
from schedapp.timetable.lint.uneven_steps import lint_steps
from schedapp.timetable.rrule.parts import with_parts
from schedapp.timetable.table import Timetable
from schedapp.timetable.wording import local_moment


def lint(
    table: Timetable,
    written: Mapping[str, Any],
    after: int,
    usual_seconds: float | None = None,
    table_with: TableWith | None = None,
) -> list[Finding]:
    """Look 12 months ahead. `written` is the schedule's keys; `usual_seconds` is how long its job usually takes.

    A fix is offered only once it has been tried, for which `table_with` is needed.
    """
    findings = _findings(table, written, after)
    if usual_seconds:
        findings += lint_overruns(table, written, after, usual_seconds, table_with)
    # Calendars can leave a fixed schedule with nothing.
    return [
        found if found.fix and table_with and table_with(found.fix.changes) else replace(found, fix=None)
        for found in findings
    ]


def _findings(table: Timetable, written: Mapping[str, Any], after: int) -> list[Finding]:
    findings = list(_clock_changes(table, written, after))
    if table.next_after(after) is None:
        return [*findings, _never_fires(table, written, after)]
    findings += lint_cron(table, written, after)
    findings += lint_steps(table, written, after)
    findings += lint_months(table, written, after)
    findings += lint_holidays(table, after)
    return findings


def _clock_changes(table: Timetable, written: Mapping[str, Any], after: int) -> Iterator[Finding]:
    for effect in coming_effects(table, after):
        at, fix = effect.change.at, clock_fix(effect, written, after)
        if effect.code == EffectKind.REPEAT:
            at = effect.wall - effect.change.offset_before
        yield Finding(effect.code, effect.message, to_datetime(at), fix, effect)
        if effect.code == EffectKind.DRIFT:  # The next change only moves it back.
            return


def _never_fires(table: Timetable, written: Mapping[str, Any], after: int) -> Finding:
    endless = replace(table, end=END_OF_TIME - 1)
    keys = [key for key in ("end", "max_fires") if written.get(key)]
    fix = None
    if keys and endless.next_after(after) is not None:
        fix = Fix("Remove the end" if keys == ["end"] else "Remove the limit", dict.fromkeys(keys))
    elif (rule := written.get("rrule")) and (open_ended := with_parts(rule, UNTIL=None, COUNT=None)) != rule:
        fix = Fix("Remove the rule's end", {"rrule": open_ended} | dict.fromkeys(keys))
    last = table.last_until(after)
    message = "This never fires: none of its times is still to come."
    if last is not None:
        message = f"This never fires again. Its last time was {local_moment(last, table.zone)}."
    return Finding(FindingKind.NEVER_FIRES, message, to_datetime(after if last is None else last), fix)
