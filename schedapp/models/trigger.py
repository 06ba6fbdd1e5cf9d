"""When to run."""

import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db import models
from django.db.models import Q

from schedapp.models.fields import SECOND, EpochMicrosField, JsonField
from schedapp.models.job import FROM_CODE, Job, JobRevision, Renamable, Shared, SoftDeleteQuerySet, checksum
from schedapp.models.timing import Timing
from schedapp.spec.deadline import deadline_after, describe_deadline
from schedapp.spec.events import BY_SCHEDULE, EVENT_KEYS, describe_automation
from schedapp.spec.trigger import Missed, OverlapInForce, TriggerSpec
from schedapp.timetable.instants import to_instant
from schedapp.timetable.walk import PausedSpan, Walk
from schedapp.timetable.wording import counted


class Calendar(Shared):
    name = models.TextField(unique=True)
    source = models.TextField()
    definition = JsonField()  # A `CalendarSpec` as written.

    def __str__(self) -> str:
        return self.name

    def written(self) -> dict[str, Any]:
        return dict(self.definition)


class ScheduleQuerySet(models.QuerySet["Schedule"]):
    def named(self) -> "ScheduleQuerySet":
        return self.filter(name__gt="")  # Unlike IS NOT NULL, this keeps SQLite from reading the private ones.


class Schedule(Shared):
    """Private to one trigger, or named and shared."""

    uuid = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)  # The id that users see.
    name = models.TextField(unique=True, null=True)
    source = models.TextField(default="")
    description = models.TextField(default="")
    definition = JsonField()  # A `ScheduleSpec` without defaults.
    calendars = JsonField(default=dict)  # Copies of the calendars that it names, kept current by deploy.
    # These two repeat the definition, for queries: see `set_definition`.
    timezone = models.TextField(default="UTC")
    search_text = models.TextField(default="")  # The definition's values, one to a line.

    DEFINITION_FIELDS = ("definition", "calendars", "timezone", "search_text")

    objects = ScheduleQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name or f"private schedule {self.pk}"

    def written(self) -> dict[str, Any]:
        return {"name": self.name, **({"description": self.description} if self.description else {}), **self.definition}

    def set_definition(self, definition: dict[str, Any]) -> None:
        self.definition = definition
        self.timezone = definition.get("timezone", "UTC")
        values = (value if isinstance(value, list) else [value] for value in definition.values())
        self.search_text = "\n".join(str(item) for items in values for item in items)


