"""Makes the stored definitions match the declared ones. Files, forms, the API and the admin all end up here."""

from datetime import datetime

from django.db import transaction

from schedapp.engine.access import Actor, Role
from schedapp.engine.cursor import confirm_runs
from schedapp.engine.deploy.changes import Deployment, DeployResult
from schedapp.engine.deploy.jobs import deploy_jobs
from schedapp.engine.deploy.leftovers import handle_leftovers
from schedapp.engine.deploy.shared import deploy_shared
from schedapp.engine.deploy.triggers import deploy_triggers
from schedapp.engine.transactions import writing
from schedapp.engine.wakeups import wake
from schedapp.models import Event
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
) -> DeployResult:
    """All or nothing, and repeating it changes nothing. A problem's `file` is the `name` of the file at fault.

    A dry run does the same work and rolls it back. `partial` says that the files hold only some of what their source
    owns, so there are no leftovers to look for.
    """
    actor.require(Role.EDITOR)
    deployment = Deployment(files, actor, now, take_over)
    with writing():
        shared = deploy_shared(deployment)
        deploy_triggers(deployment, deploy_jobs(deployment), shared)
        if not partial:
            handle_leftovers(deployment, prune)
        if dry_run:
            transaction.set_rollback(True)
        else:
            confirm_runs(deployment.result.starts_at_once, confirmed)
            Event.objects.bulk_create(deployment.events)
            wake("scheduler")
            wake("worker")  # A pool may have grown.
    return deployment.result
