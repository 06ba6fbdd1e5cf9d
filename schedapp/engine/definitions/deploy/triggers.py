"""Saves triggers. A schedule edit applies from now on; any other edit leaves the next fire where it was."""

from collections.abc import Mapping
from datetime import datetime
from operator import attrgetter
from typing import Any

from django.db.models import F

from schedapp.engine.definitions.deploy.changes import Change, trigger_state
from schedapp.engine.definitions.deploy.deployment import Deployment
from schedapp.engine.definitions.deploy.event_state import forget_events, start_watching
from schedapp.engine.definitions.deploy.following import drawn_jitter, run_settings
from schedapp.engine.definitions.deploy.references import record_labels
from schedapp.engine.scheduling.cursor import CURSOR_FIELDS, activate, retime, runs_due_at_once, set_next_fire
from schedapp.engine.scheduling.fire import bring_up_to_date
from schedapp.engine.scheduling.skip_moves import skip_moves
from schedapp.engine.scheduling.wrong_clock import pause_what_has_run
from schedapp.models import DeadlineWatch, Job, JobRevision, Schedule, Trigger
from schedapp.models.bulk import save_fields
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.job import FROM_CODE
from schedapp.models.lookup import find_revision
from schedapp.models.pauses import spans_by_trigger
from schedapp.spec.celery_tasks import NOT_CELERYS_QUEUE
from schedapp.spec.events import FILES
from schedapp.spec.external import refuse_idle_keys
from schedapp.spec.job import JobSpec
from schedapp.spec.preview.job_cautions import leaves_celery_queue_unset
from schedapp.spec.problems import InvalidInput, NotFound
from schedapp.spec.schedule import KINDS
from schedapp.spec.trigger import TriggerSpec
from schedapp.timetable.instants import to_instant

_SETTINGS = (
    "source", "definition", "pinned", "automation", "missed", "overlap", "max_late", "jitter", "labels", "run_settings",
)  # fmt: skip
_FIELDS = ("schedule", "revision", "deleted_at", *_SETTINGS, *CURSOR_FIELDS)
_settings_of = attrgetter("schedule_id", "revision_id", *_SETTINGS)
_cursor_of = attrgetter(*CURSOR_FIELDS)


def _deadline_of(trigger: Trigger) -> tuple[object, ...] | None:
    """Return all that decides which deadlines the trigger has, apart from its due times."""
    return (trigger.deadline, trigger.timezone, trigger.definition.get("after")) if trigger.deadline else None


