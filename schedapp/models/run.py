"""What ran, and what did not."""

from datetime import datetime, timedelta
from typing import Self

from django.db import models
from django.db.models import F, Q

from schedapp.models.enums import BackfillState, HeldBy, Reprocess, RunKind, RunState, outcome_of
from schedapp.models.fields import EpochMicrosField, JsonField
from schedapp.models.job import Job, JobRevision
from schedapp.models.trigger import Trigger
from schedapp.spec.events import BY_HAND


def _any_of(**values_by_field: tuple[str, ...]) -> Q:
    """Match any of the values, with OR: SQLite builds a table for an IN list each time it checks one."""
    return Q(*[(field, value) for field, values in values_by_field.items() for value in values], _connector="OR")


class Backfill(models.Model):
    """Runs are made as earlier ones end, so `next_due_at` is a cursor and a large backfill adds no rows up front."""

    trigger = models.ForeignKey(Trigger, models.PROTECT, related_name="backfills")
    state = models.TextField(choices=BackfillState, default=BackfillState.RUNNING)
    timing = JsonField()  # The schedule as it was shown, whatever happens to it later.
    first_due_at = EpochMicrosField()
    last_due_at = EpochMicrosField()
    next_due_at = EpochMicrosField(null=True)
    reprocess: "models.TextField[Reprocess, Reprocess]" = models.TextField()
    concurrency = models.IntegerField()
    downstream = models.BooleanField(default=False, db_default=False)  # Its runs count for `after` triggers.
    total = models.IntegerField()
    # Counts, by final state, its runs that have since been pruned or taken over by a later backfill.
    former_runs = JsonField(default=dict)
    created_at = EpochMicrosField()
    created_by = models.TextField()
    finished_at = EpochMicrosField(null=True)

    def __str__(self) -> str:
        return f"backfill {self.pk}"


class RunQuerySet(models.QuerySet["Run"]):
    def delayed(self) -> Self:
        """Those that were asked for at a time, and that no scheduler has released yet."""
        return self.filter(held=HeldBy.TIME)

    def with_owners(self, *more: str) -> Self:
        """Load as much of each run's job and trigger as a list of runs needs, and `more` fields of other tables."""
        related = [
            "job__name",
            "job__team",
            "job__external",
            "job__max_active_runs",
            "trigger__name",
            "trigger__deleted_at",
            *more,
        ]
        own = [field.name for field in self.model._meta.concrete_fields]
        return self.select_related(*{name.partition("__")[0] for name in related}).only(*own, *related)

    def task_calls(self) -> Self:
        return self.filter(kind=RunKind.TASK)

    def history(self) -> Self:
        """Leave out delayed runs, which would pass for the latest."""
        return self.exclude(held=HeldBy.TIME)


