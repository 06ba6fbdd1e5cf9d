"""All that can be worked out about a job without the database, and so before the write lock is taken."""

import hashlib
from dataclasses import dataclass
from typing import Any

from schedapp.engine.definitions.deploy.changes import Deployment, SourceLocation
from schedapp.models.fields import to_json
from schedapp.models.timing import Timing
from schedapp.spec.job import JobSpec
from schedapp.spec.trigger import TriggerSpec


@dataclass(frozen=True, slots=True)
class DeclaredTrigger:
    spec: TriggerSpec
    place: SourceLocation
    definition: dict[str, Any]
    schedule: dict[str, Any]  # Its private one, if it names none.
    is_elsewhere: bool = False  # It is stored, not declared here, and `place` is only what affects it.

    @classmethod
    def of(cls, spec: TriggerSpec, place: SourceLocation) -> "DeclaredTrigger":
        schedule = {} if spec.schedule else spec.own_schedule()
        if schedule and not spec.calendar:
            Timing.of(schedule, {}, 0)  # Cached from here on.
        return cls(spec, place, spec.without_schedule(), schedule)

    def written(self) -> dict[str, Any]:
        return (self.schedule or {"schedule": self.spec.schedule}) | self.definition


@dataclass(frozen=True, slots=True)
class Content:
    """What a revision holds."""

    definition: dict[str, Any]
    steps: list[dict[str, Any]]
    plan_digest: str

    @classmethod
    def of(cls, spec: JobSpec) -> "Content":
        steps = spec.resolved_steps()
        return cls(spec.definition(), steps, digest_of(steps))


def digest_of(steps: list[dict[str, Any]]) -> str:
    return hashlib.sha256(to_json(steps).encode()).hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class DeclaredJob:
    spec: JobSpec  # As written. `content` has the file's folder too.
    place: SourceLocation
    content: Content
    triggers: list[DeclaredTrigger]


def declared_jobs(deployment: Deployment) -> list[DeclaredJob]:
    found = []
    for spec, place in deployment.declared("jobs"):
        folder = not (spec.folder or spec.wait_for) and place.file.folder
        content = Content.of(spec.model_copy(update={"folder": folder}) if folder else spec)
        triggers = [DeclaredTrigger.of(each, place.at("triggers", index)) for index, each in enumerate(spec.triggers)]
        found.append(DeclaredJob(spec, place, content, triggers))
    return found