class TriggerEdit:
    """Changes a trigger object to match a declaration, and remembers how it was stored. It saves nothing."""

    def __init__(self, trigger: Trigger, spec: TriggerSpec, definition: dict[str, Any], schedule: Schedule) -> None:
        self.trigger, self.spec, self.schedule = trigger, spec, schedule
        self.before = trigger_state(trigger) if trigger.pk and not trigger.deleted_at else None
        self.old_schedule = trigger.schedule.definition if self.before else None
        self.old_settings = _settings_of(trigger) if self.before else None
        self.old_revision_id = trigger.revision_id if self.before else None
        self.old_cursor, self.fires_used = _cursor_of(trigger), trigger.fire_count
        old = self.before and self.before["timing"]
        is_same_timing = old and (old["schedule"], old["calendars"]) == (schedule.definition, schedule.calendars)
        self.is_retimed = self.before is not None and not is_same_timing
        self.old_automation = trigger.automation
        self.starts_paused = not spec.auto_activate
        self.change: Change | None = None
        self.old_deadline = _deadline_of(trigger) if self.before else None

        trigger.schedule, trigger.definition, trigger.deleted_at = schedule, definition, None
        trigger.missed, trigger.pinned = spec.missed, spec.revision is not None
        trigger.automation = spec.automation
        if trigger.has_clock:
            trigger.overlap = spec.overlap or ("wait" if spec.missed == "all" else "skip")
        else:
            trigger.overlap = "allow" if spec.overlap == "allow" else "wait"
        trigger.max_late = round(spec.max_late * SECOND) if spec.max_late else None

    def fit_to_job(self, job_spec: JobSpec | None = None, unsaved: Mapping[tuple[int, int], JobRevision] = {}) -> None:
        """Fill the columns that depend on the trigger's job. `job_spec` is given if the job is being deployed too."""
        trigger, spec, job = self.trigger, self.spec, self.trigger.job
        if job.external:
            refuse_idle_keys(spec.without_schedule())
        if spec.revision is None:
            trigger.revision = job.current
        else:
            trigger.revision = unsaved.get((job.pk, spec.revision)) or chosen_revision(job, spec.revision)
            job_spec = None
        job_spec = job_spec or trigger.revision.spec()
        if job_spec.external and spec.revision:
            raise InvalidInput("in that revision the job ran elsewhere, so it has no steps; pin another", "revision")
        schedule = trigger.timing().spec
        # Drawn again only when the jitter changes, so that no rename moves it.
        is_same = self.old_schedule and self.old_schedule.get("jitter") == self.schedule.definition.get("jitter")
        if not is_same or job.external or (schedule.jitter and not trigger.jitter and self._was_external()):
            trigger.jitter = drawn_jitter(trigger, schedule.jitter)
        trigger.labels = job_spec.labels | spec.labels
        trigger.run_settings = run_settings(job_spec, trigger.definition, schedule.timezone)

    def _was_external(self) -> bool:
        """Whether it followed an external revision before this edit."""
        return self.old_revision_id is not None and JobRevision.objects.get(pk=self.old_revision_id).plan.is_external

    def place_cursor(self, now: datetime) -> None:
        trigger, old = self.trigger, self.old_schedule
        if old is None:
            trigger.anchor, trigger.skips_in_a_row = None, 0
            if not self.starts_paused:
                activate(trigger, now)
        elif not self.is_retimed:
            trigger.catching_up = False  # A policy may have changed; the scheduler looks again.
            set_next_fire(trigger)
        elif trigger.anchor is not None:
            if any(old.get(key) != self.schedule.definition.get(key) for key in (*KINDS, "start")):
                trigger.anchor = to_instant(now)
            if "max_fires" not in old:
                trigger.fire_count = 0
            retime(trigger, now)

    def has_new_pattern(self) -> bool:
        if self.spec.files is None:
            return False
        return not self.before or self.before["definition"].get(FILES, {}).get("pattern") != self.spec.files.pattern

    def describe_effects(self, change: Change, now: datetime) -> None:
        change.starts_at_once = runs_due_at_once(self.trigger, now) if self.is_retimed or not self.before else 0
        change.next_fire_at, change.fires_used = self.trigger.next_fire_at, self.fires_used
        change.when = "" if self.trigger.has_clock else self.trigger.describe()


def chosen_revision(job: Job, number: int) -> JobRevision:
    """Return the revision that the user gave under the key `revision`."""
    try:
        return find_revision(job, number)
    except NotFound as error:
        raise InvalidInput(str(error), "revision") from None


