"""Secrets and channels have one set of names for all teams, so this keeps each team to its own."""

from schedapp.engine.access import Actor
from schedapp.models import Channel, Job, Secret, Team
from schedapp.spec.problems import Conflict


def refuse_other_owner(stored: Secret | Channel, team: Team | None) -> None:
    if stored.team != team:
        owner = f"the team {stored.team}" if stored.team else "no team"
        raise Conflict(f"there is already a {stored._meta.model_name} with this name, which belongs to {owner}", "name")


def refuse_name_in_use(job_names: list[str], team: Team | None, actor: Actor) -> None:
    """Taking a name that others' jobs already use would stop their deploys. An administrator may, to hand it over."""
    if not actor.is_admin and Job.objects.filter(name__any=job_names).exclude(team=team).exists():
        raise Conflict("a job outside the team already uses this name; choose another", "name")
