"""Saves what the project's celery beat sends as paused triggers, and switches over from beat to them.

A trigger that has been activated is left as it is, so either step can be repeated.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db import transaction

from schedapp.discovery import read_celery_app
from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.deploy import deploy
from schedapp.engine.scheduling.cursor import CURSOR_FIELDS, MOST_UNCONFIRMED_RUNS, activate, move_cursor_after
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import wake
from schedapp.importers.beat import policies_of
from schedapp.importers.beat_project import Call, TaskJob, task_jobs
from schedapp.importers.beat_tables import beat_database, disable_rows, is_beat_running
from schedapp.importers.result import Imported, Notice, filled, free_name
from schedapp.models import Event, Job, JobRevision, Trigger
from schedapp.models.bulk import save_fields
from schedapp.models.clock import current_time
from schedapp.models.enums import Door, ProcessRole
from schedapp.models.job import BROWSER, FROM_CODE
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.problems import Conflict, NeedsConfirmation
from schedapp.spec.trigger import TriggerSpec
from schedapp.timetable.instants import to_instant
from schedapp.timetable.wording import counted

_BATCH = 5000  # Triggers that are named in one query.
IF_KILLED = "If beat was killed, not stopped with TERM or Ctrl-C, it may have sent some in its last three minutes."


@dataclass
class BeatImport:
    notices: list[Notice]
    now: datetime
    jobs: list[TaskJob] = field(default_factory=list)  # With only the calls that are saved or activated.
    taken_over: set[str] = field(default_factory=set)  # The entries whose triggers were active already.
    unchanged: int = 0
    is_saved: bool = False  # Some of the calls have been imported, and wait for the switch.
    starts_at_once: int = 0
    disabled: int = 0

    @property
    def calls(self) -> list[Call]:
        return [call for job in self.jobs for call in job.calls]

    def summary(self, switched_over: bool) -> str:
        saved = f"{counted(len(self.calls), 'trigger')} of {counted(len(self.jobs), 'job')}"
        if not self.jobs:
            words = ["There is nothing new to import."]
        elif switched_over:
            active = sum(call.entry.enabled for call in self.calls)
            words = [f"Switched over {saved}, with {active:,} active."]
        else:
            words = [f"Imported {saved}, paused. Beat sends them until you switch over."]
        if self.starts_at_once:
            words.append(f"Catching up on {counted(self.starts_at_once, 'trigger')} that beat had not sent.")
        if self.disabled:
            words.append(f"Disabled {counted(self.disabled, 'periodic task')} in beat's table.")
        return " ".join(words)


def import_beat(actor: Actor, *, switch_over: bool, dry_run: bool = False, confirmed: bool = False) -> BeatImport:
    """This reads the clock itself, because reading the app takes seconds."""
    actor.require(Role.EDITOR)
    app, found, now = read_celery_app(), Imported(), current_time()
    wanted = task_jobs(found, app, now, catching_up=switch_over)
    if dry_run:
        return _plan(wanted, found, now, switch_over)
    # If anything is overdue, either beat has stopped, or it has sent that and not yet said so.
    is_overdue = switch_over and any(call.is_owed(now) for job in wanted for call in job.calls)
    if is_overdue and is_beat_running(app["wake_seconds"]):
        raise Conflict("Beat is still running, so nothing was changed. Stop it, and then switch over.")
    with transaction.atomic(beat_database()), write_transaction():
        now = current_time()  # Listening for beat takes seconds too.
        plan = _plan(wanted, found, now, switch_over)
        # The page has shown what was overdue, and a beat that has stopped cannot have sent what fell due after that.
        if not confirmed and plan.starts_at_once > (MOST_UNCONFIRMED_RUNS if actor.door == Door.PAGE else 0):
            runs = counted(plan.starts_at_once, "run")
            raise NeedsConfirmation(
                f"This would start {runs} at once, which beat has not recorded as sent. {IF_KILLED}"
            )
        for job in plan.jobs:
            for first in range(0, len(job.calls), _BATCH):
                calls = job.calls[first : first + _BATCH]
                stored = _save(job, calls, actor, now)
                if switch_over:
                    _activate(stored, [call for call in calls if call.entry.enabled], actor, now)
        if switch_over:
            plan.disabled = disable_rows(plan.taken_over | {call.entry.name for call in plan.calls})
    return plan


def _plan(wanted: list[TaskJob], found: Imported, now: datetime, switch_over: bool) -> BeatImport:
    """Match what beat sends with what is stored."""
    plan = BeatImport(found.notices, now)
    jobs = list(Job.objects.select_related("revision").order_by("id"))
    senders = sending_jobs(jobs)
    earlier = triggers_by_entry(senders)
    live = {job.name: _celery_config(job.current.definition) for job in senders if not job.deleted_at}
    taken = {job.name for job in jobs if job not in senders or not job.deleted_at}
    for group in wanted:
        task, calls_by_job = group.config["task"], dict[str, list[Call]]()
        stored = [earlier.get((task, call.trigger["name"])) for call in group.calls]
        # New triggers join the job that has the others, which may have been renamed or edited since.
        names = [name for name, config in live.items() if config == group.config]
        names += [trigger.job.name for trigger in stored if trigger and not trigger.deleted_at]
        job_name = names[0] if names else free_name(group.name, taken)
        for call, trigger in zip(group.calls, stored, strict=True):
            if _is_wanted(plan, found, call, trigger, switch_over):
                calls_by_job.setdefault(
                    trigger.job.name if trigger and not trigger.deleted_at else job_name, []
                ).append(call)
            else:
                plan.unchanged += 1
        for name, calls in calls_by_job.items():
            if live.get(name, group.config) != group.config:
                found.warn(name, "this job does not send the task just as beat does; it is kept as it is")
            plan.jobs.append(TaskJob(name, live.get(name) or group.config, calls))
    if switch_over:
        plan.starts_at_once = sum(call.is_owed(now) for call in plan.calls)
    return plan


def sending_jobs(jobs: list[Job]) -> dict[Job, set[str]]:
    """Return each with its tasks. A job that began by sending a task still stands for it once it has other steps."""
    began_as = dict(JobRevision.objects.filter(number=1).values_list("job", "definition"))
    configs = {job: map(_celery_config, [began_as.get(job.pk, {}), job.current.definition]) for job in jobs}
    return {job: tasks for job in jobs if (tasks := {config["task"] for config in configs[job] if config})}


def triggers_by_entry(senders: dict[Job, set[str]]) -> dict[tuple[str, str], Trigger]:
    """Return their triggers, by task and name."""
    return {
        (task, trigger.name): trigger  # A live one comes last, and stays.
        for trigger in sorted(_triggers_of(list(senders)), key=lambda trigger: not trigger.deleted_at)
        for task in senders[trigger.job]
    }


def _is_wanted(plan: BeatImport, found: Imported, call: Call, stored: Trigger | None, switch_over: bool) -> bool:
    """Return whether there is anything to do for the call, and complete its trigger."""
    entry = call.entry
    call.trigger |= policies_of(entry, paused=False) | {"auto_activate": False}
    if stored is None:
        return True
    if stored.deleted_at:
        return entry.enabled or stored.anchor is None
    if stored.anchor is not None:
        if stored.active:
            plan.taken_over.add(entry.name)
        elif entry.enabled:
            found.warn(entry.name, f"its trigger {stored} has been paused, and stays so until you resume it")
        return False
    plan.is_saved = True
    # Beat decides when it runs and with what. Other keys may have been set here since the first import.
    call.trigger = filled(call.trigger | stored.definition | {"inputs": call.trigger.get("inputs")})
    return (switch_over and entry.enabled) or TriggerSpec.parse(call.trigger) != stored.spec()


def _celery_config(definition: dict[str, Any]) -> dict[str, Any] | None:
    connector = definition.get("connector") or {}
    return connector["config"] if connector.get("type") == "celery" else None


def _triggers_of(jobs: list[Job]) -> list[Trigger]:
    by_id = {job.pk: job for job in jobs}
    triggers = list(Trigger.objects.filter(job__id__any=list(by_id)).select_related("schedule"))
    for trigger in triggers:
        trigger.job = by_id[trigger.job_id]
    return triggers


def _save(job: TaskJob, calls: list[Call], actor: Actor, now: datetime) -> Job:
    same_name = Job.objects.live().filter(name=job.name)
    stored, triggers = same_name.first(), [call.trigger for call in calls]
    written = (stored.written([]) if stored else job.written()) | {"triggers": triggers}
    file = DefinitionFile.read({"jobs": [written]}, stored.source if stored else BROWSER, "celery beat")
    # The code that wrote beat's rows will look after these, so a file that takes the job over must keep them.
    names = [trigger["name"] for trigger in triggers]
    deploy([file], actor, now, partial=True, only_triggers=names, new_source=FROM_CODE)
    return same_name.get()


def _activate(job: Job, calls: list[Call], actor: Actor, now: datetime) -> None:
    """Each trigger carries on from beat's last run, so the scheduler finds what has fallen due since."""
    by_name = {call.trigger["name"]: call for call in calls}
    triggers = list(job.triggers.filter(name__in=by_name).select_related("schedule"))
    for trigger in triggers:
        call = by_name[trigger.name]
        activate(trigger, call.since)
        if trigger.next_due_at and (first := call.first_fire(now)) and first > trigger.next_due_at:
            move_cursor_after(trigger, to_instant(first) - 1)
    save_fields(triggers, CURSOR_FIELDS)
    Event.objects.bulk_create(
        audit.event(actor, now, "trigger.resumed", trigger, after={"timing": trigger.timing().snapshot()})
        for trigger in triggers
    )
    wake(ProcessRole.SCHEDULER)
