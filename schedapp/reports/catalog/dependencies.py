"""Which jobs depend on which, by name."""

from dataclasses import dataclass
from typing import Literal

from schedapp.models import Job, Trigger
from schedapp.models.scope import Scope, TeamIds
from schedapp.reports.upcoming.chains.links import Links


@dataclass(frozen=True)
class Dependency:
    job: str
    depends_on: str
    through: Literal["after", "wait_for"]
    trigger: str | None  # The one that has the `after`.
    state: str  # How the other job's run must end.


def dependencies(job: Job | None = None, team_ids: TeamIds = None) -> list[Dependency]:
    """Return them all, or those of the jobs that are linked to this one, however far.

    With `team_ids`, keep the links that have a job of those teams at either end.
    """
    links = Links()
    wanted = links.connected_to(job.pk) if job else links.job_ids
    chosen = [link for link in links.all if link.job_id in wanted]
    if team_ids is not None:
        theirs = set(Scope(team_ids=team_ids).job_ids())
        chosen = [link for link in chosen if link.job_id in theirs or link.upstream_id in theirs]
    jobs = dict(Job.objects.filter(pk__any=list(wanted)).values_list("pk", "name"))
    triggers = Trigger.objects.filter(pk__any=[link.trigger_id for link in chosen if link.trigger_id])
    names: dict[int | None, str] = dict(triggers.values_list("pk", "name"))
    found = (
        Dependency(jobs[job_id], jobs[upstream_id], "after" if key else "wait_for", names.get(key), state)
        for upstream_id, job_id, key, state in chosen
    )
    return sorted(found, key=lambda each: (each.depends_on, each.job, each.trigger or ""))
