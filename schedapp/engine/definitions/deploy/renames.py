"""Renames things in place, with every stored mention of them, so that history and pauses stay and no fire moves.

Something from a file that is renamed by hand remembers its `former_names`, and the file's next deploy gives its name
back. To create it anew would resume what was paused, run a job under both names, or make two pools of one.
"""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

from django.db.models import F, QuerySet

from schedapp.engine.definitions.deploy.declared import plan_digest_of
from schedapp.engine.definitions.deploy.deployment import Deployment, declared_names
from schedapp.engine.definitions.deploy.source_location import SourceLocation
from schedapp.engine.definitions.deploy.suspensions import follow_renamed_schedule
from schedapp.models import Attempt, Calendar, Job, JobRevision, Pool, Reference, Schedule, Trigger
from schedapp.models.attempt import UNFINISHED, lane, split_lane
from schedapp.models.bulk import save_fields
from schedapp.models.fields import has_key
from schedapp.models.job import WITHOUT_FILE, ReferenceKind
from schedapp.models.references import RESOURCE_MODELS, revisions_naming
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.files.loc import ScheduledJob
from schedapp.spec.job import JobSpec

Rename = Callable[[], None]


def rename(row: Job | Trigger | Schedule | Calendar | Pool, name: str, *, by_hand: bool) -> None:
    """Rename the object without saving it."""
    row.former_names = [*row.former_names, row.name] if by_hand and row.source not in WITHOUT_FILE else []
    row.name = name


def retired_name(deleted: Job | Trigger) -> str:
    """Return the name under which a deleted job or trigger keeps its history, once another has taken its own."""
    return f"{deleted.name[:170]} deleted {deleted.pk}"


def check_undeclared(old: str, declared: Collection[str], location: SourceLocation) -> None:
    if old in declared:
        raise location.error(f"{old!r} is still declared; remove it, or this key", "renamed_from")


def undoing_hand_renames(files: list[DefinitionFile]) -> list[DefinitionFile]:
    """Return the files with a `renamed_from` on each job or resource that they know only by a former name."""
    files = list(files)
    for key, rows in _renamed_by_hand():
        declared = declared_names(files, key)
        for index, file in enumerate(files):
            own = [row for row in rows if row.source == file.source and row.name not in declared]
            if now_called := {old: row.name for row in own for old in row.former_names}:
                specs = [_with_renamed_from(spec, now_called) for spec in getattr(file.definitions, key)]
                files[index] = file.model_copy(update={"definitions": file.definitions.model_copy(update={key: specs})})
    return files


def forget_former_names(files: list[DefinitionFile]) -> None:
    """Clear the former names of whatever these files, which have just been deployed, call by its present name."""
    for key, rows in _renamed_by_hand():
        own = rows.filter(name__any=declared_names(files, key), source__any=[file.source for file in files])
        own.update(former_names=[])


def _renamed_by_hand() -> Iterator[tuple[str, QuerySet[Any]]]:
    resources = {key: model.objects.exclude(name=None) for key, model in RESOURCE_MODELS.items()}
    for key, table in {"jobs": Job.objects.live(), **resources}.items():
        if rows := table.exclude(former_names=[]):
            yield key, rows


def _with_renamed_from(spec: Any, now_called: dict[str, str]) -> Any:
    name = now_called.get(spec.name) or now_called.get(spec.renamed_from)
    return spec.model_copy(update={"renamed_from": name}) if name else spec


def pending_renames(deployment: Deployment) -> Iterator[Rename]:
    """Yield a function for each rename of a resource or a trigger. Call each before asking for the next.

    `renamed_from` can stay in a file: it does nothing once the new name exists, or if the old one does not.
    """
    for key, model in reversed(RESOURCE_MODELS.items()):
        for spec, location in deployment.declared(key):
            row = spec.renamed_from and model.objects.filter(name=spec.renamed_from).first()
            if row and not model.objects.filter(name=spec.name).exists():
                check_undeclared(row.name, declared_names(deployment.files, key), location)
                deployment.check_owner(row.name, row.source, location)
                yield partial(_rename_resource, deployment, row, spec.name)
    their_jobs = set() if deployment.partial else set(_renamed_triggers().values_list("job__name", flat=True))
    for job, location in deployment.declared("jobs"):
        if their_jobs & {job.name, job.renamed_from} or any(trigger.renamed_from for trigger in job.triggers):
            yield from _trigger_renames(deployment, job, location)
    scheduled = [file.loc.source for file in deployment.files if isinstance(file.loc, ScheduledJob)]
    for trigger in _renamed_triggers().filter(source__in=scheduled) if scheduled and not deployment.partial else ():
        name = trigger.former_names[0]
        holder = Trigger.objects.filter(job_id=trigger.job_id, name=name).first()
        if holder is None or holder.deleted_at:
            yield partial(_rename_trigger, trigger, name, holder, by_hand=False)


