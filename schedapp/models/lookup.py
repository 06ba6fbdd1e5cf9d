"""Finds things by what users call them. Each raises `NotFound` with a message that helps."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar
from uuid import UUID

from django.db.models import Model, QuerySet

from schedapp.models import Attempt, Backfill, Job, JobRevision, Run, Schedule, Team, Trigger
from schedapp.models.bulk import load
from schedapp.spec.files.loc import SOURCE_PREFIX
from schedapp.spec.names import composed, stored_name
from schedapp.spec.problems import NotFound, did_you_mean

_MOST_COMPARED = 2000
_Row = TypeVar("_Row", bound=Model)


def find_job(reference: str, *, deleted_too: bool = False) -> Job:
    """Find a job by its name or id."""
    for job in jobs_named([stored_name(reference)]):
        if deleted_too or not job.deleted_at:
            return job
    jobs = Job.objects.all() if deleted_too else Job.objects.live()
    with suppress(ValueError, Job.DoesNotExist):
        return jobs.select_related("revision").get(uuid=UUID(reference))
    return find_named(Job.objects.live(), reference)


def jobs_named(names: Iterable[str]) -> list[Job]:
    """Return them with their revisions, whether or not they are deleted."""
    return with_revisions(load(Job, "name IN ?", list(names)))


def with_revisions(jobs: list[Job]) -> list[Job]:
    by_id = {job.revision_id: job for job in jobs if job.revision_id}
    for revision in load(JobRevision, "id IN ?", list(by_id)) if by_id else ():
        by_id[revision.pk].revision = revision
    return jobs


def find_trigger(reference: str) -> Trigger:
    """Find a trigger by `JOB/NAME`, or by its job alone if it has just one."""
    job_reference, _, name = composed(reference).partition("/")
    job = find_job(job_reference)
    if trigger := trigger_named(job, name):
        return trigger
    some = first_triggers(job, 10)
    if not name and len(some) == 1:
        return some[0]
    choices = ", ".join(map(str, some))
    advice = f"use one of {choices}" if choices else f"{job} has none"
    raise NotFound(f"there is no trigger {reference!r}; {advice}")


def trigger_named(job: Job, name: str) -> Trigger | None:
    found = triggers_named(job, [stored_name(name)])
    return found[0] if found and not found[0].deleted_at else None


def triggers_named(job: Job, names: list[str]) -> list[Trigger]:
    """Return a few of the job's triggers with their schedules, whether or not they are deleted."""
    triggers = []
    for name in dict.fromkeys(filter(None, names)):
        for trigger in load(Trigger, "job_id = ? AND name = ?", job.pk, name):
            trigger.job, [trigger.schedule] = job, load(Schedule, "id = ?", trigger.schedule_id)
            triggers.append(trigger)
    return triggers


def first_triggers(job: Job, count: int = 200) -> list[Trigger]:
    """Return the first by name. A job with more has them from code, and they are much alike."""
    return list(job.triggers.filter(deleted_at=None).select_related("schedule").order_by("name")[:count])


def find_run(run_id: int) -> Run:
    return _find_by_id(Run.objects.select_related("job", "trigger", "revision"), run_id)


def bare_run(run_id: int) -> Run:
    """Return a run that is known to exist, without its job, trigger and revision."""
    return load(Run, "id = ?", run_id)[0]


def run_with_key(job_id: int, key: str | None) -> Run | None:
    return None if key is None else next(iter(load(Run, "job_id = ? AND key = ?", job_id, key)), None)


def find_attempt(attempt_id: int) -> Attempt:
    return _find_by_id(Attempt.objects.defer("output"), attempt_id)


def find_backfill(backfill_id: int) -> Backfill:
    return _find_by_id(Backfill.objects.select_related("trigger__job"), backfill_id)


def _find_by_id(rows: QuerySet[_Row], key: int) -> _Row:
    if (row := rows.filter(pk=key).first()) is None:
        raise NotFound(f"there is no {rows.model.__name__.lower()} {key}")
    return row


def find_revision(job: Job, number: int) -> JobRevision:
    revision = job.revisions.filter(number=number).first()
    if revision is None:
        raise NotFound(f"the job {job} has no revision {number}; its latest is {job.current.number}")
    return revision


def find_named(rows: QuerySet[_Row], name: str) -> _Row:
    row = rows.filter(name=stored_name(name)).first()
    if row is None:
        known = [str(name) for name in rows.values_list("name", flat=True)[:_MOST_COMPARED]]
        raise NotFound(f"there is no {rows.model.__name__.lower()} {name!r}{did_you_mean(name, known)}")
    return row


def find_team(name: str) -> Team:
    return find_named(Team.objects.live(), name)


def find_schedule(reference: str) -> Schedule:
    """Find a named schedule by its id or name."""
    with suppress(ValueError, Schedule.DoesNotExist):
        return Schedule.objects.named().get(uuid=UUID(reference))
    return find_named(Schedule.objects.named(), reference)


def scheduled_jobs() -> dict[str, list[Trigger]]:
    """Return LOC's scheduled jobs by name, each as its triggers."""
    found: dict[str, list[Trigger]] = {}
    triggers = Trigger.objects.live().filter(source__startswith=SOURCE_PREFIX).select_related("job", "schedule")
    for trigger in triggers.order_by("id"):
        found.setdefault(trigger.source.removeprefix(SOURCE_PREFIX), []).append(trigger)
    return dict(sorted(found.items()))


def find_scheduled_job(name: str) -> list[Trigger]:
    known, name = scheduled_jobs(), composed(name)
    if name not in known:
        raise NotFound(f"there is no scheduled job {name!r}{did_you_mean(name, list(known))}")
    return known[name]
