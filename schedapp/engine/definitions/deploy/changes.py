"""What a deploy did, or would do."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from schedapp.engine.definitions.deploy.origins import Source
from schedapp.models import Trigger
from schedapp.spec.events import EVENT_KEYS

Action = Literal["created", "updated", "deleted"]


@dataclass(slots=True)
class Change:
    """For a trigger, `before` and `after` hold its `definition` as written and its `timing` snapshot."""

    kind: str  # One of `DEFINITION_KINDS`.
    name: str
    before: Any
    after: Any
    starts_at_once: int = 0
    next_fire_at: datetime | None = None  # Whether or not a pause covers it.
    when: str = ""  # What starts a trigger that has no schedule, in words.
    next_run_at: datetime | None = None
    fires_used: int = 0  # Towards `max_fires`, before the change.

    @property
    def action(self) -> Action:
        if self.before is None:
            return "created"
        return "deleted" if self.after is None else "updated"


def trigger_state(trigger: Trigger) -> dict[str, Any]:
    try:
        timing = trigger.timing().snapshot()
    except ValueError:
        timing = None
    return {"definition": trigger.written(), "timing": timing}


def retimed_triggers(changes: list[Change]) -> dict[str, Any]:
    """Return, by name, the `after` of each stored trigger whose times or deadline these change.

    One that is given an event is left out, as its new times are not its own to tell.
    """

    def times(state: Any) -> object:
        return state and (state["timing"], state["definition"].get("deadline"))

    return {
        change.name: change.after
        for change in changes
        if change.kind == "trigger"
        and change.before
        and times(change.before) != times(change.after)
        and not (change.after and change.after["definition"].keys() & EVENT_KEYS)
    }


@dataclass
class DeployResult:
    changes: list[Change] = field(default_factory=list)
    leftovers: list[tuple[str, str]] = field(default_factory=list)  # Kind and name: no longer declared, but kept.
    sources: list[Source] = field(default_factory=list)  # One for each file.
    notices: list[str] = field(default_factory=list)  # Of edits undone, skips moved, and likely slips in jobs.

    @property
    def starts_at_once(self) -> int:
        return sum(change.starts_at_once for change in self.changes)
