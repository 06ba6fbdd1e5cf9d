"""Finds things by what users call them. Each raises `Http404` with a message that helps."""

from contextlib import suppress
from uuid import UUID

from django.http import Http404

from schedapp.models import Attempt, Backfill, Job, JobRevision, Run, Trigger
from schedapp.spec.problems import did_you_mean

_MOST_COMPARED = 2000


def find_job(reference: str, *, deleted_too: bool = False) -> Job:
    """By name or id."""
    jobs = (Job.objects.all() if deleted_too else Job.objects.live()).select_related("revision")
    job = jobs.filter(name=reference).first() if reference.isprintable() else None
    with suppress(ValueError):
        job = job or jobs.filter(uuid=UUID(reference)).first()
    if job is None:
        known = list(Job.objects.live().values_list("name", flat=True)[:_MOST_COMPARED])
        raise Http404(f"there is no job {reference!r}{did_you_mean(reference, known)}")
    return job


def find_trigger(reference: str) -> Trigger:
    """By `JOB/NAME`, or by the job alone if it has just one."""
    job_reference, _, name = reference.partition("/")
    job = find_job(job_reference)
    triggers = {trigger.name: trigger for trigger in job.triggers.filter(deleted_at=None).select_related("schedule")}
    if not name and len(triggers) == 1:
        return next(iter(triggers.values()))
    if name not in triggers:
        choices = ", ".join(f"{job}/{known}" for known in list(triggers)[:10])
        raise Http404(f"there is no trigger {reference!r}; {f'use one of {choices}' if choices else f'{job} has none'}")
    return triggers[name]


def find_run(run_id: int) -> Run:
    run = Run.objects.select_related("job", "trigger", "revision").filter(pk=run_id).first()
    if run is None:
        raise Http404(f"there is no run {run_id}")
    return run


def find_attempt(attempt_id: int) -> Attempt:
    attempt = Attempt.objects.defer("output").filter(pk=attempt_id).first()
    if attempt is None:
        raise Http404(f"there is no attempt {attempt_id}")
    return attempt


def find_backfill(backfill_id: int) -> Backfill:
    backfill = Backfill.objects.select_related("trigger__job").filter(pk=backfill_id).first()
    if backfill is None:
        raise Http404(f"there is no backfill {backfill_id}")
    return backfill


def find_revision(job: Job, number: int) -> JobRevision:
    revision = job.revisions.filter(number=number).first()
    if revision is None:
        raise Http404(f"{job} has no revision {number}; its latest is {job.current.number}")
    return revision
