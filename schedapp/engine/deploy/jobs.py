"""Deploys jobs. Any change to a job's own definition makes a new revision."""

from dataclasses import dataclass
from typing import Any

from schedapp.engine.deploy.changes import Deployment, Place
from schedapp.engine.deploy.declared import Content, DeclaredJob
from schedapp.engine.deploy.references import check_references
from schedapp.engine.pause import lift_suspensions
from schedapp.engine.settle import settle
from schedapp.engine.turns import take_turns
from schedapp.models import Job, JobRevision, sql
from schedapp.models.bulk import create_all
from schedapp.models.fields import to_micros
from schedapp.spec.exported import PinnedRevision
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput

_FIELDS = ("name", "source", "revision", "description", "labels", "max_active_runs", "version", "deleted_at")


@dataclass(slots=True)
class DeployedJob:
    job: Job
    declared: DeclaredJob
    previous_source: str


def deploy_jobs(deployment: Deployment, declared: list[DeclaredJob]) -> list[DeployedJob]:
    names = {entry.spec.name for entry in declared}
    former_names = {entry.spec.renamed_from for entry in declared if entry.spec.renamed_from}
    keys = sql.query("SELECT id FROM schedapp_job WHERE name IN ?", list(names | former_names))
    existing = {job.name: job for job in Job.objects.select_related("revision").in_bulk([k for (k,) in keys]).values()}
    jobs = [_find(entry, existing, names) or Job(created_at=deployment.now, version=0) for entry in declared]

    deployed, changed = [], []
    for job, entry in zip(jobs, declared, strict=True):
        spec, source = entry.spec, entry.place.file.source
        before = _state(job) if job.pk and not job.deleted_at else None
        deployed.append(DeployedJob(job, entry, job.source if before else source))
        if before:
            is_same_name = job.name == spec.name
            if is_same_name and (job.source, job.current.definition) == (source, entry.content.definition):
                continue
            # Declared just as it stands, as in an export: that is no claim to it.
            is_foreign = not deployment.may_move(job.source, entry.place)
            if is_foreign and is_same_name and job.current.definition == spec.definition():
                continue
            deployment.check_owner(job.name, job.source, entry.place)
            gone = {step["name"] for step in job.current.steps} - {step["name"] for step in entry.content.steps}
            deployment.vacated.update((job.name, step) for step in (gone if is_same_name else [None]))
        job.name, job.source, job.deleted_at, job.version = spec.name, source, None, job.version + 1
        job.description, job.labels, job.max_active_runs = spec.description, spec.labels, spec.max_active_runs
        changed.append((job, entry, before))

    create_all([job for job, _, _ in changed if not job.pk])
    restored = _restore_pinned(deployment, {job.name: job for job in jobs})
    revised = [
        (job, _revision(deployment, job, _number(job) + 1, entry.content))
        for job, entry, _ in changed
        if job.revision is None or job.revision.definition != entry.content.definition
    ]
    create_all([revision for _, revision in revised])
    for job, revision in revised:
        job.revision = revision
    sql.save_fields([job for job, _, _ in changed if job.version > 1], _FIELDS)
    sql.update(
        "schedapp_job", ["revision_id"], [(job.revision_id, job.pk) for job, _, _ in changed if job.version == 1]
    )

    check_references(restored + [(job.current, entry.place) for job, entry, _ in changed])
    for job, _, before in changed:
        deployment.note(job, "updated" if before else "created", before, _state(job))
    if not deployment.partial:  # Editing a job in the pages does not bring its file back.
        owned = [entry.job for entry in deployed if entry.job.source == entry.declared.place.file.source]
        lift_suspensions(owned, deployment.actor, deployment.now)
    now = to_micros(deployment.now)
    settle(take_turns([job.pk for job, _, before in changed if before], now), now)  # A limit may have risen.
    return deployed


def _find(entry: DeclaredJob, existing: dict[str, Job], declared: set[str]) -> Job | None:
    spec = entry.spec
    job, former = existing.get(spec.name), existing.get(spec.renamed_from or "")
    if former is None or former.deleted_at or former is job or (job and not job.deleted_at):
        return job
    if former.name in declared:
        raise entry.place.refuse(f"{spec.renamed_from!r} is still declared; remove it, or this key", "renamed_from")
    del existing[former.name]
    if job:  # A deleted job gives up its name, and keeps its history.
        Job.objects.filter(pk=job.pk).update(name=f"{job.name[:170]} deleted {job.pk}")
    return former


def _number(job: Job) -> int:
    return job.revision.number if job.revision else 0


def _state(job: Job) -> dict[str, Any]:
    return {"name": job.name, "source": job.source, "revision": _number(job), "definition": job.current.definition}


def _revision(deployment: Deployment, job: Job, number: int, content: Content) -> JobRevision:
    return JobRevision(
        job=job,
        number=number,
        definition=content.definition,
        steps=content.steps,
        plan_digest=content.plan_digest,
        created_at=deployment.now,
        created_by=deployment.actor.name,
    )


def _restore_pinned(deployment: Deployment, jobs: dict[str, Job]) -> list[tuple[JobRevision, Place]]:
    """Give a new job the revisions that an export's triggers are pinned to, under their numbers."""
    restored = []
    for file in deployment.files:
        pinned = enumerate(file.definitions.exported.revisions if file.definitions.exported else ())
        for index, revision in sorted(pinned, key=lambda pair: pair[1].number):
            job, place = jobs.get(revision.job), Place(file, ("exported", "revisions", index))
            if job and _restore(deployment, job, revision, place):
                restored.append((job.current, place.at("definition")))
    return restored


def _restore(deployment: Deployment, job: Job, pinned: PinnedRevision, place: Place) -> bool:
    stored = job.revisions.filter(number=pinned.number).first()
    is_stored = Job.objects.filter(pk=job.pk, revision__isnull=False).exists()
    if stored is None and not is_stored:
        try:
            content = Content.of(JobSpec.parse(pinned.definition | {"name": job.name}))
        except InvalidInput as error:
            raise place.refuse(error, "definition") from None
        revision = _revision(deployment, job, pinned.number, content)
        revision.save()
        job.revision = revision
        return True
    if stored is None or stored.definition != pinned.definition:
        advice = "pin another revision, and remove this"
        raise place.refuse(f"revision {pinned.number} of {job} is not the same here; {advice}", "number")
    return False
