"""Deploys jobs. Any change to a job's own definition makes a new revision."""

import hashlib
from dataclasses import dataclass
from typing import Any

from schedapp.engine.deploy.changes import Deployment, Place
from schedapp.engine.pause import lift_suspensions
from schedapp.engine.settle import settle
from schedapp.engine.turns import take_turns
from schedapp.models import Bundle, Job, JobRevision, Pool, sql
from schedapp.models.fields import to_json, to_micros
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import did_you_mean

_FIELDS = ("name", "source", "revision", "description", "labels", "max_active_runs", "version", "deleted_at")


@dataclass
class DeployedJob:
    job: Job
    spec: JobSpec
    place: Place
    previous_source: str


def deploy_jobs(deployment: Deployment) -> list[DeployedJob]:
    declared: list[tuple[JobSpec, Place]] = list(deployment.declared("jobs"))
    names = {spec.name for spec, _ in declared}
    former_names = {spec.renamed_from for spec, _ in declared if spec.renamed_from}
    existing = Job.objects.select_related("revision").in_bulk(list(names | former_names), field_name="name")
    deployed, revisions, changed = [], [], []
    for spec, place in declared:
        job = _find(spec, place, existing, names) or Job(name=spec.name, created_at=deployment.now, version=0)
        is_new = job.pk is None or job.deleted_at is not None
        source = place.file.source
        before = None if is_new else _state(job)
        # A job declared just as it stands, as in an export, is left with its source.
        is_same = before is not None and job.name == spec.name and job.current.definition == spec.definition()
        if not (is_same and job.source != source and not deployment.take_over):
            if place.file.folder and not spec.folder and not spec.wait_for:
                spec = spec.model_copy(update={"folder": place.file.folder})
            if not is_new:
                deployment.check_owner(job.name, job.source, place)
        else:
            source = job.source
        deployed.append(DeployedJob(job, spec, place, source if is_new else job.source))
        definition = spec.definition()
        if job.revision is None or job.revision.definition != definition:
            revisions.append(_revise(deployment, job, spec, definition))
        elif before and (job.name, job.source) == (spec.name, source):
            continue
        job.name, job.source, job.deleted_at, job.version = spec.name, source, None, job.version + 1
        job.description, job.labels, job.max_active_runs = spec.description, spec.labels, spec.max_active_runs
        changed.append((deployed[-1], before))

    Job.objects.bulk_create(entry.job for entry, _ in changed if entry.job.pk is None)
    for revision in JobRevision.objects.bulk_create(revisions):
        revision.job.revision = revision
    sql.save_fields([entry.job for entry, _ in changed], _FIELDS)
    _check_references([entry for entry, _ in changed])
    for entry, before in changed:
        deployment.note(entry.job, "updated" if before else "created", before, _state(entry.job))
    lift_suspensions([entry.job for entry in deployed], deployment.actor, deployment.now)
    now = to_micros(deployment.now)
    settle(take_turns([entry.job.pk for entry, before in changed if before], now), now)  # A limit may have risen.
    return deployed


def _find(spec: JobSpec, place: Place, existing: dict[str, Job], declared: set[str]) -> Job | None:
    job, former = existing.get(spec.name), existing.get(spec.renamed_from or "")
    if former is None or former.deleted_at or former is job or (job and not job.deleted_at):
        return job
    if former.name in declared or former.name != spec.renamed_from:
        raise place.refuse(f"{spec.renamed_from!r} is still declared; remove it, or this key", "renamed_from")
    del existing[former.name]
    if job:  # A deleted job gives up its name, and keeps its history.
        Job.objects.filter(pk=job.pk).update(name=f"{job.name[:170]} deleted {job.pk}")
    return former


def _state(job: Job) -> dict[str, Any]:
    return {
        "name": job.name,
        "source": job.source,
        "revision": job.current.number,
        "definition": job.current.definition,
    }


def _revise(deployment: Deployment, job: Job, spec: JobSpec, definition: dict[str, Any]) -> JobRevision:
    steps = spec.resolved_steps()
    return JobRevision(
        job=job,
        number=job.revision.number + 1 if job.revision else 1,
        definition=definition,
        steps=steps,
        plan_digest=hashlib.sha256(to_json(steps).encode()).hexdigest()[:32],
        created_at=deployment.now,
        created_by=deployment.actor.name,
    )


def _check_references(entries: list[DeployedJob]) -> None:
    pools, bundles = list(Pool.objects.values_list("name", flat=True)), set[str]()
    for entry in entries:
        for index, step in enumerate(entry.job.current.steps):
            place = entry.place.at("steps", index) if entry.spec.steps else entry.place
            if (pool := step.get("pool")) and pool not in pools:
                advice = did_you_mean(pool, pools) or "; declare it under pools"
                raise place.refuse(f"there is no pool {pool!r}{advice}", "pool")
            if (code := step.get("code")) and code not in bundles:
                if not Bundle.objects.filter(pk=code).exists():
                    raise place.refuse("this server does not hold that code; deploy the job from its own file", "code")
                bundles.add(code)
            if wait_for := step.get("wait_for"):
                _check_awaited(entry.job, wait_for, place.at("wait_for"))


def _check_awaited(job: Job, wait_for: dict[str, Any], place: Place) -> None:
    name, step = wait_for["job"], wait_for.get("step")
    other = Job.objects.live().filter(name=name).first()
    if other is None:
        known = list(Job.objects.live().values_list("name", flat=True)[:2000])
        raise place.refuse(f"there is no job {name!r}{did_you_mean(name, known)}", "job")
    steps = [written["name"] for written in other.current.steps]
    if step is not None and step not in steps:
        raise place.refuse(f"{name} has no step {step!r}{did_you_mean(step, steps)}", "step")
    if other.pk == job.pk and wait_for.get("offset", "0s") == "0s":
        raise place.refuse("a job cannot wait for its own run; give an offset, or use needs", "job")