def apply_edits(deployment: Deployment, edits: list[TriggerEdit], retimed: list[Schedule]) -> None:
    writes, now = deployment.writes, deployment.now
    inactive = {name for export in deployment.exports for name in export.inactive}
    edits = [edit for edit in edits if edit.is_retimed or edit.old_settings != _settings_of(edit.trigger)]
    private = [edit for edit in edits if edit.schedule.name is None]
    rewritten = [edit.schedule for edit in private if edit.schedule.pk and edit.is_retimed]
    new_schedules = [edit.schedule for edit in private if not edit.schedule.pk]
    stored = [edit for edit in edits if edit.trigger.pk]
    new = [edit.trigger for edit in edits if not edit.trigger.pk]
    writes.assign_ids(new_schedules)
    writes.assign_ids(new)
    for edit in edits:
        edit.trigger.schedule = edit.schedule  # Now that it has an id.
        edit.starts_paused |= str(edit.trigger) in inactive
        edit.place_cursor(now)
        if (after := trigger_state(edit.trigger)) != edit.before:
            edit.change = deployment.record(edit.trigger, edit.before, after)
            edit.describe_effects(edit.change, now)

    for (job, queue), edit in {(each.trigger.job, each.spec.queue): each for each in edits if each.spec.queue}.items():
        if queue != "default" and leaves_celery_queue_unset(job.current.steps):
            deployment.result.notices.append(f"{edit.trigger} has the queue {queue}. {NOT_CELERYS_QUEUE}")

    moved: list[Trigger] = []
    writes.call(_reconcile_cursors, stored, moved, now)
    writes.update(retimed + rewritten, Schedule.DEFINITION_FIELDS)
    writes.insert(new_schedules)
    writes.update([edit.trigger for edit in stored], _FIELDS)
    writes.call(save_fields, moved, CURSOR_FIELDS)
    writes.insert(new)
    if watched := [edit.trigger for edit in edits if edit.old_deadline != _deadline_of(edit.trigger)]:
        writes.call(_watch_deadlines, watched, now)
    writes.call(_fit_pauses, deployment, edits)
    former = [(e.trigger.pk, e.old_automation) for e in stored if e.old_automation != e.trigger.automation]
    writes.call(forget_events, former)
    writes.call(start_watching, [edit.trigger.pk for edit in edits if edit.has_new_pattern()], now)
    record_labels(deployment, [(edit.trigger.job_id, edit.spec.labels) for edit in edits])
    if edited_jobs := {edit.trigger.job_id for edit in edits if edit.change and edit.trigger.source != FROM_CODE}:
        writes.call(Job.objects.filter(pk__any=edited_jobs).update, version=F("version") + 1)


def _watch_deadlines(triggers: list[Trigger], now: datetime) -> None:
    """A new deadline applies from now on."""
    DeadlineWatch.objects.filter(trigger__id__any=[trigger.pk for trigger in triggers]).delete()
    times = {"since": now, "judged_until": now, "next_at": now}
    DeadlineWatch.objects.bulk_create(DeadlineWatch(trigger_id=each.pk, **times) for each in triggers if each.deadline)


def _reconcile_cursors(edits: list[TriggerEdit], moved: list[Trigger], now: datetime) -> None:
    """Account for old schedules' due times. A cursor that has moved since the plan is set again, and joins `moved`."""
    if not edits:
        return
    bring_up_to_date([edit.trigger.pk for edit in edits if edit.is_retimed], to_micros(now), closing=True)
    by_id = {edit.trigger.pk: edit for edit in edits}
    for row in Trigger.objects.filter(pk__any=list(by_id)).values_list("pk", *CURSOR_FIELDS):
        edit, cursor = by_id[row[0]], row[1:]
        if cursor != edit.old_cursor:
            for name, value in zip(CURSOR_FIELDS, cursor, strict=True):
                setattr(edit.trigger, name, value)
            edit.place_cursor(now)
            if edit.change:
                edit.describe_effects(edit.change, now)
            moved.append(edit.trigger)


def _fit_pauses(deployment: Deployment, edits: list[TriggerEdit]) -> None:
    """Fit the pauses of single fires to the new schedules, and find each changed trigger's next run."""
    now, changed = deployment.now, [(edit, edit.change) for edit in edits if edit.change]
    if not changed:
        return
    for edit, _ in changed:
        is_ahead = (edit.trigger.recorded_until or now) > max(now, edit.trigger.previous_due_at or now)
        if is_ahead and not edit.trigger.job.external:  # A report may come early, with nothing wrong with the clock.
            pause_what_has_run(edit.trigger, now)
    spans = spans_by_trigger([edit.trigger for edit, _ in changed], now)
    for edit, change in changed:
        change.next_run_at = change.next_fire_at
        if pauses := spans.get(edit.trigger.pk):
            moves, pauses = skip_moves(edit.trigger, edit.before, pauses, now)
            deployment.events += [move.save(deployment.actor, now) for move in moves]
            deployment.result.notices += [move.describe() for move in moves]
            change.next_run_at = next((fire.starts for fire in edit.trigger.walk(pauses).fires()), None)
