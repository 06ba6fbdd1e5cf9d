"""Jobs that wait a moment for a busy warm process. Quick steps free one sooner than another could import their code."""

from collections import deque
from dataclasses import dataclass, field

from schedapp.runner.in_runner.job import Job

STARTED_AT_ONCE = 2  # Busy processes of one kind, beyond which a job queues instead of starting another.

Key = tuple[object, ...]


@dataclass(slots=True)
class _Queue:
    grow_at: float  # When it gets more processes, unless it is empty by then.
    start_cost: float
    jobs: deque[Job] = field(default_factory=deque)


class WaitQueues:
    def __init__(self) -> None:
        self._queues: dict[Key, _Queue] = {}

    def __contains__(self, key: Key) -> bool:
        return key in self._queues

    def join(self, key: Key, job: Job, now: float) -> None:
        cost = job.launch.start_cost
        self._queues.setdefault(key, _Queue(now + cost, cost)).jobs.append(job)

    def take(self, key: Key) -> Job | None:
        if (queue := self._queues.get(key)) is None:
            return None
        if len(queue.jobs) == 1:
            del self._queues[key]
        return queue.jobs.popleft()

    def leave(self, job: Job) -> None:
        key = job.launch.reuse_key
        assert key
        self._queues[key].jobs.remove(job)
        if not self._queues[key].jobs:
            del self._queues[key]

    def note_pace(self, key: Key, seconds_each: float, now: float) -> None:
        """Put off growing a queue that will be empty before another process could start."""
        if (queue := self._queues.get(key)) and seconds_each * len(queue.jobs) < queue.start_cost:
            queue.grow_at = now + queue.start_cost

    def growth_times(self) -> list[float]:
        return [queue.grow_at for queue in self._queues.values()]

    def due_to_grow(self, now: float) -> list[Key]:
        """Return the keys whose queues should get more processes now, and restart their timers."""
        keys = [key for key, queue in self._queues.items() if queue.grow_at <= now]
        for key in keys:
            self._queues[key].grow_at = now + self._queues[key].start_cost
        return keys
