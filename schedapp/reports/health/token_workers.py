"""How each token worker is doing, whether or not it is running."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from schedapp.models import Process, TokenWorker
from schedapp.models.fields import to_micros
from schedapp.models.installation import TOKEN_WORKER_STALE_AFTER
from schedapp.models.queries.queue import absent_token_workers, running_by_worker
from schedapp.models.scope import TeamIds, of_teams
from schedapp.release import release

SILENT_AFTER = timedelta(minutes=2)  # Time enough for a restart.
_State = Literal["new", "running", "stopped", "silent", "refused", "revoked"]


@dataclass(frozen=True)
class WorkerStatus:
    """Its host, version and last contact are those of its latest process. `running` and `slots` count them all."""

    name: str
    team: str | None
    queues: list[str]
    state: _State
    host: str | None
    version: str | None
    running: int
    slots: int
    seen_at: datetime | None
    problem: str  # Why it needs attention, if it does.

    @property
    def has_other_version(self) -> bool:
        return self.version not in (None, release())


def worker_statuses(now: datetime, team_ids: TeamIds = None, **wanted: object) -> dict[TokenWorker, WorkerStatus]:
    workers = sorted(TokenWorker.objects.filter(of_teams(team_ids), **wanted).select_related("team"), key=str)
    if not workers:
        return {}
    processes, running = defaultdict(list), running_by_worker()
    for process in Process.objects.filter(token_worker__in=TokenWorker.objects.filter(**wanted)).order_by("seen_at"):
        processes[process.token_worker_id].append(process)
    alive = set(Process.objects.alive(now).values_list("name", flat=True))
    return {worker: _status(worker, processes[worker.name], alive, running, now) for worker in workers}


def statuses_of_absent(now: datetime, team_ids: TeamIds) -> list[WorkerStatus]:
    """While all is well this is one small query, however many workers there are."""
    names = absent_token_workers(to_micros(now - TOKEN_WORKER_STALE_AFTER))
    return list(worker_statuses(now, team_ids, pk__in=names).values()) if names else []


def _status(
    worker: TokenWorker, processes: list[Process], alive: set[str], running: dict[str, int], now: datetime
) -> WorkerStatus:
    latest = processes[-1] if processes and processes[-1].seen_at >= worker.created_at else None
    slots = sum(process.slots for process in processes if process.name in alive)
    state, problem = _state_and_problem(worker, latest, bool(slots), now)
    return WorkerStatus(
        name=worker.name,
        team=worker.team.name if worker.team else None,
        queues=worker.queues,
        state=state,
        host=latest.host if latest else None,
        version=latest.version if latest else None,
        running=sum(running.get(process.name, 0) for process in processes),
        slots=slots,
        seen_at=latest.seen_at if latest else None,
        problem=problem,
    )


def _state_and_problem(
    worker: TokenWorker, latest: Process | None, is_alive: bool, now: datetime
) -> tuple[_State, str]:
    if worker.revoked_at:
        return "revoked", ""
    if is_alive:
        return "running", ""
    if worker.refusal:
        return "refused", worker.refusal
    if latest is None:
        return "new", ""
    state: _State = "stopped" if latest.stopped else "silent"
    if now - latest.seen_at <= SILENT_AFTER or latest.interruptible:  # An interruptible one may vanish at any time.
        return state, ""
    what = "was stopped" if latest.stopped else "has not been heard from"
    advice = "Start it, or revoke it if it is not coming back."
    return state, f"The worker on {latest.host} {what}. It serves: {', '.join(worker.queues)}. {advice}"
