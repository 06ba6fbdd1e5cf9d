"""Brings the triggers that a deploy does not declare to their job's new revision.

One batch is part of the deploy's transaction. Any more follow its commit, so that a job with very many holds up no
fire. Until its turn, a trigger fires as it did before the deploy.
"""

import zlib
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cache
from typing import Any

from django.db.models import F, Q, QuerySet

from schedapp.engine.access import Actor
from schedapp.engine.scheduling.cursor import set_next_fire
from schedapp.engine.transactions import BATCH, after_commit, in_batches, write_transaction
from schedapp.models import JobRevision, PendingEdit, Trigger, sql
from schedapp.models.bulk import save_fields
from schedapp.models.fields import SECOND, to_json
from schedapp.spec.events import supplied_parameters
from schedapp.spec.external import IDLE_TRIGGER_KEYS
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput

_OVERRIDES = ("env_vars", "queue", "interruptible", "overwrite_cache", "annotations", "custom_context")


def run_settings(job: JobSpec, trigger: dict[str, Any], timezone: str) -> dict[str, Any]:
    """Return what a trigger with this stored definition gives its runs, or raise if its inputs do not fit the job."""
    time_input = trigger.get("trigger_time_input_key")
    own = {
        "inputs": job.fit(trigger.get("inputs", {}), time_input, supplied=supplied_parameters(trigger)),
        "time_input": time_input,
        "timezone": timezone != "UTC" and timezone,
    }
    return {key: trigger[key] for key in _OVERRIDES if key in trigger} | {key: own[key] for key in own if own[key]}


def drawn_jitter(trigger: Trigger, most: float) -> int:
    """Return the microseconds by which the trigger starts late. The system that runs an external job draws its own."""
    if trigger.job.external:
        return 0
    return zlib.crc32(f"{trigger.job.uuid}/{trigger.name}".encode()) % (int(most) + 1) * SECOND


def differ_in(keys: Collection[str], old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Compare two definitions as JSON, in which `1` is not `true`."""
    return to_json([old.get(key) for key in keys]) != to_json([new.get(key) for key in keys])


def follow_jobs(job_ids: list[int], actor: Actor, now: datetime) -> None:
    """Call this in the transaction that gives these jobs their new revisions."""
    if not job_ids:
        return
    _refuse_idle_keys(job_ids)
    if follow_one_batch(job_ids):
        return
    unfinished = list(_behind().filter(job__id__any=job_ids).values_list("job", flat=True).distinct())
    # If this process dies first, a scheduler finishes the work.
    pending = [PendingEdit.objects.create(job_id=key, name="", actor=actor.name, asked_at=now) for key in unfinished]

    def follow_the_rest() -> None:
        for batch in in_batches(list(_behind().filter(job__id__any=unfinished).values_list("pk", flat=True))):
            with write_transaction():
                _follow(batch)
        with write_transaction():
            PendingEdit.objects.filter(pk__any=[each.pk for each in pending]).delete()

    after_commit(follow_the_rest)


def _refuse_idle_keys(job_ids: list[int]) -> None:
    """A job that becomes external may have triggers that this deploy does not declare."""
    stored = Trigger.objects.live().filter(~Q(revision=F("job__revision")), job__id__any=job_ids, job__external=True)
    for job, name, definition in stored.values_list("job__name", "name", "definition"):
        if idle := sorted(definition.keys() & IDLE_TRIGGER_KEYS):
            raise InvalidInput(f"{job}/{name} has {idle[0]}, which has no effect on an external job; remove that first")


def follow_one_batch(job_ids: list[int]) -> bool:
    """Move one batch of these jobs' triggers to the current revision. Return whether none is left."""
    ids = list(_behind().filter(job__id__any=job_ids).values_list("pk", flat=True)[: BATCH + 1])
    _follow(ids[:BATCH])
    return len(ids) <= BATCH


def _behind() -> QuerySet[Trigger]:
    """Return the triggers that should be at their job's current revision, and are not yet."""
    return Trigger.objects.live().filter(~Q(revision=F("job__revision")), pinned=False)


def _follow(trigger_ids: Sequence[int]) -> None:
    if not trigger_ids:
        return
    rows = list(_behind().filter(pk__any=trigger_ids).values_list("pk", "revision", "job__revision"))
    revisions = JobRevision.objects.select_related("job").in_bulk({key for row in rows for key in row[1:]})
    spec_of = cache(lambda key: revisions[key].spec())

    @cache
    def changes_settings(old: int, new: int) -> bool:
        return differ_in(("labels", "inputs", "parameters"), revisions[old].definition, revisions[new].definition)

    sql.update_rows(Trigger._meta.db_table, [{"id": key, "revision_id": new} for key, _, new in rows])
    if moved := [
        key for key, old, new in rows if differ_in(["external"], revisions[old].definition, revisions[new].definition)
    ]:
        _draw_jitter_again(moved)
    specs = {key: spec_of(new) for key, old, new in rows if changes_settings(old, new)}
    stored = Trigger.objects.filter(pk__any=list(specs)).values_list("pk", "definition", "schedule__timezone")
    changed: list[sql.Row] = [
        {
            "id": key,
            "labels": to_json(specs[key].labels | definition.get("labels", {})),
            "run_settings": to_json(run_settings(specs[key], definition, timezone)),
        }
        for key, definition, timezone in stored
    ]
    sql.update_rows(Trigger._meta.db_table, changed)


def _draw_jitter_again(trigger_ids: list[int]) -> None:
    triggers = list(Trigger.objects.filter(pk__any=trigger_ids).select_related("job", "schedule"))
    for trigger in filter(Trigger.is_readable, triggers):
        trigger.jitter = drawn_jitter(trigger, trigger.timing().spec.jitter)
        set_next_fire(trigger)
    save_fields(triggers, ["jitter", "next_fire_at"])
