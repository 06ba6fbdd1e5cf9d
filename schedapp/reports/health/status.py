"""Whether the installation can do its work: its processes, queues and pools."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from django.db.models import Count, QuerySet

from schedapp.models import Attempt, Pool, Process, Team, sql
from schedapp.models.attempt import split_lane
from schedapp.models.compiled import compiled
from schedapp.models.disk import database_disk
from schedapp.models.enums import AttemptState, ProcessRole
from schedapp.models.installation import ANY_QUEUE, Claimant, named_queues
from schedapp.models.queries.queue import queued_lanes, running_by_worker

NO_SCHEDULER = "No scheduler is running, so nothing fires."
_NEAR_RESERVE = 1.2  # Removing logs keeps the free space just above the reserve.


@dataclass(frozen=True)
class QueueStatus:
    name: str
    queued: int
    running: int
    workers: int
    slots: int


@dataclass(frozen=True)
class PoolStatus:
    name: str
    slots: int
    running: int
    queued: int


class AttemptCounts(NamedTuple):
    by_queue: Counter[tuple[int | None, str]]  # By team, and then name.
    by_pool: Counter[str]


@compiled
def _alive_processes(now: datetime) -> QuerySet[Process]:
    return Process.objects.alive(now).order_by("role", "name")


class Fleet:
    """The processes, queues and pools at `now`. Each part is read once, and only if asked for."""

    def __init__(self, now: datetime) -> None:
        self.now = now

    @cached_property
    def processes(self) -> list[Process]:
        return _alive_processes(self.now)

    @cached_property
    def roles(self) -> set[str]:
        """Every page asks which are running, and must not load a large fleet's processes to find out."""
        if "processes" in vars(self):
            return {process.role for process in self.processes}
        return set(Process.objects.alive(self.now).values_list("role", flat=True).distinct())

    @property
    def is_ticking(self) -> bool:
        return ProcessRole.SCHEDULER in self.roles

    @cached_property
    def workers(self) -> list[tuple[Process, Claimant]]:
        workers = [process for process in self.processes if process.role == ProcessRole.WORKER]
        named = named_queues() if workers else frozenset()
        return [(process, Claimant.of(process, named)) for process in workers]

    def serving(self, lane: str) -> list[Process]:
        return [process for process, claimant in self.workers if claimant.serves(lane)]

    @cached_property
    def running_by_worker(self) -> dict[str, int]:
        return running_by_worker()

    @cached_property
    def pool_sizes(self) -> dict[str, int]:
        return dict(Pool.objects.order_by("name").values_list("name", "slots"))

    @cached_property
    def running(self) -> AttemptCounts:
        return _count(AttemptState.RUNNING)

    @cached_property
    def queued(self) -> AttemptCounts:
        return _count(AttemptState.QUEUED)

    def process_loads(self) -> list[tuple[Process, int]]:
        """Return each process with the number of attempts that it is running."""
        return [(process, self.running_by_worker.get(process.name, 0)) for process in self.processes]

    def direct_loads(self) -> list[tuple[Process, int]]:
        """The same without token workers."""
        return [(process, running) for process, running in self.process_loads() if not process.token_worker_id]

    def queues(self) -> list[QueueStatus]:
        """A team that has only its own workers has queues of its own, named as in `data/default`."""
        teams = Team.objects.filter(uses_shared_workers=False)
        apart: dict[int | None, str] = dict(teams.values_list("pk", "name"))
        served = {(process.team_id, queue) for process, _ in self.workers for queue in process.queues}
        keys = {(None, "default"), *self.queued.by_queue, *self.running.by_queue, *served}
        statuses = []
        for team, queue in sorted({(apart.get(team_id, ""), queue) for team_id, queue in keys if queue != ANY_QUEUE}):
            own = [key for key in keys if (apart.get(key[0], ""), key[1]) == (team, queue)]
            queued, running = (sum(counts.by_queue[key] for key in own) for counts in (self.queued, self.running))
            slots = [
                process.slots
                for process, claimant in self.workers
                if apart.get(process.team_id, "") == team and claimant.takes_queue(queue)
            ]
            statuses.append(QueueStatus(f"{team}/{queue}" if team else queue, queued, running, len(slots), sum(slots)))
        return statuses

    def pools(self) -> list[PoolStatus]:
        return [
            PoolStatus(name, size, self.running.by_pool[name], self.queued.by_pool[name])
            for name, size in self.pool_sizes.items()
        ]


def _count(state: AttemptState) -> AttemptCounts:
    counts = AttemptCounts(Counter(), Counter())
    for lane, count in Attempt.objects.filter(state=state).values_list("lane").annotate(total=Count("*")):
        queue, pool, _, team_id, _ = split_lane(lane)
        counts.by_queue[team_id, queue] += count
        counts.by_pool[pool] += count
    return counts


def no_worker_of_team(queue: str, team_id: int) -> str:
    team = Team.objects.get(pk=team_id)
    if team.uses_shared_workers:
        return f"Neither a worker of the team {team} nor a shared one serves the queue {queue}."
    return (
        f"No worker of the team {team} serves the queue {queue}. Its jobs run only on its own workers, "
        "unless an administrator lets it use the shared ones."
    )


def warnings(now: datetime) -> list[str]:
    """Return the sentences for the banner on every page."""
    fleet = Fleet(now)
    lanes = [split_lane(lane) for lane in queued_lanes() if not fleet.serving(lane)]
    unserved = sorted({(lane.team_id or 0, lane.queue) for lane in lanes if not lane.worker})  # Runs say who is away.
    found = [] if fleet.is_ticking else [NO_SCHEDULER]
    for team_id, queue in unserved[:3]:
        whose = f" of the team {Team.objects.get(pk=team_id)}" if team_id else ""
        found.append(f"No worker{whose} serves the queue {queue}, and runs are waiting in it.")
    if not unserved and ProcessRole.WORKER not in fleet.roles:
        found.append("No worker is running, so nothing will start.")
    if not sql.is_postgres() and (disk := database_disk()).free < disk.reserve * _NEAR_RESERVE:
        found.append(
            f"The database's disk has only {disk.free // 1_000_000} MB free. The oldest logs are removed to keep "
            f"{disk.reserve // 1_000_000} MB free, and work stops if the disk fills all the same."
        )
    return found
