"""What a source still owns but no longer declares."""

from schedapp.engine.definitions.deploy.changes import Deployment, declared_names
from schedapp.engine.definitions.deploy.removal import (
    dependent_triggers,
    first_user,
    remove_jobs,
    remove_shared,
    remove_triggers,
)
from schedapp.engine.definitions.deploy.scheduled_jobs import undeclared_triggers
from schedapp.models import Calendar, Job, Pool, Schedule


def handle_leftover_jobs(deployment: Deployment, prune: bool) -> None:
    """Name them, or with `prune` delete them."""
    owned = Job.objects.live().filter(source__in=deployment.sources)
    renamed = {name for name, step in deployment.vacated if step is None}
    names = sorted(set(owned.values_list("name", flat=True)) - declared_names(deployment.files, "jobs") - renamed)
    if prune:
        remove_jobs(deployment, list(owned.select_related("revision").in_bulk(names, field_name="name").values()))
    else:
        deployment.result.leftovers += [("job", name) for name in names]


def handle_other_leftovers(deployment: Deployment, prune: bool) -> None:
    """The same, once the jobs are saved. Whatever something else still uses is kept, and named."""
    sources = deployment.sources
    undeclared = list(undeclared_triggers(sources, deployment.files))
    if prune:
        remove_triggers(deployment, undeclared)
    else:
        deployment.result.leftovers += [("trigger", str(trigger)) for trigger in undeclared]

    for model, kind in ((Schedule, "schedule"), (Calendar, "calendar"), (Pool, "pool")):
        kept = declared_names(deployment.files, f"{kind}s")
        for row in model.objects.filter(source__in=sources):
            if row.name in kept:
                continue
            if prune and not (dependent_triggers(row) if isinstance(row, Schedule) else first_user(row)):
                remove_shared(deployment, row)
            else:
                deployment.result.leftovers.append((kind, str(row)))
