"""What to run."""

import uuid
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self, TypeVar

from django.db import models

from schedapp.models.fields import EpochMicrosField, JsonField, to_json
from schedapp.models.plan import Plan, plan_for
from schedapp.models.team import Team
from schedapp.spec.definitions import UNCOMMITTED
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.step import bundles_of

if TYPE_CHECKING:
    from schedapp.models.trigger import Trigger

BROWSER = "browser"  # The source of whatever is made in the pages or the admin.
FROM_CODE = "from code"  # The source of triggers that a program sets. They are no part of their job's definition.
DJANGO_TASKS = "django tasks"  # The source of the jobs that calls of tasks have made. Any file may take one over.
WITHOUT_FILE = (BROWSER, FROM_CODE, DJANGO_TASKS)  # The sources that no file stands behind.
_Row = TypeVar("_Row", bound=models.Model)


class ReferenceKind(models.TextChoices):
    CODE = "code"  # The digest of a `Bundle`.
    POOL = "pool"
    SECRET = "secret"
    JOB = "job"  # One that a step waits for.
    CHANNEL = "channel"


def checksum(written: dict[str, Any]) -> int:
    """Return a version, by which an edit finds that somebody else has changed a definition since it was read."""
    return zlib.crc32(to_json(written).encode())


class Renamable(models.Model):
    # What its file called it before it was renamed by hand, oldest first: see engine/definitions/deploy/renames.py.
    former_names = JsonField(default=list)

    class Meta:
        abstract = True


class Shared(Renamable):
    """What jobs share: a named schedule, a calendar or a pool."""

    class Meta:
        abstract = True

    def written(self) -> dict[str, Any]:
        raise NotImplementedError

    @property
    def version(self) -> int:
        return checksum(self.written())


class SoftDeleteQuerySet(models.QuerySet[_Row]):
    def live(self) -> Self:
        return self.filter(deleted_at=None)


class Job(Renamable):
    """A deleted job keeps its row, and with it its history. Deploying its name again revives it."""

    uuid = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)  # The id that users see.
    name = models.TextField(unique=True)
    source = models.TextField(db_index=True)
    revision = models.ForeignKey("JobRevision", models.PROTECT, null=True, related_name="+")
    # These five repeat the current revision, for queries.
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="jobs")
    external = models.BooleanField(default=False, db_default=False)
    description = models.TextField(default="")
    labels = JsonField(default=dict)
    max_active_runs = models.IntegerField(null=True)
    failing = models.BooleanField(default=False)  # See `update_failing_jobs`.
    version = models.IntegerField(default=1)  # Grows with each edit to what `written` returns.
    created_at = EpochMicrosField()
    deleted_at = EpochMicrosField(null=True)

    objects = SoftDeleteQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["id"], condition=models.Q(failing=True), name="job_failing")]

    def __str__(self) -> str:
        return self.name

    @property
    def current(self) -> "JobRevision":
        assert self.revision, "a job lacks a revision only while it is being created"
        self.revision.job = self  # Or its `spec` would read the job again.
        return self.revision

    def require_steps(self) -> None:
        """Refuse to start a run of an external job."""
        if self.external:
            raise InvalidInput(f"{self} runs elsewhere, so schedapp cannot start it. Run it there, and it will report.")

    def written(self, triggers: "list[Trigger] | None" = None) -> dict[str, Any]:
        """Return the job as it would stand in a file. Unless its triggers are given, it has all but those from code."""
        if triggers is None:
            stored = self.triggers.filter(deleted_at=None).exclude(source=FROM_CODE)
            triggers = list(stored.select_related("schedule").order_by("id"))
        written = [trigger.written() for trigger in triggers]
        return {"name": self.name, **self.current.definition, **({"triggers": written} if written else {})}


class JobRevision(models.Model):
    """A version of a job. It never changes, except to follow a pool that is renamed, or its job to another team."""

    job = models.ForeignKey(Job, models.PROTECT, related_name="revisions", db_index=False)
    number = models.IntegerField()
    team_id = models.BigIntegerField(null=True)  # Its job's present team, whatever `definition` says.
    plan_digest = models.TextField()  # Of `steps`, `run_timeout` and the team: those with the same share one plan.
    created_at = EpochMicrosField()
    created_by = models.TextField()
    commit = models.TextField(default="", db_default="", db_column="git_commit")  # See sdk/git.py.
    definition = JsonField()  # As written, without the name and the triggers.
    steps = JsonField()  # With the job's defaults filled in.
    run_timeout = models.FloatField(null=True)  # Seconds.
    # These three say what its alert rules ask for, so that the alerter need not load other jobs' runs.
    has_alert_limits = models.BooleanField(default=False)  # A rule sets `late_after` or `long_after`.
    alerts_on_output = models.BooleanField(default=False)
    alerts_on_success = models.BooleanField(default=False, db_default=False)

    class Meta:
        db_table = "schedapp_revision"
        constraints = [models.UniqueConstraint(fields=["job", "number"], name="revision_number")]

    def __str__(self) -> str:
        return f"revision {self.number}"

    @property
    def short_commit(self) -> str:
        return self.commit.removesuffix(UNCOMMITTED)[:10]

    @property
    def has_uncommitted_changes(self) -> bool:
        return self.commit.endswith(UNCOMMITTED)

    @property
    def plan(self) -> Plan:
        return plan_for(self.plan_digest, self.pk)

    def spec(self) -> JobSpec:
        return JobSpec.parse({"name": self.job.name, **self.definition})

    def referred_names(self) -> Iterator[tuple[ReferenceKind, str]]:
        """Yield the kind and name of everything that its definition refers to, perhaps more than once."""
        for settings in (self.definition, *self.steps):
            if pool := settings.get("pool"):
                yield ReferenceKind.POOL, pool
        for step in self.steps:
            for digest in bundles_of(step):
                yield ReferenceKind.CODE, digest
            if wait_for := step.get("wait_for"):
                yield ReferenceKind.JOB, wait_for["job"]
            for secret in step.get("secrets", {}).values():
                yield ReferenceKind.SECRET, secret
        for rule in self.definition.get("alerts", ()):
            for channel in rule.get("channels", ()):
                yield ReferenceKind.CHANNEL, channel


class Reference(models.Model):
    """Something that a revision refers to by name. It need not exist."""

    revision = models.ForeignKey(JobRevision, models.CASCADE, related_name="references")
    kind = models.TextField(choices=ReferenceKind)
    name = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["kind", "name"], name="reference_by_name")]


class JobLabel(models.Model):
    """A label that a job or one of its triggers has ever had, and that its runs may therefore carry."""

    job = models.ForeignKey(Job, models.PROTECT, related_name="+")
    key = models.TextField()
    value = models.TextField()

    class Meta:
        indexes = [
            models.Index(fields=["key"], name="job_label_by_key"),
            models.Index(fields=["job", "value"], name="job_label_by_value"),
        ]


class Bundle(models.Model):
    """Files stored by a deploy, as a zip archive. A step names it in `code` or `stored_files`."""

    digest = models.TextField(primary_key=True)
    archive = models.BinaryField()


class Pool(Shared):
    name = models.TextField(unique=True)
    source = models.TextField()
    description = models.TextField(default="")
    slots = models.IntegerField()

    def __str__(self) -> str:
        return self.name

    def written(self) -> dict[str, Any]:
        return {
            "name": self.name,
            **({"description": self.description} if self.description else {}),
            "slots": self.slots,
        }
