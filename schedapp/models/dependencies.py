"""Whether the other run that a step waits for has got far enough. The engine and the pages ask the same question."""

from dataclasses import dataclass

from schedapp.models import Attempt, Event, Job, Run
from schedapp.models.enums import ON_REQUEST, AttemptState, RunKind, RunState
from schedapp.models.event import edit_actions
from schedapp.models.fields import SECOND, from_micros, to_micros
from schedapp.models.rows import RunRow
from schedapp.spec.actions import WaitForSpec

AWAITED_KEY_SQL = "job_id || '@' || scheduled_for"  # `awaited_key`, over a run's columns.


@dataclass(frozen=True)
class Dependency:
    job_id: int
    due: int  # Microseconds.
    met: bool
    record: Run | None  # The run for that due time, or the skip that covers it.

    @property
    def key(self) -> str:
        return awaited_key(self.job_id, self.due)

    @property
    def is_gap(self) -> bool:
        """That due time was missed or skipped, so only a backfill or a waiver can end the wait."""
        return not self.met and self.record is not None and self.record.state in (RunState.SKIPPED, RunState.MISSED)


def awaited_key(job_id: int, due: int) -> str:
    """Name a run that may not exist yet, for `Attempt.awaits`."""
    return f"{job_id}@{due}"


def split_awaited_key(key: str) -> tuple[int, int]:
    job_id, due = key.split("@")
    return int(job_id), int(due)


def record_at(trigger_id: int, due: int) -> Run | None:
    """Return the trigger's run for this due time, or the skip whose span holds it."""
    records, moment = Run.objects.filter(trigger_id=trigger_id), from_micros(due)
    if run := records.filter(scheduled_for=moment, on_schedule=True).first():
        return run
    skip = records.filter(kind=RunKind.SKIP, scheduled_for__lt=moment).order_by("-scheduled_for").first()
    return skip if skip and skip.interval_end >= moment else None


def previous_run(run: RunRow, step: str) -> Dependency:
    """Check `depends_on_past`. A manual run is exempt, and so is one whose previous due time has no record."""
    has_past = run.kind not in ON_REQUEST and run.interval_start < run.scheduled_for
    record = record_at(run.trigger_id, run.interval_start) if run.trigger_id and has_past else None
    is_new_step = record is not None and record.kind != RunKind.SKIP and step not in record.revision.plan.steps
    met = record is None or is_new_step or _has_succeeded(record, step)
    return Dependency(run.job_id, run.interval_start, met, record)


def awaited_run(run: RunRow, wait_for: WaitForSpec) -> Dependency:
    due = run.scheduled_for - round(wait_for.offset * SECOND)
    job_id = _job_called(wait_for.job)
    if not run.is_from_schedule:
        # No other run shares the time of its request, so it follows the last one before that.
        earlier = Run.objects.filter(job_id=job_id, scheduled_for__lte=from_micros(due)).order_by("-scheduled_for")
        if latest := earlier.values_list("scheduled_for", flat=True).first():
            due = to_micros(latest)
    records = list(Run.objects.filter(job_id=job_id, scheduled_for=from_micros(due)))
    if run.is_from_schedule:
        # A delayed run can have the same time by chance, but it does other work.
        records = [record for record in records if not record.settings.keys() & {"delayed", "call"}]
    done = next((record for record in records if _has_succeeded(record, wait_for.step)), None)
    return Dependency(job_id, due, done is not None, done or next(iter(records), None))


def _job_called(name: str) -> int:
    """Return the job of that name, or else the one that last had it, since older revisions still wait for that."""
    formerly = Event.objects.filter(subject=name, action__in=edit_actions("job")).order_by("-id")
    current = Job.objects.filter(name=name).values_list("id", flat=True).first()
    return current or formerly.values_list("job_id", flat=True).first() or 0


def _has_succeeded(run: Run, step: str | None) -> bool:
    if step is None:
        return run.state == RunState.SUCCEEDED
    return Attempt.objects.of_steps().filter(run=run, step=step, current=True, state=AttemptState.SUCCEEDED).exists()
