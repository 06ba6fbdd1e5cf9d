"""Joins tasks with `>>` into the steps of one job."""

from __future__ import annotations

from schedapp.sdk.options import Origin, one_or_many

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Task = Any  # A flow only stores and compares its tasks, so it does not depend on their class.
    Needs = dict[Task, list[Task]]

loose_flows: dict[Flow, None] = {}  # Flows that are part of no job or longer flow. Deploy makes jobs of them too.


class Joinable:
    def __rshift__(self, later: Any) -> Flow:
        return _join(self, later)

    def __rrshift__(self, earlier: Any) -> Flow:
        return _join(earlier, self)


class Flow(Joinable):
    """Tasks, each with those that it needs. `ends` are those that the next `>>` follows."""

    def __init__(self, needs: Needs, ends: list[Task]) -> None:
        self.needs, self.ends, self.origin = needs, ends, Origin()

    def __iter__(self) -> Any:
        raise TypeError(">> and .map declare the steps of a job, and run nothing; inside a task, use a loop")

    @classmethod
    def of(cls, parts: Any) -> Flow:
        """Make one flow of a task, a flow, or a list of them side by side."""
        needs: Needs = {}
        for part in one_or_many(parts):
            if isinstance(part, (list, tuple)):
                part = cls.of(part)
            if not isinstance(part, Joinable):
                raise TypeError(f">> joins tasks, not {part!r}; write their names without calling them")
            if isinstance(part, Flow):
                loose_flows.pop(part, None)
            _add(needs, part.needs if isinstance(part, Flow) else {part: []})
        return cls(needs, _ends(needs))


def _join(earlier: Any, later: Any) -> Flow:
    first = earlier if isinstance(earlier, Flow) else Flow.of(earlier)
    added = {task: needs or first.ends for task, needs in Flow.of(later).needs.items()}
    joined = Flow(first.needs.copy(), _ends(added) if added else first.ends)
    _add(joined.needs, added)
    loose_flows.pop(first, None)
    loose_flows[joined] = None
    return joined


def fan_out(task: Task, source: Any) -> Flow:
    """Return a flow that ends with the task, whose `for_each` is the list, the input or the step that is given."""
    if isinstance(source, Joinable):
        flow = Flow.of(source)
        if len(flow.ends) != 1:
            raise ValueError(f"{task.name}.map goes over the output of one task, and was given {len(flow.ends)}")
        task.options["for_each"] = flow.ends[0].step_name
        return _join(flow, task)
    if source is not None:
        task.options["for_each"] = {"input": source} if isinstance(source, str) else list(source)
    flow = Flow.of(task)
    loose_flows[flow] = None
    return flow


def source_of(task: Task, needs: list[Task], options: dict[str, Any]) -> Any:
    """Return a step's `for_each`, or None. After `.map()` with no list or input, that is the step before it."""
    if task.unmapped is task or "for_each" in options:
        return options.get("for_each")
    if len(needs) != 1:
        raise ValueError(f"{task.name}.map() needs one list: give it a task, a list or an input's name")
    return needs[0].step_name


def name_in(source: Any) -> str | None:
    """Return the step or the input that a `for_each` names."""
    return source.get("input") if isinstance(source, dict) else source if isinstance(source, str) else None


def _add(needs: Needs, more: Needs) -> None:
    for task, earlier in more.items():
        needs[task] = list(dict.fromkeys([*needs.get(task, ()), *earlier]))


def _ends(needs: Needs) -> list[Task]:
    needed = {need for earlier in needs.values() for need in earlier}
    return [task for task in needs if task not in needed]
