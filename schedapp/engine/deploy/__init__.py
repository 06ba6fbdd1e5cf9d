"""Makes the stored definitions match the declared ones. Files, forms, the API and the admin all end up here."""

from collections.abc import Collection, Sequence
from datetime import datetime

from django.db import transaction

from schedapp.engine.access import Actor, Role
from schedapp.engine.bundles import store
from schedapp.engine.cursor import confirm_runs
from schedapp.engine.deploy.changes import Deployment, DeployResult
from schedapp.engine.deploy.declared import DeclaredJob, declared_jobs
from schedapp.engine.deploy.jobs import deploy_jobs
from schedapp.engine.deploy.leftovers import handle_leftovers
from schedapp.engine.deploy.origins import Source, choose_sources, remember_origins, sources_under
from schedapp.engine.deploy.references import check_still_awaited
from schedapp.engine.deploy.renames import apply_renames
from schedapp.engine.deploy.scheduled_jobs import deploy_scheduled_jobs
from schedapp.engine.deploy.shared import deploy_shared
from schedapp.engine.deploy.suspensions import reinstate_triggers
from schedapp.engine.deploy.triggers import deploy_triggers
from schedapp.engine.deploy.unchanged import Text, as_stored, maybe_changed
from schedapp.engine.transactions import writing
from schedapp.engine.wakeups import wake
from schedapp.models.bulk import create_all
from schedapp.sdk.file_origin import FileOrigin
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
    origins: Sequence[FileOrigin | None] = (),
    folders: Collection[FileOrigin] = (),
    may_take: Collection[str] = (),
) -> DeployResult:
    """All or nothing, and repeating it changes nothing. A problem's `file` is the `name` of the file at fault.

    A dry run does the same work and rolls it back. `partial` says that the files hold only some of what their source
    owns, so there are no leftovers to look for. `origins` has one for each file whose source is only its name.
    `folders` are those whose every file is here, so that what a deleted file declared is left over too. `may_take` is
    `take_over` for some sources only.
    """
    actor.require(Role.EDITOR)

    def prepare(sources: list[Source]) -> tuple[Deployment, list[DeclaredJob], list[Text]]:
        owned = [file.model_copy(update={"source": source.name}) for file, source in zip(files, sources, strict=True)]
        made = Deployment(
            owned, actor, now, take_over, partial, may_take=may_take, result=DeployResult(sources=sources)
        )
        jobs = declared_jobs(made)
        return made, jobs, [as_stored(job) for job in jobs]

    deployment, jobs, texts = prepare(choose_sources(files, origins, take_over))
    for exported in (file.definitions.exported for file in files):
        bundles = (bundles or {}) | (exported.code if exported else {})
    with writing():
        if (sources := choose_sources(files, origins, take_over)) != deployment.result.sources:
            deployment, jobs, texts = prepare(sources)  # Another deploy has come between.
        if not partial:
            deployment.sources = {source.name for source in sources}.union(*map(sources_under, folders))
        if bundles:
            store(bundles, actor)
        apply_renames(deployment)
        shared = deploy_shared(deployment)
        deploy_triggers(deployment, deploy_jobs(deployment, maybe_changed(jobs, texts)), shared)
        deploy_scheduled_jobs(deployment, shared)
        if not partial:
            handle_leftovers(deployment, prune)
            remember_origins(deployment.files, sources)
        reinstate_triggers(deployment)
        check_still_awaited(deployment)
        if dry_run:
            transaction.set_rollback(True)
        elif deployment.events:
            confirm_runs(deployment.result.starts_at_once, confirmed)
            create_all(deployment.events)
            wake("scheduler")
            wake("worker")  # A pool may have grown.
    return deployment.result