class Trigger(Renamable):
    """What starts a job. Every due time before `next_due_at` has a run or a skip.

    One without a clock has a `NoSchedule`, and so no cursor: see engine/scheduling/events.py.
    """

    job = models.ForeignKey(Job, models.PROTECT, related_name="triggers", db_index=False)
    name = models.TextField()
    source = models.TextField()
    schedule = models.ForeignKey(Schedule, models.PROTECT, related_name="triggers")
    definition = JsonField()  # A `TriggerSpec` without its schedule or defaults.
    deleted_at = EpochMicrosField(null=True)

    # Worked out from the definitions whenever either changes, so that firing parses nothing.
    revision = models.ForeignKey(JobRevision, models.PROTECT, related_name="+", db_index=False)
    pinned = models.BooleanField(default=False, db_default=False)  # Otherwise `revision` follows the job's.
    automation = models.TextField(default=BY_SCHEDULE, db_default=BY_SCHEDULE)  # See spec/events.py.
    missed: "models.TextField[Missed, Missed]" = models.TextField()
    overlap: "models.TextField[OverlapInForce, OverlapInForce]" = models.TextField()
    max_late = models.BigIntegerField(null=True)  # Microseconds.
    jitter = models.BigIntegerField(default=0)  # Microseconds by which this trigger starts late.
    labels = JsonField(default=dict)
    run_settings = JsonField(default=dict)  # Copied to `Run.settings`.

    active = models.BooleanField(default=False)
    resume_at = EpochMicrosField(null=True)
    anchor = models.BigIntegerField(null=True)  # The instant of first activation; unset until then.
    next_due_at = EpochMicrosField(null=True)
    next_fire_at = EpochMicrosField(null=True)  # The due time plus jitter; unset while paused, broken or ended.
    previous_due_at = EpochMicrosField(null=True)  # Where the next run's interval starts.
    recorded_until = EpochMicrosField(null=True)  # No run or skip is due later than this.
    # Runs due in this span may have been pruned, so a due time without a row still counts as run.
    pruned_from = EpochMicrosField(null=True)
    pruned_until = EpochMicrosField(null=True)
    fire_count = models.BigIntegerField(default=0)  # Towards `max_fires`.
    catching_up = models.BooleanField(default=False)  # The cursor waits for the last run to end.
    skips_in_a_row = models.IntegerField(default=0)  # Under `overlap: replace`, fires that replaced a run.
    failing = models.BooleanField(default=False)  # Its last run to succeed or fail, failed.
    problem = models.TextField(default="")  # Why the scheduler flagged it.

    objects = SoftDeleteQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["job", "name"], name="trigger_name"),
            models.CheckConstraint(
                condition=Q(next_fire_at=None) | Q(active=True, deleted_at=None), name="trigger_fires_only_if_active"
            ),
        ]
        indexes = [
            # What the scheduler sleeps on: see engine/scheduling/fire.py.
            models.Index(fields=["next_fire_at"], condition=Q(catching_up=False), name="trigger_due"),
            models.Index(fields=["id"], condition=Q(catching_up=True), name="trigger_catching_up"),
            models.Index(fields=["id"], condition=Q(failing=True), name="trigger_failing"),
            models.Index(fields=["resume_at"], condition=Q(resume_at__isnull=False), name="trigger_resumes"),
        ]

    _last_timing: tuple[object, Timing] | None = None

    def __str__(self) -> str:
        return f"{self.job.name}/{self.name}"

    def timing(self, now: int = 0) -> Timing:
        """A trigger that was never activated is read as if that happened at the instant `now`."""
        schedule = self.schedule
        key = schedule.definition, schedule.calendars, now if self.anchor is None else self.anchor
        if self._last_timing is None or self._last_timing[0] != key:  # A row of a list asks five times.
            self._last_timing = key, Timing.of(*key)
        return self._last_timing[1]

    def walk(self, pauses: Sequence[PausedSpan] = ()) -> Walk:
        """Return the walk from where the scheduler stands. Raises `ValueError` if the schedule cannot be read."""
        cursor = to_instant(self.next_due_at) if self.next_due_at else None
        last_due = to_instant(self.previous_due_at) if self.previous_due_at else 0
        return self.timing().walk(cursor, self.fire_count, self.jitter // SECOND, pauses, last_due)

    @property
    def has_clock(self) -> bool:
        return self.automation == BY_SCHEDULE

    @property
    def has_event(self) -> bool:
        return self.automation in EVENT_KEYS

    def describe(self) -> str:
        """Say in a sentence what starts it. Raises `ValueError` if the schedule cannot be read."""
        spec = self.timing().spec
        if self.has_clock:
            return spec.describe()
        limit = f", {counted(spec.max_fires, 'time')} in all" if spec.max_fires else ""
        return describe_automation(self.automation, self.definition) + limit

    @property
    def deadline(self) -> str | None:
        return self.definition.get("deadline")  # type: ignore[no-any-return]

    @property
    def timezone(self) -> str:
        return str(self.run_settings.get("timezone", "UTC"))

    def deadline_for(self, due: datetime) -> datetime | None:
        """Return when the run of this due time should have succeeded, or None if the trigger has no deadline."""
        return deadline_after(self.deadline, self.timezone, due) if self.deadline else None

    def describe_deadline(self) -> str:
        return describe_deadline(self.deadline, self.timezone) if self.deadline else ""

    def is_readable(self) -> bool:
        """Return False if something other than the engine has spoiled its stored schedule."""
        try:
            return self.timing().spec.has_clock == self.has_clock
        except ValueError:
            return False

    def written(self) -> dict[str, Any]:
        """Return the trigger as it would stand in a file."""
        schedule = {"schedule": self.schedule.name} if self.schedule.name else self.schedule.definition
        return {"name": self.name, **schedule, **self.definition}

    @property
    def version(self) -> int:
        """One from code has its own, so that setting it spoils no edit of its job or of another trigger."""
        return checksum(self.written()) if self.source == FROM_CODE else self.job.version

    def spec(self) -> TriggerSpec:
        return TriggerSpec.parse(self.written())


class PendingEdit(models.Model):
    """A change to a trigger that has been asked for, and not yet made: see engine/definitions/pending.py."""

    job = models.ForeignKey(Job, models.PROTECT, related_name="+", db_index=False)
    name = models.TextField()  # Empty if the job's triggers have yet to follow it to a new revision.
    definition = JsonField(null=True)  # Null deletes the trigger.
    actor = models.TextField()
    asked_at = EpochMicrosField(db_index=True)

    class Meta:
        indexes = [models.Index(fields=["job", "name"], name="pending_edit_by_trigger")]
