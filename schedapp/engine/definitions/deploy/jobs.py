"""Deploys jobs. Any change to a job's own definition makes a new revision."""

from dataclasses import dataclass
from typing import Any

from schedapp.engine.access import Role
from schedapp.engine.definitions.deploy.declared import DeclaredJob, plan_digest_of
from schedapp.engine.definitions.deploy.deployment import Deployment
from schedapp.engine.definitions.deploy.following import differ_in
from schedapp.engine.definitions.deploy.references import check_includes_kept, check_references, record_labels
from schedapp.engine.definitions.deploy.renames import check_undeclared, rename, retired_name
from schedapp.engine.definitions.deploy.source_location import SourceLocation
from schedapp.engine.definitions.deploy.teams import check_own_code, set_team, team_named
from schedapp.engine.execution.admission import admit_held_runs
from schedapp.engine.execution.propagate import propagate
from schedapp.engine.external.silence import stop_expecting
from schedapp.engine.scheduling.pause import lift_suspensions
from schedapp.models import Job, JobRevision, Reference
from schedapp.models.fields import to_micros
from schedapp.models.lookup import first_triggers, jobs_named
from schedapp.spec.external import is_external
from schedapp.spec.job import JobSpec
from schedapp.spec.preview.job_cautions import job_cautions
from schedapp.spec.problems import InvalidInput

_FIELDS = (
    "name",
    "former_names",
    "source",
    "revision",
    "team",
    "description",
    "labels",
    "external",
    "max_active_runs",
    "version",
    "deleted_at",
)


@dataclass(slots=True)
class DeployedJob:
    job: Job
    declared: DeclaredJob
    before: dict[str, Any] | None  # Unset if it is new, or was deleted.

    @property
    def previous_source(self) -> str:
        return str(self.before["source"]) if self.before else self.job.source

    @property
    def changes_parameters(self) -> bool:
        """Whether inputs that fitted the job may no longer do so."""
        if self.before is None or self.declared.spec.parameters is None:
            return False
        return differ_in(("inputs", "parameters"), self.before["definition"], self.declared.definition)


def deploy_jobs(deployment: Deployment, declared: list[DeclaredJob]) -> list[DeployedJob]:
    names = {entry.spec.name for entry in declared}
    old_names = {entry.spec.renamed_from for entry in declared if entry.spec.renamed_from}
    stored = {job.name: job for job in jobs_named(names | old_names)}
    deployed = []
    for entry in declared:
        job = _find(deployment, entry, stored, names) or Job(created_at=deployment.now, version=0)
        deployed.append(DeployedJob(job, entry, _state(job) if job.pk and not job.deleted_at else None))
    changed = [entry for entry in deployed if _change(deployment, entry)]
    _save(deployment, changed)
    if not deployment.partial:  # Editing a job in the pages does not bring its file back.
        owned = [entry.job for entry in deployed if entry.job.source == entry.declared.location.file.source]
        deployment.writes.call(lift_suspensions, owned, deployment.actor, deployment.now)
    deployment.writes.call(_admit_runs, [entry.job.pk for entry in changed if entry.before], to_micros(deployment.now))
    if moved := [e.job.pk for e in changed if e.before and is_external(e.before["definition"]) and not e.job.external]:
        deployment.writes.call(stop_expecting, moved, to_micros(deployment.now))
    return deployed


def _admit_runs(job_ids: list[int], now: int) -> None:
    """A job's `max_active_runs` may have risen."""
    propagate(admit_held_runs(job_ids, now), now)


def _find(deployment: Deployment, entry: DeclaredJob, stored: dict[str, Job], declared: set[str]) -> Job | None:
    """Return the stored job that this declares, by its name or its `renamed_from`."""
    job, former = stored.get(entry.spec.name), stored.get(entry.spec.renamed_from or "")
    if job and not job.deleted_at:
        return job
    if former and not former.deleted_at:
        check_undeclared(former.name, declared, entry.location)
        del stored[former.name]
    elif job is None or job.team_id == team_named(deployment, entry.spec, entry.location):
        return job
    else:  # Another team's deleted job gives up its name, and keeps its history.
        former = None
    if job:
        job.name = retired_name(job)
        deployment.writes.update([job], ["name"])
    return former


def _change(deployment: Deployment, entry: DeployedJob) -> bool:
    """Make the job object match its declaration, apart from its revision. Return whether there is anything to save."""
    job, spec, location = entry.job, entry.declared.spec, entry.declared.location
    if entry.before and job.name != spec.name:
        deployment.check_owner(job.name, job.source, location)
        deployment.gone_jobs.add(job.name)
        rename(job, spec.name, by_hand=deployment.partial)
    elif entry.before:
        if job.source == location.file.source and job.current.definition == entry.declared.definition:
            return False
        # Declaring another source's job just as it stands, as an export does, is no claim to it.
        if not deployment.may_move(job.source, location) and job.current.definition == spec.definition():
            return False
        deployment.check_owner(job.name, job.source, location)
    job.name, job.source, job.deleted_at = spec.name, location.file.source, None
    job.description, job.labels, job.max_active_runs = spec.description, spec.labels, spec.max_active_runs
    set_team(deployment, job, spec, location)
    job.external = bool(spec.external)
    job.version += 1
    return True


