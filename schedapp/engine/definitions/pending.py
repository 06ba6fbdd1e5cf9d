"""Changes to triggers as part of a caller's transaction, which may stay open for any length of time.

On PostgreSQL, the write lock or a lock on the trigger's row would stop the scheduler until that transaction ended. So
the change is only checked and written down there, and is made once it has been committed.
"""

import logging
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy.following import follow_one_batch
from schedapp.engine.isolation import isolate
from schedapp.engine.transactions import Lock, after_commit, locks_would_outlast_call, write_transaction
from schedapp.models import Job, PendingEdit
from schedapp.models.bulk import load
from schedapp.models.clock import current_time
from schedapp.models.enums import Door
from schedapp.models.lookup import trigger_named
from schedapp.spec.problems import InvalidInput

log = logging.getLogger(__name__)

_BATCH = 10


def change_trigger(
    job: Job, name: str, definition: dict[str, Any] | None, actor: Actor, now: datetime, *, confirmed: bool = False
) -> None:
    """Create or replace a trigger, or without a `definition` delete it if it exists."""
    actor.require_over(Role.EDITOR, job)
    if not locks_would_outlast_call():
        with write_transaction():
            _apply_all(job.pk, name, now)
            _change(job, name, definition, actor, now, confirmed)
        return
    with write_transaction(lock=Lock.NONE):
        if definition is not None:
            edit.check_trigger(job, definition, actor, now, confirmed=confirmed)
        PendingEdit.objects.create(job=job, name=name, definition=definition, actor=actor.name, asked_at=now)

    def apply() -> None:
        with write_transaction():
            _apply_all(job.pk, name, current_time())

    after_commit(apply)


def apply_left_over(now: datetime) -> None:
    """Make one batch of the changes that their callers have not made, as when one died just after its commit."""
    with write_transaction(idle_timeout=5):
        for pending in PendingEdit.objects.order_by("asked_at")[:_BATCH]:
            if not pending.name:  # It stands for all the triggers that have yet to reach the job's new revision.
                _follow_job(pending, now)
                break
            _apply_all(pending.job_id, pending.name, now)


def _follow_job(pending: PendingEdit, now: datetime) -> None:
    def follow(job_ids: list[int]) -> None:
        if follow_one_batch(job_ids):
            pending.delete()

    def give_up(_: int, fault: str) -> None:
        _drop(pending, fault, now)
        pending.delete()

    isolate([pending.job_id], follow, give_up)


def apply_pending(edits: QuerySet[PendingEdit], now: datetime) -> None:
    for job_id, name in edits.values_list("job", "name").distinct():
        with write_transaction():
            _apply_all(job_id, name, now)


def _apply_all(job_id: int, name: str, now: datetime) -> None:
    """Make one trigger's pending changes, oldest first."""
    for pending in load(PendingEdit, "job_id = ? AND name = ? ORDER BY id", job_id, name):
        isolate([pending], lambda one: _apply(one[0], now), lambda one, fault: _drop(one, fault, now))
        pending.delete()


def _apply(pending: PendingEdit, now: datetime) -> None:
    is_once = "at" in (pending.definition or {})
    # A time that has passed while the transaction was open must still get its run.
    as_of = pending.asked_at if is_once else now
    try:
        _change(pending.job, pending.name, pending.definition, _actor(pending), as_of, confirmed=True)
    except InvalidInput as error:  # Its job was edited or deleted in the meantime.
        _drop(pending, str(error), now)


def _drop(pending: PendingEdit, reason: str, now: datetime) -> None:
    log.error("A change to the trigger %s/%s could not be made: %s", pending.job, pending.name, reason)
    after = {"trigger": pending.name, "reason": reason}
    audit.record(_actor(pending), now, "job.trigger_refused", pending.job, after=after)


def _actor(pending: PendingEdit) -> Actor:
    return Actor(pending.actor, Role.EDITOR, Door.CODE)


def _change(
    job: Job, name: str, definition: dict[str, Any] | None, actor: Actor, now: datetime, confirmed: bool
) -> None:
    if definition is not None:
        for notice in edit.put_trigger(job, name, definition, actor, now, confirmed=confirmed).notices:
            log.warning("%s", notice)
    elif trigger := trigger_named(job, name):
        edit.delete(trigger, actor, now)
