"""The stages of a deploy. Files, forms, the API and the admin all end up here.

A deploy is planned first, while triggers keep firing, and only its writes hold the write lock. For 10,000 jobs they
take half a second, which is fitted in between two fires.
"""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.bundles import check_bundle, store_bundles
from schedapp.engine.definitions.deploy.chains import deploy_chains
from schedapp.engine.definitions.deploy.changes import DeployResult
from schedapp.engine.definitions.deploy.declared import declared_jobs, maybe_changed
from schedapp.engine.definitions.deploy.deployment import Deployment, declared_names
from schedapp.engine.definitions.deploy.jobs import deploy_jobs
from schedapp.engine.definitions.deploy.origins import choose_sources, remember_origins, sources_of_deleted_files
from schedapp.engine.definitions.deploy.references import check_still_awaited
from schedapp.engine.definitions.deploy.removal import (
    delete_triggers_in_batches,
    handle_leftover_jobs,
    handle_other_leftovers,
)
from schedapp.engine.definitions.deploy.renames import forget_former_names, pending_renames, undoing_hand_renames
from schedapp.engine.definitions.deploy.resources import deploy_resources
from schedapp.engine.definitions.deploy.scheduled_jobs import deploy_scheduled_jobs
from schedapp.engine.definitions.deploy.suspensions import reinstate_triggers
from schedapp.engine.definitions.deploy.teams import confirm_made_public, require_editor_of_declared
from schedapp.engine.definitions.deploy.trigger_matching import deploy_triggers
from schedapp.engine.definitions.deploy.waits import check_waits_can_match
from schedapp.engine.scheduling.cursor import confirm_runs
from schedapp.engine.scheduling.gaps import wait_for_gap
from schedapp.engine.transactions import BATCH, under_write_lock, write_transaction
from schedapp.engine.wakeups import wake
from schedapp.models import Event, Job, PendingEdit, sql
from schedapp.models.enums import Door, ProcessRole
from schedapp.models.event import DEFINITION_KINDS, edit_actions
from schedapp.models.job import BROWSER
from schedapp.sdk.file_origin import FileOrigin
from schedapp.spec.definitions import DefinitionFile

# The events that make a plan out of date: any edit, and whatever else is done to a job or a trigger, such as a pause.
_SPOILS_A_PLAN = Q(action__in=edit_actions(*DEFINITION_KINDS)) | Q(job__isnull=False, run_id=None)
_MOST_PLANS = 3  # Made without the lock. If edits spoil them all, one more is made under it.
_SECONDS_TO_WRITE = 0.0001  # For each change, with room for a slow machine.