def _save(deployment: Deployment, changed: list[DeployedJob]) -> None:
    writes = deployment.writes
    stored = [entry.job for entry in changed if entry.job.pk]
    new = [entry.job for entry in changed if not entry.job.pk]
    writes.assign_ids(new)
    writes.insert(new)  # Without revisions: while any foreign key dangles, SQLite scans tables at each insert.
    restored = _restore_pinned(deployment, {job.name: job for job in new})
    for entry in changed:
        job, old = entry.job, entry.job.revision
        if old is None or old.definition != entry.declared.definition:
            _revise(deployment, job, old.number + 1 if old else 1, entry.declared.resolved, entry.declared.definition)
            job.current.commit = entry.declared.location.file.commit
            if old and deployment.partial:
                check_includes_kept(old, job.current, entry.declared.location)
            old_steps = old.steps if old and entry.before else []
            triggers = entry.declared.spec.triggers
            if deployment.only_triggers is not None:
                triggers = [trigger.spec() for trigger in first_triggers(job) if trigger.is_readable()]
            cautions = job_cautions(job.current.steps, triggers, old_steps)
            deployment.result.notices += [f"{job.name}: {caution}" for caution in cautions]
            if old_steps:
                gone = {step["name"] for step in old_steps} - {step["name"] for step in job.current.steps}
                deployment.gone_steps.update((job.name, step) for step in gone)
    revisions = list(deployment.new_revisions.values())
    writes.assign_ids(revisions)
    for entry in changed:
        entry.job.revision = entry.job.current  # Now that it has an id.
        deployment.record(entry.job, entry.before, _state(entry.job))
    writes.insert(revisions)
    named = dict.fromkeys((each.pk, kind, name) for each in revisions for kind, name in each.referred_names())
    writes.insert([Reference(revision_id=key, kind=kind, name=name) for key, kind, name in named])
    record_labels(deployment, [(revision.job_id, revision.definition.get("labels", {})) for revision in revisions])
    writes.update(stored, _FIELDS)
    writes.update(new, ["revision"])
    located = restored + [(entry.job.current, entry.declared.location) for entry in changed]
    check_own_code(deployment, located)
    writes.call(check_references, located)


def _state(job: Job) -> dict[str, Any]:
    revision = job.current
    return {"name": job.name, "source": job.source, "revision": revision.number, "definition": revision.definition}


def _revise(deployment: Deployment, job: Job, number: int, spec: JobSpec, definition: dict[str, Any]) -> None:
    steps, rules = spec.resolved_steps(), definition.get("alerts", ())
    job.revision = deployment.new_revisions[job.pk, number] = JobRevision(
        job=job,
        number=number,
        definition=definition,
        steps=steps,
        team_id=job.team_id,
        plan_digest=plan_digest_of(steps, spec.run_timeout, job.team_id),
        run_timeout=spec.run_timeout,
        has_alert_limits=any("late_after" in rule or "long_after" in rule for rule in rules),
        alerts_on_output=any("output" in rule.get("on", ()) for rule in rules),
        alerts_on_success=any("succeeded" in rule.get("on", ()) for rule in rules),
        created_at=deployment.now,
        created_by=deployment.actor.name,
    )


def _restore_pinned(deployment: Deployment, new: dict[str, Job]) -> list[tuple[JobRevision, SourceLocation]]:
    """Give a new job the revisions that an export's triggers are pinned to, under their numbers."""
    restored = []
    for file in deployment.files:
        revisions = enumerate(file.definitions.exported.revisions if file.definitions.exported else ())
        for index, pinned in sorted(revisions, key=lambda pair: pair[1].number):
            job, location = new.get(pinned.job), SourceLocation(file, ("exported", "revisions", index))
            if job and (job.pk, pinned.number) not in deployment.new_revisions:
                try:
                    spec = JobSpec.parse(pinned.definition | {"name": job.name})
                except InvalidInput as error:
                    raise location.error(error, "definition") from None
                _revise(deployment, job, pinned.number, spec, spec.definition())
                restored.append((job.current, location.at("definition")))
            elif not job and (stored := Job.objects.filter(name=pinned.job).first()):
                deployment.actor.require_over(Role.EDITOR, stored)
                same = stored.revisions.filter(number=pinned.number).first()
                if same is None or same.definition != pinned.definition:
                    problem = f"revision {pinned.number} of {stored} is not the same here"
                    raise location.error(f"{problem}; pin another revision, and remove this", "number")
    return restored
