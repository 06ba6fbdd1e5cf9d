"""The reply to anything that changes definitions."""

from datetime import datetime
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, Field

from schedapp.engine.access import Actor
from schedapp.engine.deploy.changes import Change, DeployResult
from schedapp.reports.clock import current_time
from schedapp.reports.diff import fire_diff
from schedapp.reports.redact import hidden

_MOST_DIFFED = 200


class Saving(BaseModel):
    dry_run: bool = Field(False, description="Say what would change, and save nothing.")
    confirmed: bool = Field(False, description="Agree to start more than 100 runs at once.")


class Editing(Saving):
    version: int | None = Field(None, description="The job's `version` as you read it. If it has moved on: 409.")


class ChangeOut(BaseModel):
    kind: str
    name: str
    action: Literal["created", "updated", "deleted"]
    fields: list[str] = Field(description="The keys that an update changed.")
    starts_at_once: int
    next_fire_at: datetime | None
    fires: list[str] = Field(description="In a dry run, how a trigger's coming fires would differ.")


class Leftover(BaseModel):
    kind: str
    name: str


class Changes(BaseModel):
    dry_run: bool
    changes: list[ChangeOut]
    leftovers: list[Leftover] = Field(description="What the source no longer declares, but is kept.")
    notices: list[str] = Field(description="Says when a file has moved, or shares its name with another.")
    starts_at_once: int


def show_changes(result: DeployResult, dry_run: bool = False) -> dict[str, Any]:
    shown = [_show(change) for change in result.changes]
    triggers = (pair for pair in zip(result.changes, shown, strict=True) if dry_run and pair[0].kind == "trigger")
    for change, entry in islice(triggers, _MOST_DIFFED):
        effects: dict[str, Any] = {name: getattr(change, name) for name in ("next_fire_at", "fires_used")}
        diff = fire_diff(change.before, change.after, current_time(), starts_at_once=change.starts_at_once, **effects)
        entry["fires"] = diff.lines()
    return {
        "dry_run": dry_run,
        "changes": shown,
        "leftovers": [{"kind": kind, "name": name} for kind, name in result.leftovers],
        "notices": [source.notice for source in result.sources if source.notice],
        "starts_at_once": result.starts_at_once,
    }


def readable(data: Any, actor: Actor) -> Any:
    return data if actor.can_edit else hidden(data)


def _show(change: Change) -> dict[str, Any]:
    return {
        "kind": change.kind,
        "name": change.name,
        "action": change.action,
        "fields": _changed_keys(change.before, change.after) if change.action == "updated" else [],
        "starts_at_once": change.starts_at_once,
        "next_fire_at": change.next_fire_at,
        "fires": [],
    }


def _changed_keys(*states: dict[str, Any]) -> list[str]:
    before, after = (
        {key: value for key, value in state.items() if key not in ("definition", "timing", "revision")}
        | state.get("definition", {})
        for state in states
    )
    return [key for key in after | before if before.get(key) != after.get(key)]
