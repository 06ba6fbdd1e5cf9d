"""Makes the stored definitions match the declared ones. Files, forms, the API and the admin all end up here."""

from collections.abc import Collection
from datetime import datetime

from django.db import transaction

from schedapp.engine.access import Actor, Role
from schedapp.engine.bundles import store
from schedapp.engine.cursor import confirm_runs
from schedapp.engine.deploy.changes import Deployment, DeployResult
from schedapp.engine.deploy.declared import declared_jobs
from schedapp.engine.deploy.jobs import deploy_jobs
from schedapp.engine.deploy.leftovers import handle_leftovers
from schedapp.engine.deploy.origins import remember_origins, sources_under
from schedapp.engine.deploy.references import check_still_awaited
from schedapp.engine.deploy.scheduled_jobs import deploy_scheduled_jobs
from schedapp.engine.deploy.shared import deploy_shared
from schedapp.engine.deploy.triggers import deploy_triggers
from schedapp.engine.deploy.unchanged import as_stored, maybe_changed
from schedapp.engine.transactions import writing
from schedapp.engine.wakeups import wake
from schedapp.models.bulk import create_all
from schedapp.spec.definitions import DefinitionFile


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
    folders: Collection[str] = (),
    may_take: Collection[str] = (),
) -> DeployResult:
    """All or nothing, and repeating it changes nothing. A problem's `file` is the `name` of the file at fault.

    A dry run does the same work and rolls it back. `partial` says that the files hold only some of what their source
    owns, so there are no leftovers to look for. `folders` are those whose every file is here, so that what a deleted
    file declared is left over too. `may_take` is `take_over` for some sources only.
    """
    actor.require(Role.EDITOR)
    deployment = Deployment(files, actor, now, take_over, partial, may_take=may_take)
    jobs = declared_jobs(deployment)
    texts = [as_stored(job) for job in jobs]
    for exported in (file.definitions.exported for file in files):
        bundles = (bundles or {}) | (exported.code if exported else {})
    with writing():
        if not partial:
            deployment.sources = {file.source for file in files}.union(*map(sources_under, folders))
        if bundles:
            store(bundles, actor)
        shared = deploy_shared(deployment)
        deploy_triggers(deployment, deploy_jobs(deployment, maybe_changed(jobs, texts)), shared)
        deploy_scheduled_jobs(deployment, shared)
        if not partial:
            handle_leftovers(deployment, prune)
            remember_origins(files)
        check_still_awaited(deployment)
        if dry_run:
            transaction.set_rollback(True)
        elif deployment.events:
            confirm_runs(deployment.result.starts_at_once, confirmed)
            create_all(deployment.events)
            wake("scheduler")
            wake("worker")  # A pool may have grown.
    return deployment.result
