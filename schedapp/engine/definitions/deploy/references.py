"""Records and checks what jobs refer to: it must exist, and a job or a step that another waits for must stay."""

from typing import Any

from django.db.models import QuerySet

from schedapp.conf import app_options
from schedapp.engine.definitions.deploy.chains import check_still_followed
from schedapp.engine.definitions.deploy.code_in_place import CodeCheck
from schedapp.engine.definitions.deploy.deployment import Deployment
from schedapp.engine.definitions.deploy.source_location import SourceLocation
from schedapp.engine.definitions.deploy.teams import CODE_NOT_HELD, check_own_resources
from schedapp.models import Bundle, Job, JobLabel, JobRevision, Pool
from schedapp.models.job import ReferenceKind
from schedapp.models.lookup import find_named
from schedapp.spec.actions import ConnectorSpec
from schedapp.spec.problems import InvalidInput, NotFound, did_you_mean
from schedapp.spec.step import BUNDLE_KEYS

_INCLUDE_NEEDS_A_FILE = "only a deploy can store files; set this in the job's file, or on its TaskEnvironment"


def record_labels(deployment: Deployment, labelled: list[tuple[int, dict[str, str]]]) -> None:
    """Add to each job's `JobLabel` rows, given pairs of its id and some labels."""
    new = {(job_id, key, value) for job_id, labels in labelled for key, value in labels.items()}
    if not new:
        return
    job_ids, _, values = map(set, zip(*new, strict=True))
    stored = JobLabel.objects.filter(job__id__any=job_ids)
    if len(job_ids) == 1:  # Each of a job's many triggers may have a label of its own.
        stored = stored.filter(value__any=values)
    new -= set(stored.values_list("job", "key", "value"))
    deployment.writes.insert([JobLabel(job_id=job_id, key=key, value=value) for job_id, key, value in sorted(new)])


def check_references(revisions: list[tuple[JobRevision, SourceLocation]]) -> None:
    if not revisions:
        return
    check_own_resources(revisions)
    pools = list(Pool.objects.values_list("name", flat=True))
    bundles = set(Bundle.objects.values_list("pk", flat=True))
    known = {revision.job.name: revision.job for revision, _ in revisions}
    code_check = CodeCheck()
    for revision, job_location in revisions:
        for index, step in enumerate(revision.steps):
            location = job_location.at("steps", index) if revision.definition.get("steps") else job_location
            if pool := step.get("pool"):
                location.require("pool", pool, pools)
            for key in BUNDLE_KEYS:
                if step.get(key) and step[key] not in bundles:
                    raise location.error(CODE_NOT_HELD, key)
            if step.get("include") and not step.get("stored_files"):
                raise location.error(_INCLUDE_NEEDS_A_FILE, "include")
            code_check.check(step, location)
            needs_broker = "connector" in step and app_options().standalone and "django_settings" not in step
            if needs_broker and ConnectorSpec.parse(step["connector"]).uses_project_app:
                advice = "give the broker's address here or under secrets, or give the step django_settings"
                raise location.error(advice, "connector", "config", "broker")
            if wait_for := step.get("wait_for"):
                _check_awaited(revision.job, wait_for, known, location.at("wait_for"))


def check_includes_kept(old: JobRevision, edited: JobRevision, location: SourceLocation) -> None:
    """An edit by hand reads no file, so a new pattern would have no effect."""
    before, after = ({each for step in side.steps for each in step.get("include", ())} for side in (old, edited))
    if after - before and edited.definition.get("stored_files") == old.definition.get("stored_files"):
        raise location.error(_INCLUDE_NEEDS_A_FILE, "include")


def _check_awaited(job: Job, wait_for: dict[str, Any], known: dict[str, Job], location: SourceLocation) -> None:
    name, step = wait_for["job"], wait_for.get("step")
    try:
        other = known[name] = known.get(name) or find_named(Job.objects.live(), name)
    except NotFound as error:
        raise location.error(str(error), "job") from None
    steps = [written["name"] for written in other.current.steps]
    if step is not None and step not in steps:
        raise location.error(f"{name} has no step {step!r}{did_you_mean(step, steps)}", "step")
    if other.pk == job.pk and wait_for.get("offset", "0s") == "0s":
        raise location.error("a job cannot wait for its own run; give an offset, or use needs", "job")


def jobs_that_wait() -> QuerySet[Job]:
    """Return the jobs that have a `wait_for`."""
    return Job.objects.live().filter(revision__references__kind=ReferenceKind.JOB).distinct().select_related("revision")


def check_still_awaited(deployment: Deployment) -> None:
    """A step or a trigger that waits for a job or a step that has gone would wait for ever."""
    if not (deployment.gone_jobs or deployment.gone_steps):
        return
    check_still_followed(deployment)
    for job in jobs_that_wait():
        for wait_for in filter(None, (step.get("wait_for") for step in job.current.steps)):
            name, step = wait_for["job"], wait_for.get("step")
            if name in deployment.gone_jobs or (name, step) in deployment.gone_steps:
                awaited = name if name in deployment.gone_jobs else f"step {step} of {name}"
                raise InvalidInput(f"{job} waits for {awaited}, which would be gone; change its wait_for too")
