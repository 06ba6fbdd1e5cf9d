"""Adds and revokes the workers that reach the server with a token."""

import secrets
from datetime import datetime
from typing import Annotated

from pydantic import Field

from schedapp.engine import audit
from schedapp.engine.access import Actor
from schedapp.engine.accounts.teams import owning_team
from schedapp.engine.heartbeats import forget_host
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import wake
from schedapp.environment import WORKER_TOKEN_PREFIX
from schedapp.models import Attempt, TokenWorker
from schedapp.models.account import credential_digest
from schedapp.models.enums import ProcessRole
from schedapp.models.installation import ANY_QUEUE
from schedapp.spec.base import ListedName, Name, OneOrMany, Spec, Text, matching
from schedapp.spec.problems import Conflict, NotFound, did_you_mean
from schedapp.timetable.wording import counted

# It names a folder on the worker's machine.
_WorkerName = Annotated[Text, matching(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", "use up to 100 letters, digits and . _ -")]


class NewWorker(Spec):
    name: _WorkerName
    queues: Annotated[list[Text], OneOrMany, Field(max_length=100)] = Field(default_factory=list)
    team: Name | None = None


class _Queue(Spec):
    queues: ListedName


def add_worker(wanted: NewWorker, actor: Actor, now: datetime) -> tuple[TokenWorker, str]:
    """Return the worker and its token. Named after a revoked worker of its team, it can adopt that one's jobs."""
    names = dict.fromkeys(name.strip() for names in wanted.queues for name in names.split(",")) or ["default"]
    queues = [name if name == ANY_QUEUE else _Queue.parse({"queues": name}).queues for name in names]
    token = f"{WORKER_TOKEN_PREFIX}{secrets.token_urlsafe(32)}"
    with write_transaction():
        team = owning_team(wanted.team)
        actor.require_manager(team.pk if team else None)
        earlier = TokenWorker.objects.filter(name__iexact=wanted.name).first()
        if earlier and not earlier.revoked_at:
            raise Conflict(f"there is already a worker {earlier}; to replace its token, revoke it first", "name")
        if earlier and not actor.manages(earlier.team_id):
            raise Conflict(f"{earlier} was the name of somebody else's worker; choose another", "name")
        if earlier and earlier.team != team:
            _forget_processes(earlier)
        name = earlier.name if earlier else wanted.name
        worker = TokenWorker(name, credential_digest(token), queues, team=team, created_at=now)
        worker.save()
        audit.record(actor, now, "worker.added", worker, after={"queues": queues, "team": team and team.name})
    return worker, token


def _forget_processes(earlier: TokenWorker) -> None:
    """A worker can report on whatever its name has claimed, and fetch its code, which another team's must not."""
    if Attempt.objects.running().filter(worker__in=earlier.processes.values("name")).exists():
        raise Conflict(f"{earlier} still has running steps from before; give those up, or choose another name", "name")
    earlier.processes.all().delete()


def revoke_worker(name: str, actor: Actor, now: datetime) -> int:
    """Return how many attempts it was running. They keep their places, since nothing shows that they have ended."""
    with write_transaction():
        worker = TokenWorker.objects.filter(name__iexact=name).first()
        if (not worker or worker.revoked_at) and forget_host(name, actor, now):
            return 0
        if not worker:
            names = list(TokenWorker.objects.filter(revoked_at=None).values_list("name", flat=True))
            raise NotFound(f"there is no worker {name!r}{did_you_mean(name, names)}")
        actor.require_manager(worker.team_id)
        if worker.revoked_at is None:
            worker.revoked_at = now
            worker.save(update_fields=["revoked_at"])
            worker.processes.update(stopped=True)
            audit.record(actor, now, "worker.revoked", worker, before={"queues": worker.queues})
            wake(ProcessRole.WORKER)
        return Attempt.objects.running().filter(worker__in=worker.processes.values("name")).update(lease_until=now)


def describe_revocation(name: str, running: int) -> str:
    if not running:
        return f"Revoked {name}."
    return (
        f"Revoked {name}. Its {counted(running, 'running step')} will be out of touch until given up, "
        "which you can do on each run's page once you know that the step has ended."
    )


def worker_for_token(token: str) -> TokenWorker | None:
    """Return its worker, even if that has been revoked."""
    return TokenWorker.objects.filter(digest=credential_digest(token)).first()
