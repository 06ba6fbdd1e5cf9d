"""What can make a run wait for a slot: its pools, and the workers that serve its queues."""

import json
from collections import defaultdict
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from schedapp.models import Pool, Process
from schedapp.models.attempt import lane, split_lane
from schedapp.models.installation import Claimant, named_queues
from schedapp.models.queries.upcoming import placed_triggers
from schedapp.reports.upcoming.planned import definitions_version
from schedapp.spec.step_kinds import kind_of

_DEFAULT_LANE = lane("default", None, interruptible=False)


class LimitKind(StrEnum):
    POOL = "pool"
    QUEUE = "queue"


class Limit(NamedTuple):
    kind: LimitKind
    name: str  # Queues that share their workers are one limit, and are all named.
    slots: int
    trigger_ids: set[int]


def limits_on(trigger_ids: set[int], workers: list[Process]) -> list[Limit]:
    """Return the pools and then the queues that these triggers use. With no worker at all, queues are left out."""
    by_lane = {name: ids & trigger_ids for name, ids in _triggers_by_lane(definitions_version()).items()}
    unplaced = trigger_ids.difference(*by_lane.values())
    unplaced |= by_lane.get(_DEFAULT_LANE, set())
    by_lane[_DEFAULT_LANE] = unplaced
    by_lane = {name: ids for name, ids in by_lane.items() if ids}
    return _pools(by_lane) + (_queues(by_lane, workers) if workers else [])


def _pools(by_lane: dict[str, set[int]]) -> list[Limit]:
    by_pool: dict[str, set[int]] = defaultdict(set)
    for name, ids in by_lane.items():
        if pool := split_lane(name).pool:
            by_pool[pool] |= ids
    pools = Pool.objects.filter(name__in=by_pool).order_by("name") if by_pool else ()
    return [Limit(LimitKind.POOL, pool.name, pool.slots, by_pool[pool.name]) for pool in pools]


def _queues(by_lane: dict[str, set[int]], workers: list[Process]) -> list[Limit]:
    """Each lane's workers must also carry every lane that has no other. So must all of those workers together."""
    leaves = named_queues()
    served_by = {
        name: frozenset(each for each in workers if Claimant.of(each, leaves).serves(name)) for name in by_lane
    }
    teams, limits = set(served_by.values()), []
    overlapping = [team for team in teams if any(team & other for other in teams - {team})]
    for team in teams | {frozenset[Process]().union(*overlapping)}:
        if names := [name for name, theirs in served_by.items() if theirs <= team and bool(theirs) == bool(team)]:
            queues = ", ".join(sorted({split_lane(name).queue for name in names}))
            ids = set[int]().union(*(by_lane[name] for name in names))
            limits.append(Limit(LimitKind.QUEUE, queues, sum(worker.slots for worker in team), ids))
    return sorted(limits, key=lambda limit: (len(limit.trigger_ids), limit.name))


@lru_cache(maxsize=1)
def _triggers_by_lane(version: object) -> dict[str, set[int]]:
    """A trigger that is not here has all its steps in the default lane."""
    found = defaultdict(set)
    for trigger_id, steps, overrides, team_id in placed_triggers():
        for name in _lanes(steps, overrides, team_id):
            found[name].add(trigger_id)
    return found


@lru_cache(maxsize=16_384)
def _lanes(steps: str, overrides: str, team_id: int | None) -> set[str]:
    """This reads the stored steps as they are, since validating those of 10,000 jobs would take seconds."""
    claimed = (step for step in json.loads(steps) if (kind := kind_of(step)) and kind.takes_slot)
    placed = (step | json.loads(overrides) for step in claimed)
    return {
        lane(step.get("queue", "default"), step.get("pool"), bool(step.get("interruptible")), team_id)
        for step in placed
    }
