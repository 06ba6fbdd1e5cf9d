"""Tasks that wait a moment for a busy child of their kind. Quick steps free one sooner than another could start."""

from collections import deque
from dataclasses import dataclass, field

from schedapp.runner.launch import Site
from schedapp.runner.task import Task

PATIENCE_SECONDS = 0.01  # Less than starting Python takes.
STARTED_AT_ONCE = 2

Key = tuple[object, ...]


@dataclass(slots=True)
class _Line:
    grow_at: float
    tasks: deque[tuple[Task, Site]] = field(default_factory=deque)


class Lines:
    def __init__(self) -> None:
        self._lines: dict[Key, _Line] = {}

    def __contains__(self, key: Key) -> bool:
        return key in self._lines

    def join(self, key: Key, task: Task, site: Site, now: float) -> None:
        if key not in self._lines:
            self._lines[key] = _Line(now + PATIENCE_SECONDS)
        self._lines[key].tasks.append((task, site))

    def take(self, key: Key | None) -> tuple[Task, Site] | None:
        if key is None or key not in self._lines:
            return None
        tasks = self._lines[key].tasks
        if len(tasks) == 1:
            del self._lines[key]
        return tasks.popleft()

    def note_pace(self, key: Key | None, seconds_each: float, now: float) -> None:
        """A line that will be gone before another child could start needs none, however busy the machine is."""
        if key and (line := self._lines.get(key)) and seconds_each * len(line.tasks) < PATIENCE_SECONDS:
            line.grow_at = now + PATIENCE_SECONDS

    def leave(self, task_id: int) -> bool:
        """Returns whether the task was in a line."""
        for key, line in self._lines.items():
            for index, (task, _) in enumerate(line.tasks):
                if task.id == task_id:
                    line.tasks.rotate(-index)
                    self.take(key)
                    line.tasks.rotate(index)
                    return True
        return False

    def next_growth(self) -> float | None:
        return min(line.grow_at for line in self._lines.values()) if self._lines else None

    def out_of_patience(self, now: float) -> list[Key]:
        """The kinds that should get more children now. Each then waits again."""
        keys = [key for key, line in self._lines.items() if line.grow_at <= now]
        for key in keys:
            self._lines[key].grow_at = now + PATIENCE_SECONDS
        return keys
