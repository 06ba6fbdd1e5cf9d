"""The reply to anything that changes definitions."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any, Literal

from pydantic import Field

from schedapp.api.schemas import Shape, fill
from schedapp.engine.definitions.deploy.changes import Action, Change, DeployResult, retimed_triggers
from schedapp.engine.definitions.deploy.hand_edits import changed_keys
from schedapp.models import Calendar
from schedapp.models.clock import current_time
from schedapp.reports.upcoming.chains.impact import Hit, impact_of_edits
from schedapp.reports.upcoming.change_warnings import Retimed, change_warnings
from schedapp.reports.upcoming.fire_diff import diff_of, fires_kept

_MOST_DIFFED = 200
_MOST_WARNINGS = 100


class Saving(Shape):
    dry_run: bool = Field(False, description="Say what would change, and save nothing.")
    confirmed: bool = Field(False, description="Agree to start more than 100 runs at once, or to leave out a team.")


class Editing(Saving):
    version: int | None = Field(None, description="The `version` that you read. If it has changed since: 409.")


class ChangeOut(Shape):
    kind: str
    name: str
    action: Action
    fields: list[str] = Field(description="The keys that an update changed.")
    starts_at_once: int
    next_fire_at: datetime | None
    when: str = Field(description="What starts a trigger that has no schedule, in words.")
    fires: list[str] = Field(description="In a dry run, how a trigger's coming fires would differ.")


class Leftover(Shape):
    kind: str
    name: str


class WarningOut(Shape):
    code: str
    message: str
    at: datetime
    fix: str | None = Field(description="What would cure it, in words.")
    subjects: list[str] = Field(description="What has this schedule: each `trigger JOB/NAME` or `schedule NAME`.")


class DryRun(Shape):
    dry_run: Literal[True]
    downstream: list[Hit] = Field(description="The triggers and deadlines that it would hit, the worst first.")


class Changes(Shape):
    dry_run: bool
    downstream: list[Hit] = Field(description="In a dry run, the triggers and deadlines that new times would hit.")
    changes: list[ChangeOut]
    leftovers: list[Leftover] = Field(description="What the source no longer declares, but is kept.")
    warnings: list[WarningOut] = Field(description="In a dry run, the traps of new and changed schedules.")
    more_warnings: bool = Field(description=f"There are more than the {_MOST_WARNINGS} that are listed.")
    notices: list[str] = Field(
        description="Says when files share a name, an edit is undone, a skip moves, or a job has a likely slip."
    )
    starts_at_once: int


def show_changes(result: DeployResult, dry_run: bool = False) -> dict[str, Any]:
    shown, now = [_show(change) for change in result.changes], current_time()
    triggers = (pair for pair in zip(result.changes, shown, strict=True) if dry_run and pair[0].kind == "trigger")
    for change, entry in islice(triggers, _MOST_DIFFED):
        diff = diff_of(change, now)
        entry["fires"] = diff.lines()
    warnings = list(islice(change_warnings(_retimed(result.changes), now), _MOST_WARNINGS + 1)) if dry_run else []
    return {
        "dry_run": dry_run,
        "downstream": impact_of_edits(retimed_triggers(result.changes), now) if dry_run else [],
        "changes": shown,
        "leftovers": [{"kind": kind, "name": name} for kind, name in result.leftovers],
        "warnings": [
            {"code": w.code, "message": w.message, "at": w.at, "fix": w.fix and w.fix.label, "subjects": subjects}
            for w, subjects in warnings[:_MOST_WARNINGS]
        ],
        "more_warnings": len(warnings) > _MOST_WARNINGS,
        "notices": [source.notice for source in result.sources if source.notice] + result.notices,
        "starts_at_once": result.starts_at_once,
    }


def _retimed(changes: list[Change]) -> Iterator[Retimed]:
    calendars = dict(Calendar.objects.values_list("name", "definition"))  # As they were, since a dry run saves none.
    for change in changes:
        before, after, subject = change.before or {}, change.after or {}, f"{change.kind} {change.name}"
        written = after.get("definition")
        if change.kind == "calendar" and after:
            calendars[change.name] = written or calendars[before["name"]] | {"name": change.name}
        elif change.kind == "schedule" and written and written != before.get("definition"):
            named = {name: calendars[name] for name in written.get("calendar", ())}
            yield Retimed(subject, {"schedule": written, "calendars": named, "anchor": 0})
        elif not change.when and after.get("timing") and after["timing"] != before.get("timing"):
            used = fires_kept(change.before, change.fires_used)
            yield Retimed(subject, after["timing"], change.starts_at_once > 0, used)


def _show(change: Change) -> dict[str, Any]:
    fields = changed_keys(change.before, change.after) if change.action == "updated" else []
    return fill(ChangeOut, change, fields=fields, fires=[], next_fire_at=change.next_run_at)
