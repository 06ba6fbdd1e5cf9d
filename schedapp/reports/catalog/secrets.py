"""Which secrets there are and which jobs name them. Never a value."""

from dataclasses import dataclass
from datetime import datetime

from schedapp.models import Job, Secret
from schedapp.models.references import jobs_by_secret
from schedapp.models.scope import TeamIds, of_teams


@dataclass(frozen=True)
class SecretInUse:
    name: str
    team: str | None  # For one that is not set, that of the first job which names it.
    is_set: bool  # False for one that jobs name and nobody has set.
    updated_at: datetime | None
    updated_by: str | None
    jobs: list[str]


def list_secrets(*choices: TeamIds) -> list[SecretInUse]:
    """Return those of the teams that are in every one of `choices`."""
    wanted, jobs, found = list(map(of_teams, choices)), jobs_by_secret(), {}
    teams = dict(Job.objects.live().filter(*wanted).values_list("name", "team__name"))
    for name in jobs.keys() - set(Secret.objects.values_list("name", flat=True)):
        if own := [job for job in jobs[name] if job in teams]:
            found[name] = SecretInUse(name, teams[own[0]], False, None, None, own)
    for name, team, at, by in Secret.objects.filter(*wanted).values_list(
        "name", "team__name", "updated_at", "updated_by"
    ):
        found[name] = SecretInUse(name, team, True, at, by, [job for job in jobs.get(name, []) if job in teams])
    return [found[name] for name in sorted(found)]