def _renamed_triggers() -> QuerySet[Trigger]:
    return Trigger.objects.live().exclude(former_names=[])


def _trigger_renames(deployment: Deployment, spec: JobSpec, location: SourceLocation) -> Iterator[Rename]:
    jobs, by_hand = Job.objects.live(), deployment.partial
    job = jobs.filter(name=spec.name).first() or jobs.filter(name=spec.renamed_from or "").first()
    concerned = deployment.concerned_triggers([spec])
    stored = {trigger.name: trigger for trigger in job.triggers.filter(concerned)} if job else {}
    names = [declared.name for declared in spec.triggers]
    now_called = {} if by_hand else {old: name for name in stored.keys() - names for old in stored[name].former_names}
    for index, declared in enumerate(spec.triggers):
        old, holder = declared.renamed_from or declared.name, stored.get(declared.name)
        trigger = stored.get(now_called.get(old, old))
        if trigger is None or trigger.deleted_at or (holder and not holder.deleted_at):
            continue
        check_undeclared(trigger.name, names, location.at("triggers", index))
        del stored[trigger.name]
        yield partial(_rename_trigger, trigger, declared.name, holder, by_hand=by_hand)


def _rename_trigger(trigger: Trigger, name: str, deleted_holder: Trigger | None, *, by_hand: bool) -> None:
    if deleted_holder:
        Trigger.objects.filter(pk=deleted_holder.pk).update(name=retired_name(deleted_holder))
    # Its stored definition still has the old name, so the deploy checks its owner and records the change.
    rename(trigger, name, by_hand=by_hand)
    trigger.save(update_fields=["name", "former_names"])


def _rename_resource(deployment: Deployment, row: Schedule | Calendar | Pool, name: str) -> None:
    old = str(row.name)
    rename(row, name, by_hand=deployment.partial)
    users: Any
    if isinstance(row, Schedule):
        follow_renamed_schedule(row)
        users = row.triggers.all()
    elif isinstance(row, Calendar):
        row.definition["name"] = name
        _follow_calendar(old, name)
        users = Trigger.objects.filter(has_key("schedule__calendars", name))
    else:
        _follow_pool(old, name)
        users = JobRevision.objects.filter(pk__in=revisions_naming(ReferenceKind.POOL, name))
    row.save()
    # An editor that is open on one of these jobs still holds the old name.
    Job.objects.filter(pk__in=users.values("job_id")).update(version=F("version") + 1)
    deployment.record(row, {"name": old}, {"name": name})


def _follow_calendar(old: str, new: str) -> None:
    schedules = list(Schedule.objects.filter(has_key("calendars", old)))
    for schedule in schedules:
        names = [new if name == old else name for name in schedule.definition["calendar"]]
        schedule.set_definition(schedule.definition | {"calendar": names})
        copies = schedule.calendars | {new: schedule.calendars[old] | {"name": new}}
        schedule.calendars = {name: copies[name] for name in names}
    save_fields(schedules, Schedule.DEFINITION_FIELDS)


def _follow_pool(old: str, new: str) -> None:
    """Old revisions follow too: pinned triggers and unfinished runs use them, and must stay within the limit."""
    revisions = list(JobRevision.objects.filter(pk__in=revisions_naming(ReferenceKind.POOL, old)))
    for revision in revisions:
        for settings in (revision.definition, *revision.definition.get("steps", ()), *revision.steps):
            if settings.get("pool") == old:
                settings["pool"] = new
        revision.plan_digest = plan_digest_of(revision.steps, revision.run_timeout, revision.team_id)
    save_fields(revisions, ("definition", "steps", "plan_digest"))
    Reference.objects.filter(kind=ReferenceKind.POOL, name=old).update(name=new)
    for state in UNFINISHED:  # Each has an index of its own.
        attempts = Attempt.objects.filter(state=state)
        for name in set(attempts.values_list("lane", flat=True)):
            if (parts := split_lane(name)).pool == old:
                attempts.filter(lane=name).update(lane=lane(*parts._replace(pool=new)))
