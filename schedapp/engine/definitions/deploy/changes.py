"""What a deploy did, or would do."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from schedapp.engine import audit
from schedapp.engine.access import Actor
from schedapp.engine.definitions.deploy.hand_edits import undone_edits
from schedapp.engine.definitions.deploy.origins import Source
from schedapp.engine.definitions.deploy.writes import Writes
from schedapp.models import Event, JobRevision, Trigger
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.problems import InvalidInput, Location, Problem

Action = Literal["created", "updated", "deleted"]


@dataclass(slots=True)
class Change:
    """For a trigger, `before` and `after` hold its `definition` as written and its `timing` snapshot."""

    kind: str  # `job`, `trigger`, `schedule`, `calendar` or `pool`.
    name: str
    action: Action
    before: Any = None
    after: Any = None
    starts_at_once: int = 0
    next_fire_at: datetime | None = None
    fires_used: int = 0  # Towards `max_fires`, before the change.


def trigger_state(trigger: Trigger) -> dict[str, Any]:
    return {"definition": trigger.written(), "timing": trigger.timing().snapshot() if trigger.is_readable() else None}


@dataclass
class DeployResult:
    changes: list[Change] = field(default_factory=list)
    leftovers: list[tuple[str, str]] = field(default_factory=list)  # Kind and name: no longer declared, but kept.
    sources: list[Source] = field(default_factory=list)  # One for each file.
    undone_edits: list[str] = field(default_factory=list)  # A sentence for each.

    @property
    def starts_at_once(self) -> int:
        return sum(change.starts_at_once for change in self.changes)


@dataclass(frozen=True)
class SourceLocation:
    """Where something was declared."""

    file: DefinitionFile
    path: Location

    def at(self, *path: str | int) -> "SourceLocation":
        return SourceLocation(self.file, self.path + path)

    def refuse(self, problem: str | InvalidInput, *path: str | int) -> InvalidInput:
        problems = [Problem(problem)] if isinstance(problem, str) else problem.problems
        return InvalidInput([Problem(p.message, self.path + path + p.path, self.file.name) for p in problems])


@dataclass
class Deployment:
    files: list[DefinitionFile]
    actor: Actor
    now: datetime
    take_over: bool = False
    partial: bool = False
    sources: set[str] = field(default_factory=set)  # Those that it speaks for in full. Things move freely among them.
    may_take: Collection[str] = ()  # Other sources whose things it may take.
    result: DeployResult = field(default_factory=DeployResult)
    events: list[Event] = field(default_factory=list)
    writes: Writes = field(default_factory=Writes)
    revisions: dict[tuple[int, int], JobRevision] = field(default_factory=dict)  # New ones, by job id and number.
    recorded_labels: set[tuple[int, str, str]] = field(default_factory=set)  # Job id, key and value.
    vacated: set[tuple[str, str | None]] = field(default_factory=set)  # Jobs, and jobs' steps, that are no more.

    def declared(self, key: str) -> Iterator[tuple[Any, SourceLocation]]:
        """Each of the files' `jobs`, `schedules`, `calendars` or `pools`."""
        seen: dict[str, str] = {}
        for file in self.files:
            for index, item in enumerate(getattr(file.definitions, key)):
                place = SourceLocation(file, () if file.loc else (key, index))
                if item.name in seen:
                    raise place.refuse(f"{item.name!r} is also declared in {seen[item.name]}; keep one", "name")
                seen[item.name] = file.name or file.source
                yield item, place

    def may_move(self, source: str, place: SourceLocation) -> bool:
        return self.take_over or source == place.file.source or source in self.sources or source in self.may_take

    def check_owner(self, name: str, source: str, place: SourceLocation) -> None:
        """Call only if something would change: declaring another source's thing just as it is does no harm."""
        if not self.may_move(source, place):
            advice = "rename yours, or move it here with --take-over"
            raise place.refuse(f"{name!r} already exists and belongs to the source {source!r}; {advice}", "name")

    def note(self, subject: object, action: Action, before: Any = None, after: Any = None) -> Change:
        kind = type(subject).__name__.lower()
        self.result.changes.append(change := Change(kind, str(subject), action, before, after))
        self.events.append(audit.event(self.actor, self.now, f"{kind}.{action}", subject, before, after))
        self.events[-1].by_hand = self.partial
        return change

    def write_events(self) -> None:
        if not self.partial:
            self.result.undone_edits += undone_edits(self.events)
        self.writes.insert(self.events)
        self.events = []


def declared_names(files: list[DefinitionFile], key: str) -> set[str]:
    """Of the files' `jobs`, `schedules`, `calendars` or `pools`."""
    return {item.name for file in files for item in getattr(file.definitions, key)}
