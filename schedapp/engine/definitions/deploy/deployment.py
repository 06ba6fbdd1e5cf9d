"""The state of one deploy, which every stage reads and adds to."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import F, Q

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.deploy.changes import Change, DeployResult
from schedapp.engine.definitions.deploy.hand_edits import undone_edits
from schedapp.engine.definitions.deploy.source_location import SourceLocation
from schedapp.engine.definitions.deploy.write_queue import WriteQueue
from schedapp.models import Calendar, Event, Job, JobRevision, Pool, Schedule, Team, TokenWorker, Trigger
from schedapp.models.job import BROWSER, DJANGO_TASKS, FROM_CODE
from schedapp.models.references import jobs_using
from schedapp.spec.definitions import DefinitionFile, Exported
from schedapp.spec.job import JobSpec


@dataclass
class Deployment:
    files: list[DefinitionFile]
    actor: Actor
    now: datetime
    _: KW_ONLY
    partial: bool = False
    prune: bool = False
    take_over: bool = False
    may_take: Collection[str] = ()  # Other sources whose things it may take.
    only_triggers: list[str] | None = None  # If set, the job's other triggers stay as they are, and are not read.
    new_source: str = BROWSER  # Of a trigger that an edit by hand creates.
    checked_jobs: set[int] = field(default_factory=set)  # Those whose triggers, as of `last_event`, fit the files.
    last_event: int = 0
    sent_code: Collection[str] = ()  # The digests of the archives that came with it.
    sources: set[str] = field(default_factory=set)  # Those whose every file is here. Things move freely among them.

    result: DeployResult = field(default_factory=DeployResult)
    events: list[Event] = field(default_factory=list)
    writes: WriteQueue = field(default_factory=WriteQueue)
    # Every calendar's definition and every named schedule, as they will be, by name.
    calendars: dict[str, Any] = field(default_factory=dict)
    schedules: dict[str, Schedule] = field(default_factory=dict)
    # Stored schedules with new due times, by id. They are saved only once their triggers are done with the old ones.
    retimed: dict[int, Schedule] = field(default_factory=dict)
    new_revisions: dict[tuple[int, int], JobRevision] = field(default_factory=dict)  # By job id and number.
    large_jobs: list[Job] = field(default_factory=list)  # To prune, with too many triggers for one transaction.
    gone_jobs: set[str] = field(default_factory=set)  # The names of those that it deletes or renames.
    made_public: list[str] = field(default_factory=list)  # A sentence for each job that leaves its team unasked.
    gone_triggers: set[int] = field(default_factory=set)
    # The declared triggers that have an `after`, or had one.
    chained: list[tuple[Trigger, SourceLocation | None]] = field(default_factory=list)
    gone_steps: set[tuple[str, str]] = field(default_factory=set)  # Each with its job's name first.

    def declared(self, key: str) -> Iterator[tuple[Any, SourceLocation]]:
        """Yield each of the files' `jobs`, `schedules`, `calendars` or `pools`."""
        seen: dict[str, str] = {}
        for file in self.files:
            for index, item in enumerate(getattr(file.definitions, key)):
                location = SourceLocation(file, () if file.loc else (key, index))
                if item.name in seen:
                    raise location.error(f"{item.name!r} is also declared in {seen[item.name]}; keep one", "name")
                seen[item.name] = file.name or file.source
                yield item, location

    @cached_property
    def teams(self) -> dict[str, int]:
        return dict(Team.objects.live().values_list("name", "id"))

    @cached_property
    def teams_without_workers(self) -> set[int]:
        served = TokenWorker.objects.filter(revoked_at=None, team__isnull=False).values("team")
        return set(Team.objects.filter(uses_shared_workers=False).exclude(pk__in=served).values_list("id", flat=True))

    @property
    def exports(self) -> list[Exported]:
        return [file.definitions.exported for file in self.files if file.definitions.exported]

    def concerned_triggers(self, jobs: Iterable[JobSpec]) -> Q:
        """Return the filter for those of these jobs' stored triggers that the files speak for. Others are not read."""
        if self.only_triggers is not None:
            return Q(name__any=self.only_triggers)
        names = {name for job in jobs for each in job.triggers for name in (each.name, each.renamed_from) if name}
        return Q(name__any=names) | (~Q(source=FROM_CODE) if self.partial else Q(source=F("job__source")))

    def may_move(self, source: str, location: SourceLocation) -> bool:
        return (
            self.take_over
            or source in (location.file.source, DJANGO_TASKS)
            or source in self.sources
            or source in self.may_take
        )

    def check_owner(self, name: str, source: str, location: SourceLocation) -> None:
        """Call only if something would change: declaring another source's thing just as it is does no harm."""
        if not self.may_move(source, location):
            advice = "rename yours, or move it here with --take-over"
            raise location.error(f"{name!r} already exists and belongs to the source {source!r}; {advice}", "name")

    def record(self, subject: object, before: Any, after: Any) -> Change:
        """Add a change to the result and to the audit log."""
        if isinstance(subject, Schedule | Calendar | Pool):
            require_editor_of_shared(self.actor, subject)
        change = Change(type(subject).__name__.lower(), str(subject), before, after)
        event = audit.event(self.actor, self.now, f"{change.kind}.{change.action}", subject, before, after)
        event.by_hand = self.partial
        self.events.append(event)
        self.result.changes.append(change)
        return change

    def queue_events(self) -> None:
        if not self.partial:
            self.result.notices += undone_edits(self.events)
        self.writes.insert(self.events)
        self.events = []


def require_editor_of_shared(actor: Actor, resource: Schedule | Calendar | Pool) -> None:
    """It belongs to no team, but changing it changes the jobs of every team that uses it."""
    if not actor.can_edit:
        raise PermissionDenied(
            f"{resource} is shared by all teams, so this needs the editor role across the installation."
        )
    if resource.pk and actor.is_held_to_teams:
        try:
            actor.require_over_jobs(Role.EDITOR, jobs_using(resource))
        except PermissionDenied as error:
            raise PermissionDenied(f"Jobs of a team use {resource}. {error}") from None


def declared_names(files: list[DefinitionFile], key: str) -> set[str]:
    """Return the names of the files' `jobs`, `schedules`, `calendars` or `pools`."""
    return {item.name for file in files for item in getattr(file.definitions, key)}