@sql.reading()  # Its plan is made outside the write transaction, from every team's definitions.
def deploy(
    files: list[DefinitionFile],
    actor: Actor,
    now: datetime,
    *,
    dry_run: bool = False,
    prune: bool = False,
    take_over: bool = False,
    confirmed: bool = False,
    partial: bool = False,
    bundles: dict[str, bytes] | None = None,
    origins: Sequence[FileOrigin | None] = (),
    folders: Collection[FileOrigin] = (),
    may_take: Collection[str] = (),
    only_triggers: list[str] | None = None,
    new_source: str = BROWSER,
    precondition: Callable[[], None] = lambda: None,
) -> DeployResult:
    """Deploy all or nothing; repeating it changes nothing. A problem's `file` is the `name` of the file at fault.

    - `dry_run` does the same work and rolls it back.
    - `partial` marks an edit by hand. The files hold only some of what their source owns, so nothing is left over.
    - `origins` has one for each file whose source is only its name.
    - `folders` are those whose every file is here, so that what a deleted file declared is left over too.
    - `may_take` is `take_over` for some sources only.
    - `only_triggers` confines an edit by hand to these of the job's triggers, so that the rest cost nothing.
    - `new_source` owns the triggers that an edit by hand creates.
    - `precondition` is called under the write lock, and may refuse the deploy by raising.
    """
    actor.require_anywhere(Role.EDITOR)
    code = dict(bundles or {})
    for file in files:
        if file.definitions.exported:
            code |= file.definitions.exported.code
    for digest, archive in code.items():
        check_bundle(digest, archive)

    if not partial and PendingEdit.objects.exists():
        apply_earlier_edits(Job.objects.filter(name__any=declared_names(files, "jobs")), actor, now)

    def begin() -> Deployment:
        sources = choose_sources(files, origins)
        owned = [file.model_copy(update={"source": source.name}) for file, source in zip(files, sources, strict=True)]
        deployment = Deployment(
            owned,
            actor,
            now,
            partial=partial,
            prune=prune,
            take_over=take_over,
            may_take=may_take,
            only_triggers=only_triggers,
            new_source=new_source,
            checked_jobs=checked_jobs,
            last_event=last_event,
            sent_code=code,
            result=DeployResult(sources=sources),
        )
        if not partial:
            deployment.files = undoing_hand_renames(owned)
            deployment.sources = {name for source in sources for name in (source.name, source.former) if name}
            deployment.sources |= sources_of_deleted_files(folders, sources)
        require_editor_of_declared(deployment)
        return deployment

    checked_jobs = set[int]()
    for _ in range(_MOST_PLANS):
        checked_jobs.clear()
        with under_write_lock():  # So no change to a definition is still to be committed with a lower id.
            last_event = _last_event()
        is_planned = False
        try:
            deployment = begin()
            if not any(pending_renames(deployment)):  # A rename must be written before anything is looked up.
                _plan(deployment)
                is_planned = True
        except Exception:
            # A plan that read some rows before another change and some after it can fail in any way, and is made again.
            if not _has_changed_since(last_event):
                raise
        if not is_planned or len(deployment.result.changes) <= BATCH:
            break
        wait_for_gap(len(deployment.result.changes) * _SECONDS_TO_WRITE)
        if not _has_changed_since(last_event):
            break
    with write_transaction():
        precondition()
        if not is_planned or _has_changed_since(last_event):
            deployment = begin()
            for rename in pending_renames(deployment):
                rename()
            _plan(deployment)
        store_bundles(code)
        _apply(deployment)
        confirm_made_public(deployment, confirmed or dry_run)
        confirm_runs(deployment.result.starts_at_once, confirmed or dry_run)
        if dry_run or deployment.large_jobs:
            transaction.set_rollback(True, sql.ALIAS)
        else:
            wake(ProcessRole.SCHEDULER)
            wake(ProcessRole.WORKER)  # A pool may have grown.
    # If a job to prune has very many triggers, that was only a trial. Those go in batches, and the deploy is repeated.
    deleted = [each for job in deployment.large_jobs for each in delete_triggers_in_batches(job, actor, now, dry_run)]
    result = deployment.result
    if deployment.large_jobs and not dry_run:
        owners: dict[str, Any] = {"take_over": take_over, "origins": origins, "folders": folders, "may_take": may_take}
        result = deploy(files, actor, now, prune=True, confirmed=confirmed, bundles=bundles, **owners)
    result.changes[:0] = deleted
    return result


def _last_event() -> int:
    return int(sql.query("SELECT coalesce(max(id), 0) FROM schedapp_event")[0][0])


def _has_changed_since(event: int) -> bool:
    return _last_event() > event and Event.objects.filter(_SPOILS_A_PLAN, id__gt=event).exists()


def apply_earlier_edits(
    jobs: list[Job] | QuerySet[Job], actor: Actor, now: datetime, names: list[str] | None = None
) -> None:
    """Make the changes to these triggers that were committed and are still pending, so that none undoes a later one."""
    from schedapp.engine.definitions.pending import apply_pending  # Each of those is a deploy too.

    if sql.is_postgres() and actor.door != Door.CODE:  # `change_trigger` sees to this itself.
        pending = PendingEdit.objects.filter(job__in=jobs).exclude(name="")
        apply_pending(pending if names is None else pending.filter(name__any=names), now)


def check_edit(file: DefinitionFile, only_triggers: list[str], actor: Actor, now: datetime, *, confirmed: bool) -> None:
    """Raise what deploying this edit of some triggers would raise now. This writes and locks nothing."""
    actor.require_over_jobs(Role.EDITOR, Job.objects.filter(name__any=declared_names([file], "jobs")))
    _plan(deployment := Deployment([file], actor, now, partial=True, only_triggers=only_triggers))
    confirm_runs(deployment.result.starts_at_once, confirmed)


def _plan(deployment: Deployment) -> None:
    """Do all the work that grows with the number of jobs. This only reads, and queues its writes."""
    declared = maybe_changed(deployment, declared_jobs(deployment))
    deploy_resources(deployment)
    deploy_triggers(deployment, jobs := deploy_jobs(deployment, declared))
    if not deployment.partial:
        handle_leftover_jobs(deployment)
    deploy_chains(deployment, [entry.job for entry in jobs])
    deployment.queue_events()


def _apply(deployment: Deployment) -> None:
    """Make the planned writes, and then do the little that has to read their result."""
    deployment.writes.flush()
    deploy_scheduled_jobs(deployment)
    if not deployment.partial:
        handle_other_leftovers(deployment)
        remember_origins(deployment.files, deployment.result.sources)
        forget_former_names(deployment.files)
    reinstate_triggers(deployment)
    check_still_awaited(deployment)
    check_waits_can_match(deployment)
    deployment.queue_events()
    deployment.writes.flush()
