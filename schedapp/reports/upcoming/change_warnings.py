"""What lint says of the schedules that a deploy creates or changes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from schedapp.models.fields import to_json
from schedapp.models.timing import Timing
from schedapp.spec.preview.fires import preview
from schedapp.timetable.instants import to_instant
from schedapp.timetable.lint import lint
from schedapp.timetable.lint.findings import Finding, FindingKind


class Retimed(NamedTuple):
    """A trigger or a named schedule with new due times."""

    subject: str
    timing: dict[str, Any]  # A snapshot.
    starts_at_once: bool = False
    fires_used: int = 0  # Towards `max_fires`.


def change_warnings(changed: Iterable[Retimed], now: datetime) -> Iterator[tuple[Finding, list[str]]]:
    """Each with all that it is about. A schedule is linted once however many have it, and only when it is reached."""
    alike: dict[tuple[str, bool, int], list[Retimed]] = defaultdict(list)
    for each in changed:
        alike[to_json(each.timing), each.starts_at_once, each.fires_used].append(each)
    for group in alike.values():
        for finding in _findings(group[0], now):
            yield finding, [each.subject for each in group]


def _findings(retimed: Retimed, now: datetime) -> list[Finding]:
    snapshot, instant = retimed.timing, to_instant(now)
    timing = Timing.of(snapshot["schedule"], snapshot["calendars"], snapshot["anchor"] or instant)
    # Most have nothing to warn of, and a preview costs several times what lint alone does.
    if not lint(timing.table, snapshot["schedule"], instant):
        return []
    anchor, used = snapshot["anchor"] or None, retimed.fires_used
    found = preview(timing.spec, now, 1, calendars=timing.calendars, anchor=anchor, fires_used=used).warnings
    return [finding for finding in found if not (retimed.starts_at_once and finding.code == FindingKind.NEVER_FIRES)]
