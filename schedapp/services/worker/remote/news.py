"""Works out which waiting token workers have a reason to get in touch. It only reads."""

from collections import defaultdict
from dataclasses import dataclass, field

from schedapp.engine.execution.claim import open_lanes
from schedapp.models import Process
from schedapp.models.attempt import split_lane
from schedapp.models.installation import ANY_QUEUE, Claimant, named_queues
from schedapp.models.queries.queue import count_queued, queued_lanes, running_by_worker, stops_asked
from schedapp.runner.task import Claim


@dataclass(eq=False)
class Listener:
    """One request for news."""

    claimant: Claimant
    slots: int  # 0 while it drains.
    known_stops: set[str]  # The ids of the attempts that it has been told to stop already.

    @classmethod
    def of(cls, process: Process, query: dict[str, str]) -> "Listener":
        claimant = Claimant.of(process, named_queues() if ANY_QUEUE in process.queues else frozenset())
        return cls(claimant, 0 if query.get("draining") else process.slots, set(query.get("stopping", "").split(",")))


@dataclass
class News:
    has_work: bool = False
    stops: dict[Claim, str] = field(default_factory=dict)


def news_for(listeners: list[Listener]) -> dict[Listener, News]:
    """Work goes to only as many as it takes, so that one run does not bring a whole fleet to the write lock."""
    found = {listener: News(has_work=True) for listener in _listeners_to_wake(listeners)}
    stops = defaultdict[str, dict[Claim, str]](dict)
    for worker, attempt_id, token, stop in stops_asked():
        stops[worker][attempt_id, token] = stop
    for listener in listeners if stops else ():
        its = stops[listener.claimant.name]
        if listener in found or any(str(attempt_id) not in listener.known_stops for attempt_id, _ in its):
            found.setdefault(listener, News()).stops = its
    return found


def _listeners_to_wake(listeners: list[Listener]) -> set[Listener]:
    able = {lane: [each for each in listeners if each.claimant.serves(lane)] for lane in queued_lanes()}
    running = running_by_worker() if any(able.values()) else {}
    needed = set[Listener]()
    for lane, serving in able.items():
        busy = {each: running.get(each.claimant.name, 0) for each in reversed(serving)}
        if not (free := {each: each.slots - count for each, count in busy.items() if each.slots > count}):
            continue
        lanes, pools = open_lanes(serving[0].claimant)
        most = min(sum(free.values()), pools.get(split_lane(lane).pool, 2**31))
        waiting = count_queued(lane, most) if lane in lanes else 0
        # The least busy go first. Among those the latest, which is the least likely to have died since it asked.
        for each in sorted(free, key=busy.__getitem__):
            if waiting > 0:
                needed.add(each)
                waiting -= free[each]
    return needed
