"""Carries out `renamed_from` on triggers and on what jobs share, before the rest of a deploy looks anything up.

Each is renamed in place, and so is every stored mention of it. So history and pauses stay, and no fire moves.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from django.db.models import F, QuerySet

from schedapp.engine.definitions.deploy.changes import Deployment, SourceLocation
from schedapp.engine.definitions.deploy.declared import digest_of
from schedapp.engine.definitions.deploy.former_names import former_names, note_rename
from schedapp.engine.definitions.deploy.suspensions import follow_renamed_schedule
from schedapp.models import Attempt, Calendar, Job, JobRevision, Pool, Reference, Schedule, Trigger
from schedapp.models.attempt import UNFINISHED, lane, split_lane
from schedapp.models.bulk import save_fields
from schedapp.models.fields import has_key
from schedapp.models.job import ReferenceKind
from schedapp.models.references import revisions_naming
from schedapp.spec.files.loc import ScheduledJob
from schedapp.spec.job import JobSpec


def pending_renames(deployment: Deployment) -> Iterator[Callable[[], None]]:
    """Call each before asking for the next.

    The key can stay in a file: it does nothing once the new name exists, or if the old one does not.
    """
    for key, model, follow in (
        ("pools", Pool, _follow_pool),
        ("calendars", Calendar, _follow_calendar),
        ("schedules", Schedule, _follow_schedule),
    ):
        declared = list(deployment.declared(key))
        for spec, place in declared:
            row: Any = spec.renamed_from and model.objects.filter(name=spec.renamed_from).first()
            if row and not model.objects.filter(name=spec.name).exists():
                _check_undeclared(row.name, [other.name for other, _ in declared], place)
                deployment.check_owner(row.name, row.source, place)
                yield partial(_rename_shared, deployment, row, spec.name, follow)
    formers = {} if deployment.partial else former_names("triggers")
    edited = set(Job.objects.filter(triggers__in=map(int, formers)).values_list("name", flat=True))
    for job, place in deployment.declared("jobs"):
        if edited & {job.name, job.renamed_from} or any(trigger.renamed_from for trigger in job.triggers):
            yield from _trigger_renames(job, place, formers, deployment.partial)
    scheduled = [file.loc.source for file in deployment.files if isinstance(file.loc, ScheduledJob)]
    for trigger in Trigger.objects.live().filter(pk__in=formers, source__in=scheduled):
        name = formers[str(trigger.pk)][0]
        holder = Trigger.objects.filter(job_id=trigger.job_id, name=name).first()
        if holder is None or holder.deleted_at:
            yield partial(_rename_trigger, trigger, name, holder, by_hand=False)


def _rename_shared(deployment: Deployment, row: Any, name: str, follow: Callable[[Any, str], QuerySet[Any]]) -> None:
    old, row.name = row.name, name
    jobs = follow(row, old)
    row.save()
    note_rename(row, old, by_hand=deployment.partial)
    # An editor that is open on one of these still holds the old name.
    Job.objects.filter(pk__in=jobs.values("job_id")).update(version=F("version") + 1)
    deployment.note(row, "updated", {"name": old}, {"name": name})


def _check_undeclared(old: str, declared: list[str], place: SourceLocation) -> None:
    if old in declared:
        raise place.refuse(f"{old!r} is still declared; remove it, or this key", "renamed_from")


def _trigger_renames(
    spec: JobSpec, place: SourceLocation, formers: dict[str, list[str]], by_hand: bool
) -> Iterator[Callable[[], None]]:
    jobs = Job.objects.live()
    job = jobs.filter(name=spec.name).first() or jobs.filter(name=spec.renamed_from or "").first()
    stored = {trigger.name: trigger for trigger in job.triggers.all()} if job else {}
    names = [declared.name for declared in spec.triggers]
    once = {old: name for name in stored.keys() - names for old in formers.get(str(stored[name].pk), ())}
    for index, declared in enumerate(spec.triggers):
        old, holder = declared.renamed_from or declared.name, stored.get(declared.name)
        trigger = stored.get(once.get(old, old))
        if trigger is None or trigger.deleted_at or (holder and not holder.deleted_at):
            continue
        _check_undeclared(trigger.name, names, place.at("triggers", index))
        yield partial(_rename_trigger, trigger, declared.name, holder, by_hand)
        del stored[trigger.name]


def _rename_trigger(trigger: Trigger, name: str, holder: Trigger | None, by_hand: bool) -> None:
    if holder:  # A deleted trigger gives up its name, and keeps its history.
        Trigger.objects.filter(pk=holder.pk).update(name=f"{holder.name[:170]} deleted {holder.pk}")
    # Its stored definition still has the old name, so the deploy checks its owner and records the change.
    Trigger.objects.filter(pk=trigger.pk).update(name=name)
    note_rename(trigger, trigger.name, by_hand)


def _follow_schedule(schedule: Any, old: str) -> QuerySet[Any]:
    follow_renamed_schedule(schedule)
    return Trigger.objects.filter(schedule=schedule)


def _follow_calendar(calendar: Any, old: str) -> QuerySet[Any]:
    calendar.definition["name"] = new = calendar.name
    schedules = list(Schedule.objects.filter(has_key("calendars", old)))
    for schedule in schedules:
        names = [new if name == old else name for name in schedule.definition["calendar"]]
        schedule.set_definition(schedule.definition | {"calendar": names})
        copies = schedule.calendars | {new: schedule.calendars[old] | {"name": new}}
        schedule.calendars = {name: copies[name] for name in names}
    save_fields(schedules, Schedule.DEFINITION_FIELDS)
    return Trigger.objects.filter(has_key("schedule__calendars", new))


def _follow_pool(pool: Any, old: str) -> QuerySet[Any]:
    """Old revisions too: pinned triggers and unfinished runs use them, and must stay within the limit."""
    revisions = list(JobRevision.objects.filter(pk__in=revisions_naming(ReferenceKind.POOL, old)))
    for revision in revisions:
        for settings in (revision.definition, *revision.definition.get("steps", ()), *revision.steps):
            if settings.get("pool") == old:
                settings["pool"] = pool.name
        revision.plan_digest = digest_of(revision.steps)
    save_fields(revisions, ("definition", "steps", "plan_digest"))
    Reference.objects.filter(kind=ReferenceKind.POOL, name=old).update(name=pool.name)
    for state in UNFINISHED:  # Each has an index of its own.
        attempts = Attempt.objects.filter(state=state)
        for name in set(attempts.values_list("lane", flat=True)):
            queue, its_pool, interruptible = split_lane(name)
            if its_pool == old:
                attempts.filter(lane=name).update(lane=lane(queue, pool.name, interruptible))
    return JobRevision.objects.filter(pk__in=revisions_naming(ReferenceKind.POOL, pool.name))
