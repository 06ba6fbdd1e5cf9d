"""Who may deploy what, what a team's job may use, and moving a job from one team to another."""

from django.core.exceptions import PermissionDenied

from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.deploy.declared import digest_of
from schedapp.engine.definitions.deploy.deployment import Deployment, SourceLocation
from schedapp.models import Attempt, Channel, Job, JobRevision, Secret
from schedapp.models.attempt import lane, split_lane
from schedapp.models.bulk import save_fields
from schedapp.models.job import ReferenceKind
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import did_you_mean


def team_named(deployment: Deployment, spec: JobSpec, location: SourceLocation) -> int | None:
    if spec.team is not None and spec.team not in deployment.teams:
        advice = did_you_mean(spec.team, list(deployment.teams)) or "; an administrator can create it"
        raise location.error(f"there is no team {spec.team!r}{advice}", "team")
    return deployment.teams[spec.team] if spec.team else None


def require_editor_of_declared(deployment: Deployment) -> None:
    """The actor must be an editor both where each job is and where it goes.

    That holds even if nothing would change, or a deploy would tell an outsider whether a guess is right. It holds for
    a deleted job too, whose history goes with its name.
    """
    actor = deployment.actor
    if not actor.is_held_to_teams:
        return
    names = {name for spec, _ in deployment.declared("jobs") for name in (spec.name, spec.renamed_from) if name}
    others = Job.objects.filter(name__any=names).exclude(actor.jobs_with(Role.EDITOR)).order_by("name")
    for name, team_id in others.values_list("name", "team")[:1]:
        _require_editor(actor, team_id, f"The job {name} belongs to {'a' if team_id else 'no'} team.")
    for spec, location in deployment.declared("jobs"):
        advice = "" if spec.team else f"The job {spec.name} names no team; give it one with the key team."
        _require_editor(actor, team_named(deployment, spec, location), advice)


def _require_editor(actor: Actor, team_id: int | None, cause: str) -> None:
    try:
        actor.require(Role.EDITOR, team_id)
    except PermissionDenied as error:
        raise PermissionDenied(f"{cause} {error}".strip()) from None


def check_own_resources(revisions: list[tuple[JobRevision, SourceLocation]]) -> None:
    """Refuse another team's secret or channel. Whatever is set or moved later is refused when it is used."""
    owners = {
        ReferenceKind.SECRET: dict(Secret.objects.values_list("name", "team")),
        ReferenceKind.CHANNEL: dict(Channel.objects.exclude(team=None).values_list("name", "team")),
    }
    for revision, location in revisions:
        for kind, name in revision.referred_names():
            if (owner := owners.get(kind, {}).get(name, revision.team_id)) != revision.team_id:
                whose = "another team, and only that team's jobs" if owner else "no team, and only jobs of no team"
                raise location.error(f"the {kind} {name} belongs to {whose} can use it")


def move_history(job_id: int, team_id: int | None) -> None:
    """Its old revisions and unfinished attempts go with it, so none runs with the old team's workers or secrets."""
    revisions = list(JobRevision.objects.filter(job=job_id))
    for revision in revisions:
        revision.team_id, revision.plan_digest = team_id, digest_of(revision.steps, revision.run_timeout, team_id)
    save_fields(revisions, ("team_id", "plan_digest"))
    attempts = Attempt.objects.filter(run__job=job_id, run__finished_at=None, finished_at=None)
    for name in set(attempts.values_list("lane", flat=True)):
        attempts.filter(lane=name).update(lane=lane(*split_lane(name)._replace(team_id=team_id)))
