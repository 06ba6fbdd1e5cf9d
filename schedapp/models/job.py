"""What to run."""

import uuid

from django.db import models

from schedapp.models.fields import EpochMicrosField, JsonField
from schedapp.models.plan import Plan, plan_for
from schedapp.spec.job import JobSpec

BROWSER = "browser"  # The source of whatever is made in the pages or the admin.


class JobQuerySet(models.QuerySet["Job"]):
    def live(self) -> "JobQuerySet":
        return self.filter(deleted_at=None)


class Job(models.Model):
    """A deleted job keeps its row, and with it its history. Deploying its name again revives it."""

    uuid = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)  # The id that users see.
    name = models.TextField(unique=True)
    source = models.TextField(db_index=True)
    revision = models.ForeignKey("JobRevision", models.PROTECT, null=True, related_name="+")
    # These three repeat the current revision, for queries.
    description = models.TextField(default="")
    labels = JsonField(default=dict)
    max_active_runs = models.IntegerField(null=True)
    failing = models.BooleanField(default=False)  # Its last run to succeed or fail, failed.
    version = models.IntegerField(default=1)  # Grows with each edit to the job or its triggers.
    created_at = EpochMicrosField()
    deleted_at = EpochMicrosField(null=True)

    objects = JobQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["id"], condition=models.Q(failing=True), name="job_failing")]

    def __str__(self) -> str:
        return self.name

    @property
    def current(self) -> "JobRevision":
        assert self.revision, "a job lacks a revision only while it is being created"
        return self.revision


class JobRevision(models.Model):
    """Immutable."""

    job = models.ForeignKey(Job, models.PROTECT, related_name="revisions", db_index=False)
    number = models.IntegerField()
    plan_digest = models.TextField()  # Of `steps`: revisions with the same steps share one parsed plan.
    created_at = EpochMicrosField()
    created_by = models.TextField()
    definition = JsonField()  # As written, without the name and the triggers.
    steps = JsonField()  # With the job's defaults filled in.

    class Meta:
        db_table = "schedapp_revision"
        constraints = [models.UniqueConstraint(fields=["job", "number"], name="revision_number")]

    def __str__(self) -> str:
        return f"revision {self.number}"

    @property
    def plan(self) -> Plan:
        return plan_for(self.plan_digest, self.pk)

    def spec(self) -> JobSpec:
        return JobSpec.parse({"name": self.job.name, **self.definition})


class Bundle(models.Model):
    """Python code stored by a deploy, as a zip archive. A step names it in `code`."""

    digest = models.TextField(primary_key=True)
    archive = models.BinaryField()

    def __str__(self) -> str:
        return self.digest


class Pool(models.Model):
    name = models.TextField(unique=True)
    source = models.TextField()
    description = models.TextField(default="")
    slots = models.IntegerField()

    def __str__(self) -> str:
        return self.name
