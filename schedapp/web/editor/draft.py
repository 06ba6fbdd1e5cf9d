"""What the editor holds: a new job with its trigger, one trigger of a job, or a job."""

from datetime import datetime
from typing import Any

from django.db.models import Q
from django.http import QueryDict

from schedapp.engine.access import Actor
from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy.changes import DeployResult
from schedapp.engine.transactions import write_transaction
from schedapp.models import Job, Trigger
from schedapp.spec.events import EVENT_KEYS
from schedapp.spec.external import IDLE_TRIGGER_KEYS
from schedapp.spec.problems import Location
from schedapp.spec.trigger import automation_of, idle_keys
from schedapp.web.editor.definition_form import BoundField, Conditions, DefinitionForm
from schedapp.web.editor.fields import Fields
from schedapp.web.editor.job_form import STARTED_HERE, JobForm
from schedapp.web.editor.schedule_form import CLOCK_KINDS, EVENTS, MANUAL, ON_DEMAND, SHARED, ScheduleForm
from schedapp.web.editor.trigger_fields import trigger_fieldsets

_OVERLAP_FIELDS = ("overlap", "overlap_in_catch_up", "overlap_of_events")
_CONDITIONS: dict[str, Conditions] = {
    "missed": {"kind": CLOCK_KINDS},
    "overlap": {"kind": CLOCK_KINDS, "missed": ["latest", "skip"]},
    "overlap_in_catch_up": {"kind": CLOCK_KINDS, "missed": ["all"]},
    "overlap_of_events": {"kind": EVENT_KEYS},
    "max_late": {"kind": (*CLOCK_KINDS, *EVENT_KEYS)},
    "wait_for_interval": {"kind": CLOCK_KINDS},
}


class TriggerForm(DefinitionForm):
    def __init__(
        self, job: Job | None, trigger: Trigger | None, posted: QueryDict | None, action: BoundField | None = None
    ) -> None:
        """`action` is the choice of what a new job runs."""
        self._action = action
        timing = trigger.schedule.definition if trigger else None
        if trigger and trigger.schedule.name:  # If it leaves the shared schedule, it starts from that one's keys.
            timing = trigger.schedule.definition | {SHARED: trigger.schedule.name}
        own = {"name": trigger.name, **trigger.definition} if trigger else {"name": _free_name(job)}
        if timing is not None:
            timing = timing | {key: own.pop(key) for key in EVENT_KEYS if key in own}
        self.schedule = ScheduleForm(timing, posted, [SHARED, EVENTS, MANUAL if job else ON_DEMAND])
        typed = posted or QueryDict()
        self.schedule.job_name = job.name if job else typed.get("job.name", "").strip()
        self.schedule.takes_command = not job and not typed.get("job.shell") and not any(typed.getlist("steps"))
        initial = {"overlap_of_events": "allow" if own.get("overlap") == "allow" else ""}
        fieldsets = trigger_fieldsets(job, trigger is None)
        if job and job.external:
            fieldsets = [(title, _without_idle(fields)) for title, fields in fieldsets]
        super().__init__(fieldsets, own, posted, "trigger", initial)

    def conditions(self, name: str) -> Conditions:
        conditions = _CONDITIONS.get(name, {})
        if self._action is not None and (self.fields[name].key or name) in IDLE_TRIGGER_KEYS:  # type: ignore[attr-defined]
            return conditions | {"action": STARTED_HERE}
        return conditions

    def deciding(self, name: str) -> BoundField:
        if name == "action" and self._action is not None:
            return self._action
        return self.schedule[name] if name == "kind" else self[name]

    @property
    def is_wanted(self) -> bool:
        return self.schedule.kind != ON_DEMAND

    def value(self) -> dict[str, Any]:
        own = super().value()
        when = self.schedule.value()
        # Events, and each policy for missed times, have their own list of overlap policies.
        shown = next((self[name] for name in _OVERLAP_FIELDS if name in self.fields and self[name].applies), None)
        was_event = self.schedule["kind"].initial in EVENT_KEYS
        if shown and ("missed" in self.changed_data or was_event != (self.schedule.kind in EVENT_KEYS)):
            own["overlap"] = shown.data if shown.is_set else None
        idle = idle_keys(automation_of(when))
        return {key: value for key, value in own.items() if key not in idle} | when

    def field_at(self, path: Location) -> BoundField | None:
        return super().field_at(path) or self.schedule.field_at(path)


class Draft:
    def __init__(
        self, job: Job | None, trigger: Trigger | None, posted: QueryDict | None, actor: Actor, *, of_job: bool
    ) -> None:
        """With `of_job`, the stored job itself is edited, and its triggers stay as they are."""
        self.job, self.trigger = job, trigger
        self.job_form = JobForm(job, posted, actor) if of_job or job is None else None
        action = self.job_form.form["action"] if self.job_form and not self.job_form.steps else None
        self.trigger_form = None if of_job else TriggerForm(job, trigger, posted, action)

    def save(self, actor: Actor, now: datetime, version: int | None, confirmed: bool) -> tuple[str, DeployResult]:
        """Save what was edited, and return the job's name and what changed."""
        form = self.trigger_form
        if form and not (form.is_wanted or self.job):
            form = None  # A new job that runs on demand only.
        job = self.job_form.value() if self.job_form else {}
        trigger = form.value() if form else {}
        if self.job and not form:
            result = edit.save_job(
                job, actor, now, job=self.job, version=version, keep_triggers=True, confirmed=confirmed
            )
            return job["name"], result
        with write_transaction():
            if form:
                form.schedule.save_new_calendars(actor, now)
            if self.job:
                return self.job.name, edit.save_trigger(
                    self.job, trigger, actor, now, trigger=self.trigger, version=version, confirmed=confirmed
                )
            job["triggers"] = [trigger] if form else []
            result = edit.save_job(job, actor, now, confirmed=confirmed)
            return job["name"], result

    def field_at(self, path: Location) -> BoundField | None:
        if self.trigger_form and path[:1] == ("triggers",) and self.job is None:
            return self.trigger_form.field_at(path[2:])
        # A problem with no path is that a one-step job does not say what it runs.
        if self.job_form and (path or not self.job_form.steps) and (found := self.job_form.field_at(path)):
            return found
        return self.trigger_form.field_at(path) if self.trigger_form else None


def _without_idle(fields: Fields) -> Fields:
    return {name: field for name, field in fields.items() if (field.key or name) not in IDLE_TRIGGER_KEYS}


def _free_name(job: Job | None) -> str:
    like_ours = Q(name="default") | Q(name__startswith="trigger-")
    taken = set(job.triggers.filter(like_ours).values_list("name", flat=True)) if job else set()
    names = ("default", *(f"trigger-{number}" for number in range(2, len(taken) + 3)))
    return next(name for name in names if name not in taken)
