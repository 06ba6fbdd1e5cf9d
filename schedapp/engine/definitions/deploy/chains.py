"""Checks and records which jobs each `after` names. They must exist, stay, and form no cycle."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from schedapp.engine.definitions.deploy.deployment import Deployment
from schedapp.engine.definitions.deploy.source_location import SourceLocation
from schedapp.models import Follow, Handover, Job, Trigger
from schedapp.spec.events import AFTER
from schedapp.spec.problems import InvalidInput, did_you_mean


def deploy_chains(deployment: Deployment, declared: list[Job]) -> None:
    """Plan the links of the triggers that have an `after`, or had one. `declared` are the jobs as they will be."""
    if deployment.chained:
        links = check_chains(deployment.chained, declared, deployment.gone_jobs, deployment.gone_triggers)
        deployment.writes.call(_save, [trigger.pk for trigger, _ in deployment.chained], links)


def check_chains(
    chained: list[tuple[Trigger, SourceLocation | None]], declared: list[Job], gone_jobs: set[str], gone: set[int]
) -> list[Follow]:
    """Return the unsaved links of these triggers, or raise. `gone` are the ids of triggers that are being deleted."""
    names = {name for trigger, _ in chained for name in _followed(trigger)}
    ids = dict(Job.objects.live().filter(name__any=names - gone_jobs).values_list("name", "pk"))
    ids |= {job.name: job.pk for job in declared}
    links = []
    for trigger, location in chained:
        for name in _followed(trigger):
            if name not in ids:
                known = {*Job.objects.live().values_list("name", flat=True)[:2000], *ids} - gone_jobs
                advice = did_you_mean(name, sorted(known)) or "; deploy it first, or with this"
                raise _error(f"there is no job {name!r}{advice}", location)
            state = trigger.definition[AFTER].get("state", "succeeded")
            links.append(Follow(trigger_id=trigger.pk, job_id=ids[name], state=state))
    _refuse_cycles(chained, ids, gone)
    return links


def _refuse_cycles(chained: list[tuple[Trigger, SourceLocation | None]], ids: dict[str, int], gone: set[int]) -> None:
    replaced, followed = gone | {trigger.pk for trigger, _ in chained}, defaultdict[int, list[int]](list)
    for trigger_id, job_id, other_id in Follow.objects.values_list("trigger", "trigger__job", "job"):
        if trigger_id not in replaced:
            followed[job_id].append(other_id)
    locations = {}
    for trigger, location in chained:
        for name in _followed(trigger):
            followed[trigger.job_id].append(ids[name])
            locations[trigger.job_id, ids[name]] = location
    try:
        TopologicalSorter(followed).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        names = dict(Job.objects.filter(pk__any=cycle).values_list("pk", "name")) | {key: n for n, key in ids.items()}
        location = next(locations[link] for link in pairwise(cycle) if link in locations)
        path = " after ".join(names[key] for key in cycle)
        raise _error(f"these jobs would start each other for ever: {path}; remove one link", location) from None


def _followed(trigger: Trigger) -> list[str]:
    return list(trigger.definition.get(AFTER, {}).get("jobs", ()))


def _error(message: str, location: SourceLocation | None) -> InvalidInput:
    return location.error(message, AFTER) if location else InvalidInput(message, AFTER)


def _save(trigger_ids: list[int], links: list[Follow]) -> None:
    """An end that a trigger holds stays with it, unless it no longer follows that job in that state."""
    new = {(link.trigger_id, link.job_id, link.state): link for link in links}
    for old in Follow.objects.filter(trigger__id__any=trigger_ids):
        if not new.pop((old.trigger_id, old.job_id, old.state), None):
            Handover.objects.filter(trigger=old.trigger_id, run=None, upstream__job=old.job_id).delete()
            old.delete()
    Follow.objects.bulk_create(new.values())


def forget_links(trigger_ids: list[int]) -> None:
    _save(trigger_ids, [])


def check_still_followed(deployment: Deployment) -> None:
    """A renamed job is refused too, since its followers read its output by name."""
    if deployment.gone_jobs:
        for link in Follow.objects.select_related("trigger__job").order_by("id"):
            if gone := sorted(deployment.gone_jobs.intersection(_followed(link.trigger))):
                advice = "change its after in the same deploy, or delete that trigger first"
                raise InvalidInput(f"{link.trigger} follows {gone[0]}, which would be gone; {advice}")
