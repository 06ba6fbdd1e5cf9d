"""Joins tasks with `>>` into the steps of one job."""

from __future__ import annotations

from schedapp.sdk.options import Origin, one_or_many

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from schedapp.sdk.task import TaskTemplate

loose_flows: dict[Flow, None] = {}  # Those that nothing has taken in. Deploy makes jobs of them, too.


class Joinable:
    def __rshift__(self, later: Any) -> Flow:
        return Flow.of(self).then(Flow.of(later))

    def __rrshift__(self, earlier: Any) -> Flow:
        return Flow.of(earlier).then(Flow.of(self))


class Flow(Joinable):
    """Tasks, each with those that it needs."""

    def __init__(self, needs: dict[TaskTemplate, list[TaskTemplate]]) -> None:
        self.needs, self.origin = needs, Origin()

    @classmethod
    def of(cls, parts: Any) -> Flow:
        """A task or a flow, or a list of them side by side."""
        needs: dict[Any, list[Any]] = {}
        for part in one_or_many(parts):
            if isinstance(part, (list, tuple)):
                part = cls.of(part)
            if not isinstance(part, Joinable):
                raise TypeError(f">> joins tasks, not {part!r}; write their names without calling them")
            if isinstance(part, Flow):
                loose_flows.pop(part, None)
            for task, earlier in part.needs.items() if isinstance(part, Flow) else [(part, [])]:
                needs[task] = list(dict.fromkeys([*needs.get(task, []), *earlier]))
        return cls(needs)

    @property
    def ends(self) -> list[TaskTemplate]:
        needed = {need for needs in self.needs.values() for need in needs}
        return [task for task in self.needs if task not in needed]

    def then(self, later: Flow) -> Flow:
        ends = self.ends
        joined = Flow.of([self, Flow({task: needs or ends for task, needs in later.needs.items()})])
        loose_flows[joined] = None
        return joined