class Run(models.Model):
    """One due time or manual start; or, with the kind `skip`, `count` due times in a row that got no run.

    Skips share the table so that one constraint covers both, and one query lists both. A skip's due times are those of
    `settings["timing"]` from `scheduled_for` to `interval_end`.
    """

    job = models.ForeignKey(Job, models.PROTECT, related_name="runs", db_index=False)
    trigger = models.ForeignKey(Trigger, models.PROTECT, null=True, related_name="runs", db_index=False)
    revision = models.ForeignKey(JobRevision, models.PROTECT, related_name="+", db_index=False)
    backfill = models.ForeignKey(Backfill, models.PROTECT, null=True, related_name="runs", db_index=False)
    kind = models.TextField(choices=RunKind)
    on_schedule = models.BooleanField(null=True)  # True; or null for one on request, which `run_once` then exempts.
    state = models.TextField(choices=RunState)
    reason = models.TextField(db_default="")
    # Why it did not run, for programs: a `PauseCause` or a `SkipCause`.
    cause = models.TextField(db_default="")
    other_run_id = models.BigIntegerField(null=True)  # The run that it overlapped.
    count = models.BigIntegerField(db_default=1)

    scheduled_for = EpochMicrosField()
    interval_start = EpochMicrosField()
    interval_end = EpochMicrosField()
    queued_at = EpochMicrosField()
    requeued_at = EpochMicrosField(null=True)  # When it was last given more to do after it had finished.
    # Set if it superseded runs that no worker had started: when the first of them could have started.
    unserved_since = EpochMicrosField(null=True)
    expires_at = EpochMicrosField(null=True)  # From `max_late`; unset once started.
    times_out_at = EpochMicrosField(null=True)  # From `run_timeout`; set while it is admitted and unfinished.
    started_at = EpochMicrosField(null=True)
    finished_at = EpochMicrosField(null=True)
    # These two are stored as it finishes: see models/work.py.
    worked = models.BigIntegerField(null=True)
    marked_at = EpochMicrosField(null=True)

    # A `HeldBy`, while it is not yet admitted: see engine/execution/admission.py.
    held = models.TextField(db_default="")
    cancelling = models.BooleanField(db_default=False)
    downstream = models.TextField(null=True)  # A `Downstream`.
    created_by = models.TextField(db_default="")
    key = models.TextField(null=True)  # Asking for a run of its job with this key again gives this one back.
    labels = JsonField(default=dict)
    # Inputs and the trigger's overrides: `inputs`, `time_input`, `timezone`, `env_vars`, `queue`, `priority`,
    # `interruptible`, `overwrite_cache`, `annotations`, `custom_context`, `given` (inputs typed for a manual run),
    # `delayed` (it was asked for ahead of its time) and `call` (see spec/task_call.py); each only if set.
    # An event's inputs count as `given`, and `inherited` is the zone of a due time that is another run's.
    # `from_schedule` says that a schedule gave that time, and not a person or an event at the head of the chain.
    # `upstream` names the attempts whose outputs it gets: see `Occurrence`.
    # With `has_event`, one input is a webhook's or a file's, and a function gets only those that it declares.
    settings = JsonField(default=dict)

    clock_start: datetime | None = None  # Not stored: see reports/history/work_so_far.py.

    objects = RunQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["job", "key"], condition=Q(key__isnull=False), name="run_key"),
            models.UniqueConstraint(fields=["trigger", "scheduled_for", "on_schedule"], name="run_once"),
            models.CheckConstraint(
                condition=(_any_of(kind=("manual", "task", "event")) & Q(on_schedule=None))
                | (~Q(kind="manual") & Q(on_schedule__isnull=False, on_schedule=True, trigger__isnull=False)),
                name="run_is_manual_or_on_schedule",
            ),
            models.CheckConstraint(
                condition=Q(state="queued", started_at=None, finished_at=None)
                | Q(state="running", started_at__isnull=False, finished_at=None)
                | (
                    Q(finished_at__isnull=False)
                    & _any_of(state=("succeeded", "failed", "cancelled", "skipped", "missed"))
                ),
                name="run_times_fit_state",
            ),
            models.CheckConstraint(condition=Q(count=1) | Q(kind="skip", count__gt=1), name="run_counts_only_as_skip"),
            models.CheckConstraint(condition=Q(interval_start__lte=F("interval_end")), name="run_interval_forwards"),
        ]
        indexes = [
            models.Index(fields=["job", "scheduled_for"], name="run_by_job"),
            models.Index(fields=["scheduled_for"], name="run_by_time"),
            models.Index(fields=["job", "held", "id"], condition=Q(finished_at=None), name="run_unfinished"),
            # For `overlap`, as a job may have 100,000 triggers. A test of `finished_at` would draw other queries to it.
            models.Index(
                fields=["trigger"],
                condition=Q(kind="scheduled", state__in=["queued", "running"]),
                name="run_overlapping",
            ),
            models.Index(fields=["finished_at"], condition=Q(finished_at__isnull=False), name="run_finished"),
            models.Index(fields=["scheduled_for"], condition=Q(state="failed"), name="run_failed"),
            models.Index(fields=["trigger", "scheduled_for"], condition=Q(kind="skip"), name="run_skips"),
            # The timeline probes this for each lane, so that no failure is lost among frequent runs.
            models.Index(
                fields=["job", "state", "finished_at"],
                condition=Q(state="failed") | Q(state="missed"),
                name="run_trouble_by_job",
            ),
            # For the run list's filters.
            models.Index(
                fields=["scheduled_for"],
                condition=_any_of(state=("missed", "skipped", "cancelled"), kind=("manual", "backfill", "skip")),
                name="run_unusual",
            ),
            models.Index(fields=["scheduled_for"], condition=Q(kind="task"), name="run_task_calls"),
            models.Index(fields=["job", "held", "id"], condition=Q(held__gt=""), name="run_held"),
            models.Index(fields=["scheduled_for"], condition=Q(held="time"), name="run_delayed"),
            models.Index(fields=["expires_at"], condition=Q(expires_at__isnull=False), name="run_expires"),
            models.Index(fields=["times_out_at"], condition=Q(times_out_at__isnull=False), name="run_times_out"),
            models.Index(fields=["backfill", "state"], condition=Q(backfill__isnull=False), name="run_by_backfill"),
        ]

    def __str__(self) -> str:
        return f"run {self.pk}"

    @property
    def owner_name(self) -> str:
        """`JOB/TRIGGER`, or the job's name for a run without a trigger."""
        return f"{self.job.name}/{self.trigger.name}" if self.trigger else self.job.name

    @property
    def could_start_at(self) -> datetime:
        """Lateness counts from here. An event's due time may be that of an earlier run, which it follows."""
        return self.queued_at if self.kind == RunKind.EVENT else self.scheduled_for

    @property
    def deadline(self) -> datetime | None:
        """By its trigger's present `deadline`, which does not apply to a run that was no fire of the trigger."""
        if self.trigger is None or not self.trigger.deadline or self.kind == RunKind.BACKFILL:
            return None
        is_fire = self.kind != RunKind.MANUAL or self.trigger.automation == BY_HAND
        return self.trigger.deadline_for(self.scheduled_for) if is_fire else None

    @property
    def outcome(self) -> str:
        return outcome_of(self.state, self.reason)

    @property
    def duration(self) -> timedelta | None:
        """The time for which its steps were under way."""
        return None if self.worked is None else timedelta(microseconds=self.worked)

    @property
    def was_ended_by_mark(self) -> bool:
        """If so, `finished_at` is when an operator gave the verdict, and says nothing of the work."""
        return self.marked_at is not None and self.marked_at == self.finished_at
