"""Deletes definitions, and finds the leftovers: what a source still owns but no longer declares.

Run history stays, and runs that have started carry on.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from operator import attrgetter

from django.db import transaction
from django.db.models import Count, F

from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.deploy.chains import forget_links
from schedapp.engine.definitions.deploy.changes import Change, trigger_state
from schedapp.engine.definitions.deploy.deployment import Deployment, declared_names
from schedapp.engine.definitions.deploy.event_state import forget_events
from schedapp.engine.definitions.deploy.origins import undeclared_triggers
from schedapp.engine.definitions.deploy.references import check_still_awaited
from schedapp.engine.operations.cancel import stop_runs
from schedapp.engine.scheduling.fire import bring_up_to_date
from schedapp.engine.scheduling.pause import end_trigger_pauses, lift_suspensions
from schedapp.engine.transactions import BATCH, in_batches, write_transaction
from schedapp.models import Backfill, Calendar, Job, Pause, PingAddress, Pool, Run, Schedule, Trigger, sql
from schedapp.models.enums import BackfillState, PauseCause, RunState
from schedapp.models.fields import has_key, to_micros
from schedapp.models.job import FROM_CODE, ReferenceKind
from schedapp.models.queries.failing import update_failing_jobs
from schedapp.models.references import RESOURCE_MODELS, revisions_naming, triggers_using
from schedapp.spec.events import AFTER
from schedapp.spec.problems import InvalidInput

_SHORT_HISTORY = 2000  # Runs. A daily trigger takes five years to have so many.


def handle_leftover_jobs(deployment: Deployment) -> None:
    """List the leftover jobs in the result, or delete them if the deploy prunes."""
    # Two teams may give their files the same source, and neither's jobs are the other's to prune.
    owned = Job.objects.live().filter(deployment.actor.jobs_with(Role.EDITOR), source__any=deployment.sources)
    names = set(owned.values_list("name", flat=True)) - declared_names(deployment.files, "jobs") - deployment.gone_jobs
    if deployment.prune:
        jobs = list(owned.filter(name__any=names).select_related("revision").order_by("name"))
        sizes = (
            Trigger.objects.live().filter(job__id__any=[job.pk for job in jobs]).values("job").annotate(size=Count("*"))
        )
        large = set(sizes.filter(size__gt=BATCH).values_list("job", flat=True))
        deployment.large_jobs = [job for job in jobs if job.pk in large]
        remove_jobs(deployment, [job for job in jobs if job.pk not in large])
        remove_jobs(deployment, deployment.large_jobs, with_triggers=False)
    else:
        deployment.result.leftovers += [("job", name) for name in sorted(names)]


def handle_other_leftovers(deployment: Deployment) -> None:
    """List or prune leftover triggers and resources, once the jobs are saved. A resource that is in use is kept."""
    undeclared = undeclared_triggers(deployment.sources, deployment.files)
    undeclared = undeclared.filter(deployment.actor.jobs_with(Role.EDITOR, "job__"))
    if deployment.prune:
        remove_triggers(deployment, list(undeclared))
        deployment.writes.flush()
    else:
        deployment.result.leftovers += [("trigger", str(trigger)) for trigger in undeclared]
    for key, model in RESOURCE_MODELS.items():
        declared = declared_names(deployment.files, key)
        for row in model.objects.filter(source__any=deployment.sources).exclude(name__any=declared):
            is_used = triggers_using(row).exists() if isinstance(row, Schedule) else first_dependent(row)
            if deployment.prune and not is_used and deployment.actor.can_edit:
                remove_resource(deployment, row)
            else:
                deployment.result.leftovers.append((model._meta.model_name, str(row)))


@contextmanager
def removing(actor: Actor, now: datetime, dry_run: bool) -> Iterator[Deployment]:
    """Yield a deployment with no files for the `remove_` functions, and then make its writes."""
    actor.require_anywhere(Role.EDITOR)
    with write_transaction():
        yield (deployment := Deployment([], actor, now, partial=True))
        deployment.queue_events()
        deployment.writes.flush()
        check_still_awaited(deployment)
        transaction.set_rollback(dry_run, sql.ALIAS)


def has_many_triggers(owner: Job | Schedule) -> bool:
    """Whether there are too many to delete in one transaction."""
    return owner.triggers.filter(deleted_at=None)[BATCH:].exists()


def delete_triggers_in_batches(owner: Job | Schedule, actor: Actor, now: datetime, dry_run: bool) -> list[Change]:
    changes = []
    for batch in in_batches(list(owner.triggers.filter(deleted_at=None).order_by("id").values_list("pk", flat=True))):
        with removing(actor, now, dry_run) as deployment:
            triggers = Trigger.objects.live().filter(pk__any=batch).select_related("job", "schedule")
            remove_triggers(deployment, list(triggers))
        changes += deployment.result.changes
    return changes


def remove_triggers(deployment: Deployment, triggers: list[Trigger]) -> None:
    if triggers:
        deployment.writes.call(_delete_triggers, triggers, deployment.now)
    for trigger in sorted(triggers, key=attrgetter("pk")):
        deployment.gone_triggers.add(trigger.pk)
        deployment.record(trigger, trigger_state(trigger), None)


def _delete_triggers(triggers: list[Trigger], now: datetime) -> None:
    ids, job_ids = [trigger.pk for trigger in triggers], list({trigger.job_id for trigger in triggers})
    bring_up_to_date(ids, to_micros(now), closing=True)
    end_trigger_pauses(triggers, now)
    if followers := [trigger.pk for trigger in triggers if trigger.automation == AFTER]:
        forget_links(followers)
    forget_events([(trigger.pk, trigger.automation) for trigger in triggers])
    Pause.objects.filter(trigger__id__any=ids, cause=PauseCause.SUSPENDED, end=None).update(end=now)
    Trigger.objects.filter(pk__any=ids).update(
        deleted_at=now,
        active=False,
        failing=False,
        catching_up=False,
        next_due_at=None,
        next_fire_at=None,
        resume_at=None,
        problem="",
    )
    edited_jobs = {trigger.job_id for trigger in triggers if trigger.source != FROM_CODE}
    Job.objects.filter(pk__any=edited_jobs).update(version=F("version") + 1)
    update_failing_jobs(list(Job.objects.filter(pk__any=job_ids, failing=True).values_list("id", flat=True)))
    backfills = Backfill.objects.filter(trigger__id__any=ids, finished_at=None)
    backfills.update(state=BackfillState.CANCELLED, finished_at=now, next_due_at=None)
    stop_runs(_unstarted_runs_of(ids, job_ids), "Its trigger was deleted.", to_micros(now))


def _unstarted_runs_of(trigger_ids: list[int], job_ids: list[int]) -> list[int]:
    """No index finds a trigger's queued runs, so read its history if that is short, and otherwise its job's queue."""
    most = _SHORT_HISTORY * len(trigger_ids)
    history = Run.objects.filter(trigger__id__any=trigger_ids)
    if not history[most:].exists():
        return [key for key, state in history.values_list("id", "state") if state == RunState.QUEUED]
    deleted = set(trigger_ids)  # Picked out here, or the database might read the whole history after all.
    return [run_id for run_id, trigger_id in _unstarted_runs(job_ids).items() if trigger_id in deleted]


def remove_jobs(deployment: Deployment, jobs: list[Job], *, with_triggers: bool = True) -> None:
    if not jobs:
        return
    if with_triggers:
        triggers = Trigger.objects.live().filter(job__id__any=[job.pk for job in jobs])
        remove_triggers(deployment, list(triggers.select_related("job", "schedule")))
    deployment.writes.call(lift_suspensions, jobs, deployment.actor, deployment.now)
    deployment.writes.call(_delete_jobs, [job.pk for job in jobs], deployment.now)
    for job in jobs:
        deployment.gone_jobs.add(job.name)
        deployment.record(job, {"revision": job.current.number, "definition": job.current.definition}, None)


def _delete_jobs(ids: list[int], now: datetime) -> None:
    Job.objects.filter(pk__any=ids).update(deleted_at=now, failing=False)
    PingAddress.objects.filter(job__id__any=ids).delete()
    stop_runs(list(_unstarted_runs(ids)), "Its job was deleted.", to_micros(now))


def _unstarted_runs(job_ids: list[int]) -> dict[int, int | None]:
    """Return the trigger's id by the run's."""
    runs = Run.objects.filter(job__id__any=job_ids, finished_at=None, state=RunState.QUEUED)
    return dict(runs.values_list("id", "trigger_id"))


def remove_resource(deployment: Deployment, row: Schedule | Calendar | Pool, *, with_triggers: bool = True) -> None:
    """A schedule takes its triggers with it. A calendar or a pool that is in use is refused. Needs the write lock."""
    if user := first_dependent(row):
        raise InvalidInput(f"{row} is still used by {user}; change that first")
    before = {"slots": row.slots} if isinstance(row, Pool) else {"definition": row.definition}
    if isinstance(row, Schedule):
        if with_triggers:
            remove_triggers(deployment, list(triggers_using(row).select_related("job", "schedule")))
        deployment.writes.flush()
        Schedule.objects.filter(pk=row.pk).update(name=None, source="")  # Deleted triggers still point at the row.
    else:
        row.delete()
    deployment.record(row, before, None)


def first_dependent(row: Schedule | Calendar | Pool) -> object:
    """Return a live job, named schedule or trigger that names this calendar or pool, if there is one."""
    if isinstance(row, Pool):
        return Job.objects.live().filter(revision__in=revisions_naming(ReferenceKind.POOL, row.name)).first()
    if isinstance(row, Calendar):
        return Schedule.objects.named().filter(has_key("calendars", row.name)).first() or triggers_using(row).first()
    return None
