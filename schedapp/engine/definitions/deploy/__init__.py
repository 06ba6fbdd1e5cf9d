"""Makes the stored definitions match the declared ones. Files, forms, the API and the admin all end up here."""

from collections.abc import Collection, Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import Q

from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.bundles import check_bundle, store
from schedapp.engine.definitions.deploy.changes import Deployment, DeployResult
from schedapp.engine.definitions.deploy.declared import declared_jobs
from schedapp.engine.definitions.deploy.former_names import forget_former_names, with_names_back
from schedapp.engine.definitions.deploy.jobs import deploy_jobs
from schedapp.engine.definitions.deploy.leftovers import handle_leftover_jobs, handle_other_leftovers
from schedapp.engine.definitions.deploy.origins import choose_sources, remember_origins, sources_of_deleted_files
from schedapp.engine.definitions.deploy.references import check_still_awaited
from schedapp.engine.definitions.deploy.renames import pending_renames
from schedapp.engine.definitions.deploy.resources import deploy_shared
from schedapp.engine.definitions.deploy.scheduled_jobs import deploy_scheduled_jobs
from schedapp.engine.definitions.deploy.suspensions import reinstate_triggers
from schedapp.engine.definitions.deploy.trigger_matching import deploy_triggers
from schedapp.engine.definitions.deploy.unchanged import maybe_changed
from schedapp.engine.scheduling.cursor import confirm_runs
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import wake
from schedapp.models import Event
from schedapp.models.event import DEFINITION_KINDS, edit_actions
from schedapp.sdk.file_origin import FileOrigin
from schedapp.spec.definitions import DefinitionFile

_OF_DEFINITIONS = Q(job__isnull=False, run_id=None) | Q(action__in=edit_actions(*DEFINITION_KINDS))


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
) -> DeployResult:
    """All or nothing, and repeating it changes nothing. A problem's `file` is the `name` of the file at fault.

    A dry run does the same work and rolls it back. `partial` says that the files hold only some of what their source
    owns, so there are no leftovers to look for. `origins` has one for each file whose source is only its name.
    `folders` are those whose every file is here, so that what a deleted file declared is left over too. `may_take` is
    `take_over` for some sources only.

    It is planned before the write lock is taken, and again under the lock only if a definition changes meanwhile.
    """
    actor.require(Role.EDITOR)
    code = dict(bundles or {})
    for file in files:
        code |= file.definitions.exported.code if file.definitions.exported else {}
    for digest, archive in code.items():
        check_bundle(digest, archive)

    def begin() -> Deployment:
        sources = choose_sources(files, origins)
        owned = [file.model_copy(update={"source": source.name}) for file, source in zip(files, sources, strict=True)]
        owned = owned if partial else with_names_back(owned)
        own = {name for source in sources for name in (source.name, source.former) if name}
        whole = set() if partial else own | sources_of_deleted_files(folders, sources)
        return Deployment(owned, actor, now, take_over, partial, whole, may_take, DeployResult(sources=sources))

    with write_transaction():  # Under the lock, no change to a definition is still to be committed with a lower id.
        last_event = Event.objects.order_by("-id").values_list("id", flat=True).first() or 0
    changes_meanwhile = Event.objects.filter(_OF_DEFINITIONS, id__gt=last_event)
    try:
        deployment = begin()
        is_planned = not any(pending_renames(deployment))  # A rename must be written before anything is looked up.
        if is_planned:
            _plan(deployment, prune)
    except Exception:
        if not changes_meanwhile.exists():
            raise
        is_planned = False  # It read some rows before that change and some after, and they need not fit together.
    with write_transaction():
        if not is_planned or changes_meanwhile.exists():
            deployment = begin()
            for rename in pending_renames(deployment):
                rename()
            _plan(deployment, prune)
        store(code)
        _carry_out(deployment, prune)
        if dry_run:
            transaction.set_rollback(True)
        else:
            confirm_runs(deployment.result.starts_at_once, confirmed)
            wake("scheduler")
            wake("worker")  # A pool may have grown.
    return deployment.result


def _plan(deployment: Deployment, prune: bool) -> None:
    """All that grows with the number of jobs. It only reads."""
    deployment.writes.hold()
    jobs, shared = maybe_changed(declared_jobs(deployment)), deploy_shared(deployment)
    deploy_triggers(deployment, deploy_jobs(deployment, jobs), shared)
    if not deployment.partial:
        handle_leftover_jobs(deployment, prune)
    deployment.write_events()
    deployment.writes.add(lambda: deploy_scheduled_jobs(deployment, shared))


def _carry_out(deployment: Deployment, prune: bool) -> None:
    deployment.writes.release()
    if not deployment.partial:
        handle_other_leftovers(deployment, prune)
        remember_origins(deployment.files, deployment.result.sources)
        forget_former_names(deployment.files)
    reinstate_triggers(deployment)
    check_still_awaited(deployment)
    deployment.write_events()
