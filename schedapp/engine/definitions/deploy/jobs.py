"""Deploys jobs. Any change to a job's own definition makes a new revision."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from schedapp.engine.definitions.deploy.changes import Deployment, SourceLocation
from schedapp.engine.definitions.deploy.declared import Content, DeclaredJob
from schedapp.engine.definitions.deploy.former_names import note_rename
from schedapp.engine.definitions.deploy.references import check_references, record_labels, references_of
from schedapp.engine.execution.admission import admit_held_runs
from schedapp.engine.execution.propagate import propagate
from schedapp.engine.scheduling.pause import lift_suspensions
from schedapp.models import Job, JobRevision, sql
from schedapp.models.fields import to_micros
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
    jobs = [
        _find(deployment, entry, existing, names) or Job(created_at=deployment.now, version=0) for entry in declared
    ]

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
            if deployment.partial and not is_same_name:
                deployment.writes.add(partial(note_rename, job, job.name, by_hand=True))
        job.name, job.source, job.deleted_at, job.version = spec.name, source, None, job.version + 1
        job.description, job.labels, job.max_active_runs = spec.description, spec.labels, spec.max_active_runs
        changed.append((job, entry, before))

    _save(deployment, changed)
    owned = [entry.job for entry in deployed if entry.job.source == entry.declared.place.file.source]
    if not deployment.partial:  # Editing a job in the pages does not bring its file back.
        deployment.writes.add(lambda: lift_suspensions(owned, deployment.actor, deployment.now))
    now, updated = to_micros(deployment.now), [job.pk for job, _, before in changed if before]
    deployment.writes.add(lambda: propagate(admit_held_runs(updated, now), now))  # A limit may have risen.
    return deployed


def _save(deployment: Deployment, changed: list[tuple[Job, DeclaredJob, dict[str, Any] | None]]) -> None:
    writes = deployment.writes
    new, stored = [job for job, _, _ in changed if not job.pk], [job for job, _, _ in changed if job.pk]
    writes.number(new)
    writes.insert(new)  # Without revisions: while any foreign key dangles, SQLite scans tables at each insert.
    restored = _restore_pinned(deployment, {job.name: job for job in new})
    for job, entry, _ in changed:
        if job.revision is None or job.revision.definition != entry.content.definition:
            _revise(deployment, job, job.revision.number + 1 if job.revision else 1, entry.content)
    revisions = list(deployment.revisions.values())
    writes.number(revisions)
    for job, _, before in changed:
        job.revision = job.current  # Now with its id.
        deployment.note(job, "updated" if before else "created", before, _state(job))
    writes.insert(revisions)
    writes.insert([reference for revision in revisions for reference in references_of(revision)])
    record_labels(deployment, [(revision.job_id, revision.definition.get("labels", {})) for revision in revisions])
    writes.update(stored, _FIELDS)
    writes.update(new, ["revision"])
    writes.add(lambda: check_references(restored + [(job.current, entry.place) for job, entry, _ in changed]))


def _find(deployment: Deployment, entry: DeclaredJob, existing: dict[str, Job], declared: set[str]) -> Job | None:
    spec = entry.spec
    job, former = existing.get(spec.name), existing.get(spec.renamed_from or "")
    if former is None or former.deleted_at or former is job or (job and not job.deleted_at):
        return job
    if former.name in declared:
        raise entry.place.refuse(f"{spec.renamed_from!r} is still declared; remove it, or this key", "renamed_from")
    del existing[former.name]
    if job:  # A deleted job gives up its name, and keeps its history.
        job.name = f"{job.name[:170]} deleted {job.pk}"
        deployment.writes.update([job], ["name"])
    return former


def _state(job: Job) -> dict[str, Any]:
    return {
        "name": job.name,
        "source": job.source,
        "revision": job.current.number,
        "definition": job.current.definition,
    }


def _revise(deployment: Deployment, job: Job, number: int, content: Content) -> None:
    rules = content.definition.get("alerts", ())
    job.revision = deployment.revisions[job.pk, number] = JobRevision(
        job=job,
        number=number,
        definition=content.definition,
        steps=content.steps,
        plan_digest=content.plan_digest,
        has_alert_limits=any("late_after" in rule or "long_after" in rule for rule in rules),
        alerts_on_output=any("output" in rule.get("on", ()) for rule in rules),
        created_at=deployment.now,
        created_by=deployment.actor.name,
    )


def _restore_pinned(deployment: Deployment, new: dict[str, Job]) -> list[tuple[JobRevision, SourceLocation]]:
    """Give a new job the revisions that an export's triggers are pinned to, under their numbers."""
    restored = []
    for file in deployment.files:
        revisions = enumerate(file.definitions.exported.revisions if file.definitions.exported else ())
        for index, pinned in sorted(revisions, key=lambda pair: pair[1].number):
            job, place = new.get(pinned.job), SourceLocation(file, ("exported", "revisions", index))
            if job and (job.pk, pinned.number) not in deployment.revisions:
                try:
                    content = Content.of(JobSpec.parse(pinned.definition | {"name": job.name}))
                except InvalidInput as error:
                    raise place.refuse(error, "definition") from None
                _revise(deployment, job, pinned.number, content)
                restored.append((job.current, place.at("definition")))
            elif not job and (stored := Job.objects.filter(name=pinned.job).first()):
                same = stored.revisions.filter(number=pinned.number).first()
                if same is None or same.definition != pinned.definition:
                    advice = "pin another revision, and remove this"
                    raise place.refuse(f"revision {pinned.number} of {stored} is not the same here; {advice}", "number")
    return restored
