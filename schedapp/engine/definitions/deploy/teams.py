"""Who may deploy what, what a team's job may use, and moving a job from one team to another."""

from django.core.exceptions import PermissionDenied

from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.deploy.declared import plan_digest_of
from schedapp.engine.definitions.deploy.deployment import Deployment
from schedapp.engine.definitions.deploy.source_location import SourceLocation
from schedapp.engine.execution.outputs import forget_secrets
from schedapp.models import Attempt, Channel, Job, JobRevision, Reference, Secret, Team
from schedapp.models.attempt import lane, split_lane
from schedapp.models.bulk import save_fields
from schedapp.models.enums import Door
from schedapp.models.job import ReferenceKind
from schedapp.spec.events import FILES
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import NeedsConfirmation, did_you_mean
from schedapp.spec.step import BUNDLE_KEYS
from schedapp.timetable.wording import counted

CODE_NOT_HELD = "this server does not hold that code; deploy the job from its own file"


def team_named(deployment: Deployment, spec: JobSpec, location: SourceLocation) -> int | None:
    if spec.team is not None and spec.team not in deployment.teams:
        advice = did_you_mean(spec.team, list(deployment.teams)) or "; an administrator can create it"
        raise location.error(f"there is no team {spec.team!r}{advice}", "team")
    return deployment.teams[spec.team] if spec.team else None


def require_editor_of_declared(deployment: Deployment) -> None:
    """The actor must be an editor both where each job is and where it goes.

    That holds even if nothing would change, or a deploy would tell an outsider whether a guess is right.
    """
    actor = deployment.actor
    if not actor.is_held_to_teams:
        return
    names = {name for spec, _ in deployment.declared("jobs") for name in (spec.name, spec.renamed_from) if name}
    others = Job.objects.live().filter(name__any=names).exclude(actor.jobs_with(Role.EDITOR)).order_by("name")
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


def check_own_code(deployment: Deployment, revisions: list[tuple[JobRevision, SourceLocation]]) -> None:
    """A digest can stand only for code that this deploy brings, or that one of the actor's own jobs has had."""
    if not deployment.actor.is_held_to_teams:
        return
    named = {
        step[key]: (location, key)
        for revision, location in revisions
        for step in revision.steps
        for key in BUNDLE_KEYS
        if step.get(key) and step[key] not in deployment.sent_code
    }
    own = Reference.objects.filter(deployment.actor.jobs_with(Role.EDITOR, "revision__job__"), kind=ReferenceKind.CODE)
    held = set(own.filter(name__any=list(named)).values_list("name", flat=True)) if named else set()
    for digest, (location, key) in named.items():
        if digest not in held:
            raise location.error(CODE_NOT_HELD, key)


def check_can_watch_files(job: Job, location: SourceLocation) -> None:
    if job.team_id and Team.objects.filter(pk=job.team_id, uses_shared_workers=False).exists():
        raise location.error(
            "the team's jobs run only on its token workers, which cannot watch files. "
            "Use a `sensor` step on a schedule, or have the sender call a `webhook`",
            FILES,
        )


def set_team(deployment: Deployment, job: Job, spec: JobSpec, location: SourceLocation) -> None:
    """Put the job object in the team that it declares, and say what follows from that."""
    team_id, notices = team_named(deployment, spec, location), deployment.result.notices
    if team_id == job.team_id:
        return
    if job.pk:
        deployment.writes.call(_move_history, job.pk, team_id)
        readers = f"the team {spec.team}" if spec.team else "every viewer of the installation"
        notices.append(f"{spec.name} changes team, so {readers} can read its history and logs.")
        was_chosen_in_a_form = deployment.partial and deployment.actor.door in (Door.PAGE, Door.ADMIN)
        if not (team_id or was_chosen_in_a_form):
            deployment.made_public.append(f"{spec.name} names no team, so it would leave {job.team}.")
    if team_id and not spec.external and team_id in deployment.teams_without_workers:
        deployment.teams_without_workers.remove(team_id)  # Once is enough.
        notices.append(f"The team {spec.team} has no worker, so its jobs will wait until it gets one.")
    job.team_id = team_id


def confirm_made_public(deployment: Deployment, confirmed: bool) -> None:
    """A definition may only have forgotten the key, or be older than a team that was set by hand."""
    if deployment.made_public and not confirmed:
        first, *rest = deployment.made_public
        more = f" The same goes for {counted(len(rest), 'other job')}." if rest else ""
        raise NeedsConfirmation(f"{first} Every viewer could then read its history and logs.{more}")


def _move_history(job_id: int, team_id: int | None) -> None:
    """Its old revisions and unfinished attempts go with it, so none runs with the old team's workers or secrets."""
    revisions = list(JobRevision.objects.filter(job=job_id))
    for revision in revisions:
        revision.team_id, revision.plan_digest = team_id, plan_digest_of(revision.steps, revision.run_timeout, team_id)
    save_fields(revisions, ("team_id", "plan_digest"))
    forget_secrets(job_id)
    attempts = Attempt.objects.filter(run__job=job_id, run__finished_at=None, finished_at=None)
    for name in set(attempts.values_list("lane", flat=True)):
        attempts.filter(lane=name).update(lane=lane(*split_lane(name)._replace(team_id=team_id)))
