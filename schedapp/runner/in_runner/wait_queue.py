"""Jobs that wait a moment for a busy warm process. Quick steps free one sooner than another could import their code."""

from collections import deque
from dataclasses import dataclass, field

from schedapp.runner.in_runner.job import Job

PATIENCE_SECONDS = 0.01
STARTED_AT_ONCE = 2

Key = tuple[object, ...]


@dataclass(slots=True)
class _Line:
    grow_at: float
    jobs: deque[Job] = field(default_factory=deque)


class WaitQueues:
    def __init__(self) -> None:
        self._lines: dict[Key, _Line] = {}

    def __contains__(self, key: Key) -> bool:
        return key in self._lines

    def join(self, key: Key, job: Job, now: float) -> None:
        if key not in self._lines:
            self._lines[key] = _Line(now + PATIENCE_SECONDS)
        self._lines[key].jobs.append(job)

    def take(self, key: Key | None) -> Job | None:
        if key is None or (line := self._lines.get(key)) is None:
            return None
        if len(line.jobs) == 1:
            del self._lines[key]
        return line.jobs.popleft()

    def leave(self, job: Job) -> None:
        key = job.launch.reuse_key
        assert key
        self._lines[key].jobs.remove(job)
        if not self._lines[key].jobs:
            del self._lines[key]

    def note_pace(self, key: Key, seconds_each: float, now: float) -> None:
        """A line that will be gone before another process could start needs none, however busy the machine is."""
        if (line := self._lines.get(key)) and seconds_each * len(line.jobs) < PATIENCE_SECONDS:
            line.grow_at = now + PATIENCE_SECONDS

    def growth_times(self) -> list[float]:
        return [line.grow_at for line in self._lines.values()]

    def out_of_patience(self, now: float) -> list[Key]:
        """The kinds that should get more processes now. Each then waits again."""
        keys = [key for key, line in self._lines.items() if line.grow_at <= now]
        for key in keys:
            self._lines[key].grow_at = now + PATIENCE_SECONDS
        return keys
