"""Joins tasks with `>>` into the steps of one job."""

from __future__ import annotations

from schedapp.sdk.options import Origin, one_or_many

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Task = Any  # A flow only stores and compares its tasks, so it does not depend on their class.
    Needs = dict[Task, list[Task]]

loose_flows: dict[Flow, None] = {}  # Those that nothing has taken in. Deploy makes jobs of them, too.


class Joinable:
    def __rshift__(self, later: Any) -> Flow:
        return _join(self, later)

    def __rrshift__(self, earlier: Any) -> Flow:
        return _join(earlier, self)


class Flow(Joinable):
    """Tasks, each with those that it needs. It points to the flow that it extends, so that `>>` copies nothing."""

    def __init__(self, added: Needs, extends: Flow | None = None) -> None:
        self._added, self._extends, self.origin = added, extends, Origin()
        needed = {need for needs in added.values() for need in needs}
        self.ends: list[Task] = [task for task in added if task not in needed]
        if extends and not added:
            self.ends = extends.ends

    @classmethod
    def of(cls, parts: Any) -> Flow:
        """Make one flow of a task, a flow, or a list of them side by side."""
        found: list[Needs] = []
        for part in one_or_many(parts):
            if isinstance(part, (list, tuple)):
                part = cls.of(part)
            if not isinstance(part, Joinable):
                raise TypeError(f">> joins tasks, not {part!r}; write their names without calling them")
            if isinstance(part, Flow):
                loose_flows.pop(part, None)
            found.append(part.needs if isinstance(part, Flow) else {part: []})
        return cls(_merged(found))

    @property
    def needs(self) -> Needs:
        if self._extends:
            links, flow = [self._added], self
            while flow._extends:
                flow = flow._extends
                links.append(flow._added)
            self._added, self._extends = _merged(links[::-1]), None
        return self._added


def _join(earlier: Any, later: Any) -> Flow:
    first = earlier if isinstance(earlier, Flow) else Flow.of(earlier)
    joined = Flow({task: needs or first.ends for task, needs in Flow.of(later).needs.items()}, first)
    loose_flows.pop(first, None)
    loose_flows[joined] = None
    return joined


def _merged(parts: list[Needs]) -> Needs:
    merged: dict[Task, dict[Task, None]] = {}
    for part in parts:
        for task, needs in part.items():
            merged.setdefault(task, {}).update(dict.fromkeys(needs))
    return {task: list(needs) for task, needs in merged.items()}
