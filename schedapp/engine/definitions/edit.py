"""Changes to one definition at a time, as pages, the admin and the API make them. Each is a small deploy."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from datetime import datetime
from typing import Any

from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.deploy import deploy
from schedapp.engine.definitions.deploy.changes import Change, DeployResult, trigger_state
from schedapp.engine.definitions.deploy.deployment import require_editor_of_shared
from schedapp.engine.definitions.deploy.removal import (
    delete_triggers_in_batches,
    has_many_triggers,
    remove_jobs,
    remove_resource,
    remove_triggers,
    removing,
)
from schedapp.engine.definitions.deploy.stages import apply_earlier_edits, check_edit
from schedapp.engine.definitions.deploy.triggers import TriggerEdit, chosen_revision
from schedapp.engine.transactions import under_write_lock, write_transaction
from schedapp.models import Calendar, Job, Pool, Schedule, Trigger
from schedapp.models.bulk import refresh
from schedapp.models.event import edit_actions
from schedapp.models.job import BROWSER, FROM_CODE
from schedapp.models.lookup import find_named, find_scheduled_job, find_trigger, trigger_named, with_revisions
from schedapp.models.references import RESOURCE_MODELS
from schedapp.spec.definitions import DefinitionFile, Definitions
from schedapp.spec.names import stored_name
from schedapp.spec.problems import Conflict, InvalidInput
from schedapp.spec.trigger import TriggerSpec


def save_job(
    data: dict[str, Any],
    actor: Actor,
    now: datetime,
    *,
    job: Job | None = None,
    version: int | None = None,
    keep_triggers: bool = False,
    **options: Any,
) -> DeployResult:
    """Create a job from its written form, or replace `job` with it. The job keeps its source.

    Triggers that `data` leaves out are deleted, except those from code, or unless `keep_triggers` is set. `version` is
    the job's when the editor read it. `options` are `dry_run` and `confirmed`. Problems have paths from the job down.
    """
    options["only_triggers"] = [] if keep_triggers else None
    if job is not None:
        actor.require_over(Role.EDITOR, job)
        apply_earlier_edits([job], actor, now, options["only_triggers"])
        _refresh(job, version)
        data = data | {"renamed_from": job.name}
    source = job.source if job else BROWSER

    def check() -> None:
        if job is not None:
            _refresh(job, version)
            if (job.name, job.source) != (data["renamed_from"], source):
                raise Conflict(f"{job} has just been renamed or taken over. Look at it again first.")
        if _name_in(data) != (job and job.name) and Job.objects.live().filter(name=_name_in(data)).exists():
            raise InvalidInput("a job with this name already exists; choose another", "name")

    check()
    # Not in a transaction: the deploy then checks very many triggers against new parameters without holding the lock.
    return _save("jobs", data, source, actor, now, options | {"precondition": check})


def save_trigger(
    job: Job,
    data: dict[str, Any],
    actor: Actor,
    now: datetime,
    *,
    trigger: Trigger | None = None,
    version: int | None = None,
    **options: Any,
) -> DeployResult:
    """Add a trigger to a job, or replace `trigger`. As `save_job`, with paths from the trigger down."""
    actor.require_over(Role.EDITOR, job)
    with under_write_lock():
        apply_earlier_edits([job], actor, now, [*_names_in(data), *([trigger.name] if trigger else [])])
        _refresh(job, version, trigger)
        if trigger:
            data = data | {"renamed_from": trigger.name}
        if trigger_named(job, _name_in(data)) not in (None, trigger):
            raise InvalidInput(f"{job} already has a trigger of this name; choose another", "name")
        if not trigger and trigger_named(job, old := _name_in(data, "renamed_from")):
            raise InvalidInput(f"{old!r} is still declared; remove it, or this key", "renamed_from")
        with _as_file(job, data) as file:
            return deploy([file], actor, now, partial=True, only_triggers=_names_in(data), **options)


def put_trigger(job: Job, name: str, data: dict[str, Any], actor: Actor, now: datetime, **options: Any) -> DeployResult:
    """Create or replace the trigger of this name. Another `name` in `data` renames it, and then it must exist.

    One that this creates is from code.
    """
    data = {"name": name} | data
    with under_write_lock():
        apply_earlier_edits([job], actor, now, [stored_name(name)])
        is_renamed = _name_in(data) != stored_name(name)
        trigger = find_trigger(f"{job}/{name}") if is_renamed else trigger_named(job, name)
        return save_trigger(job, data, actor, now, trigger=trigger, new_source=FROM_CODE, **options)


def check_trigger(job: Job, data: dict[str, Any], actor: Actor, now: datetime, *, confirmed: bool) -> None:
    """Raise what `put_trigger` would, without writing or locking anything."""
    with _as_file(job, data) as file:
        check_edit(file, _names_in(data), actor, now, confirmed=confirmed)


@contextmanager
def _as_file(job: Job, trigger: dict[str, Any]) -> Iterator[DefinitionFile]:
    """Yield a file of the job with this one trigger, and give any problems paths from the trigger down."""
    try:
        written = job.written([]) | {"triggers": [trigger]}
        yield DefinitionFile(source=job.source, definitions=Definitions.parse({"jobs": [written]}))
    except InvalidInput as error:
        raise _relative_to(_relative_to(error, "jobs", 0), "triggers", 0) from None


def _names_in(trigger: dict[str, Any]) -> list[str]:
    return [_name_in(trigger), _name_in(trigger, "renamed_from")]


def dry_run_trigger(
    spec: TriggerSpec, schedule: Schedule, now: datetime, job: Job | None = None, stored: Trigger | None = None
) -> tuple[Trigger, Change]:
    """Return the trigger as saving would leave it, on a copy that must never be saved. This writes and locks nothing.

    Without a `job`, its jitter is not yet known.
    """
    earlier = stored or (job and job.triggers.exclude(deleted_at=None).filter(name=spec.name).first())
    trigger = copy(earlier) if earlier else Trigger(name=spec.name)
    edit = TriggerEdit(trigger, spec, spec.without_schedule(), schedule)
    if job:
        trigger.job = job
        edit.fit_to_job()
    edit.place_cursor(now)
    change = Change("trigger", spec.name, edit.before, trigger_state(trigger))
    edit.describe_effects(change, now)
    return trigger, change


def save_shared(
    key: str,
    data: dict[str, Any],
    actor: Actor,
    now: datetime,
    *,
    old_name: str | None = None,
    version: int | None = None,
    **options: bool,
) -> DeployResult:
    """Create one of the `schedules`, `calendars` or `pools`, or replace the one called `old_name`.

    It keeps its source, and another name in `data` renames it. `version` is its own when the editor read it.
    """
    rows, name = RESOURCE_MODELS[key].objects, _name_in(data)
    with write_transaction():
        old = None if old_name is None else stored_name(old_name)
        if version is not None and version not in [row.version for row in rows.filter(name=old or "")]:
            raise Conflict(f"Somebody changed {old} since you opened it. Look at it again first.")
        if old != name:
            if old_name is not None:
                data = data | {"renamed_from": find_named(rows.exclude(name=None), old_name).name}
            if rows.filter(name=name).exists():
                raise InvalidInput("this name is taken; choose another", "name")
        stored = rows.filter(name=name).first() or rows.filter(name=_name_in(data, "renamed_from")).first()
        return _save(key, data, stored.source if stored else BROWSER, actor, now, options)


def revert_job(job: Job, number: int, actor: Actor, now: datetime, version: int | None = None) -> DeployResult:
    """Make a new revision that is the same as an earlier one. Its triggers and its team stay as they are."""
    actor.require_over(Role.EDITOR, job)
    _refresh(job, version)
    earlier = {key: value for key, value in chosen_revision(job, number).definition.items() if key != "team"}
    data = {"name": job.name, **earlier, **({"team": job.team.name} if job.team else {})}
    return save_job(data, actor, now, job=job, version=job.version, keep_triggers=True)


def delete(
    thing: Job | Trigger | Schedule | Calendar | Pool, actor: Actor, now: datetime, *, dry_run: bool = False
) -> DeployResult:
    """A job or a schedule takes its triggers with it. Run history stays."""
    if isinstance(thing, Job | Trigger):
        actor.require_over(Role.EDITOR, thing)
    else:
        require_editor_of_shared(actor, thing)
    if isinstance(thing, Trigger):
        apply_earlier_edits([thing.job], actor, now, [thing.name])
    elif isinstance(thing, Job):
        apply_earlier_edits([thing], actor, now)
    earlier = []
    if isinstance(thing, Job | Schedule) and has_many_triggers(thing):
        if isinstance(thing, Job):
            with removing(actor, now, dry_run=True) as deployment:  # A refusal must come before anything is deleted.
                remove_jobs(deployment, [thing], with_triggers=False)
        earlier = delete_triggers_in_batches(thing, actor, now, dry_run)
    with removing(actor, now, dry_run) as deployment:
        deployment.result.changes += earlier
        if not type(thing).objects.filter(pk=thing.pk).exists():
            return deployment.result
        thing.refresh_from_db()
        with_triggers = not (dry_run and earlier)
        if isinstance(thing, Job):
            remove_jobs(deployment, [] if thing.deleted_at else [thing], with_triggers=with_triggers)
        elif isinstance(thing, Trigger):
            remove_triggers(deployment, [] if thing.deleted_at else [thing])
        else:
            remove_resource(deployment, thing, with_triggers=with_triggers)
    return deployment.result


def delete_scheduled_job(name: str, actor: Actor, now: datetime, *, dry_run: bool = False) -> DeployResult:
    with removing(actor, now, dry_run) as deployment:
        remove_triggers(deployment, find_scheduled_job(name))
    return deployment.result


def _name_in(data: dict[str, Any], key: str = "name") -> str:
    """Return a name that is safe to look up before validation, which refuses whatever this leaves out."""
    return stored_name(str(data.get(key, "")))


def _refresh(job: Job, version: int | None, trigger: Trigger | None = None) -> None:
    """Refuse to edit the job, or this trigger of it, if that has gone or is no longer at `version`."""
    refresh(job)
    with_revisions([job])
    edited: Job | Trigger = job
    if trigger and not job.deleted_at:
        refresh(trigger)
        trigger.job, edited = job, trigger
    if edited.deleted_at:
        raise Conflict(f"{edited} has been deleted since you opened it.")
    if version is not None and version != edited.version:
        if edited.source == FROM_CODE:
            events = edited.events.all()
        else:
            edited, events = job, job.events.exclude(trigger__source=FROM_CODE)
        last = events.filter(action__in=edit_actions("job", "trigger")).order_by("-id").first()
        raise Conflict(
            f"{last.actor if last else 'Somebody'} changed {edited} since you opened it. Look at it again first."
        )


def _save(
    key: str, data: dict[str, Any], source: str, actor: Actor, now: datetime, options: dict[str, Any]
) -> DeployResult:
    try:
        file = DefinitionFile(source=source, definitions=Definitions.parse({key: [data]}))
        return deploy([file], actor, now, partial=True, **options)
    except InvalidInput as error:
        raise _relative_to(error, key, 0) from None


def _relative_to(error: InvalidInput, *start: str | int) -> InvalidInput:
    """Return the same problems, with paths from the object at `start` down."""
    size = len(start)
    return type(error)([replace(p, path=p.path[size:]) if p.path[:size] == start else p for p in error.problems])
