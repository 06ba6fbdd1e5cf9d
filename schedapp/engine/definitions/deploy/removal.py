"""Deletes definitions. Run history stays, and runs that have started carry on."""

from datetime import datetime

from django.db.models import QuerySet

from schedapp.engine.definitions.deploy.changes import Deployment, trigger_state
from schedapp.engine.operations.cancel import stop_runs
from schedapp.engine.scheduling.fire import bring_up_to_date
from schedapp.engine.scheduling.pause import end_trigger_pauses, lift_suspensions
from schedapp.models import Calendar, Job, Pool, Schedule, Trigger, sql
from schedapp.models.fields import has_key, to_micros
from schedapp.models.job import ReferenceKind
from schedapp.models.references import revisions_naming, triggers_using
from schedapp.spec.problems import InvalidInput


def remove_triggers(deployment: Deployment, triggers: list[Trigger]) -> None:
    if triggers:
        deployment.writes.add(lambda: _delete_triggers(triggers, deployment.now))
    for trigger in triggers:
        deployment.note(trigger, "deleted", trigger_state(trigger))


def _delete_triggers(triggers: list[Trigger], moment: datetime) -> None:
    ids, now = [trigger.pk for trigger in triggers], to_micros(moment)
    jobs = [trigger.job_id for trigger in triggers]
    bring_up_to_date(ids, now, closing=True)
    end_trigger_pauses(triggers, moment)
    sql.query(
        """UPDATE schedapp_pause SET "end" = ? WHERE trigger_id IN ? AND cause = 'suspended' AND "end" IS NULL""",
        now,
        ids,
    )
    sql.query(
        """UPDATE schedapp_trigger SET deleted_at = ?, active = false, failing = false, catching_up = false,
        next_due_at = NULL, next_fire_at = NULL, resume_at = NULL, problem = '' WHERE id IN ?""",
        *(now, ids),
    )
    sql.query("UPDATE schedapp_job SET version = version + 1 WHERE id IN ?", jobs)
    sql.query(
        """UPDATE schedapp_backfill SET state = 'cancelled', finished_at = ?, next_due_at = NULL
        WHERE trigger_id IN ? AND finished_at IS NULL""",
        *(now, ids),
    )
    _cancel_unstarted("Its trigger was deleted.", now, jobs, set(ids))


def remove_jobs(deployment: Deployment, jobs: list[Job]) -> None:
    ids, now = [job.pk for job in jobs], to_micros(deployment.now)
    keys = [
        key for (key,) in sql.query("SELECT id FROM schedapp_trigger WHERE job_id IN ? AND deleted_at IS NULL", ids)
    ]
    remove_triggers(deployment, list(_with_names(Trigger.objects.all()).in_bulk(keys).values()))

    def delete() -> None:
        lift_suspensions(jobs, deployment.actor, deployment.now)
        sql.query("UPDATE schedapp_job SET deleted_at = ?, failing = false WHERE id IN ?", now, ids)
        _cancel_unstarted("Its job was deleted.", now, ids, None)

    deployment.writes.add(delete)
    for job in jobs:
        deployment.vacated.add((job.name, None))
        deployment.note(job, "deleted", {"revision": job.current.number, "definition": job.current.definition})


def dependent_triggers(schedule: Schedule) -> list[Trigger]:
    return list(_with_names(schedule.triggers.filter(deleted_at=None)))


def remove_shared(deployment: Deployment, row: Schedule | Calendar | Pool) -> None:
    """A schedule takes its triggers with it. A calendar or a pool that is in use is refused."""
    if user := first_user(row):
        raise InvalidInput(f"{row} is still used by {user}; change that first")
    if isinstance(row, Schedule):
        remove_triggers(deployment, dependent_triggers(row))
        deployment.note(row, "deleted", {"definition": row.definition})
        Schedule.objects.filter(pk=row.pk).update(name=None, source="")  # Deleted triggers still point at the row.
    else:
        deployment.note(
            row, "deleted", {"slots": row.slots} if isinstance(row, Pool) else {"definition": row.definition}
        )
        row.delete()


def first_user(row: Schedule | Calendar | Pool) -> object:
    """Something live that names this calendar or pool."""
    if isinstance(row, Pool):
        return Job.objects.live().filter(revision__in=revisions_naming(ReferenceKind.POOL, row.name)).first()
    if isinstance(row, Calendar):
        named = Schedule.objects.named().filter(has_key("calendars", row.name))
        return named.first() or triggers_using(row).first()
    return None


def _with_names(triggers: QuerySet[Trigger]) -> QuerySet[Trigger]:
    return triggers.select_related("job", "schedule")


def _cancel_unstarted(reason: str, now: int, job_ids: list[int], trigger_ids: set[int] | None) -> None:
    statement = "SELECT id, trigger_id FROM schedapp_run WHERE job_id IN ? AND finished_at IS NULL AND state = 'queued'"
    runs = sql.query(statement, job_ids)
    stop_runs([key for key, trigger_id in runs if trigger_ids is None or trigger_id in trigger_ids], reason, now)
