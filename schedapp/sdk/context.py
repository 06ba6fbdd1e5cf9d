"""What a task can learn about the attempt that it runs in."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from datetime import datetime

from schedapp.sdk.options import Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Context(Value):
    """Times are in UTC. `mode` is `local` under `schedapp.run`, where `run_id` is 0, and otherwise `remote`."""

    def __init__(self, facts: dict[str, Any], mode: str) -> None:
        self.job: str = facts["job"]
        self.step: str = facts["step"]
        self.run_id: int = facts["run_id"]
        self.attempt: int = facts["attempt"]
        self.scheduled_for = self.interval_end = datetime.fromisoformat(facts["scheduled_for"])
        self.interval_start = datetime.fromisoformat(facts["interval_start"])
        self.inputs: dict[str, Any] = facts["inputs"]
        self.outputs: dict[str, Any] = facts["outputs"]  # Of the steps that it needs, and the jobs that it follows.
        self.item: Any = facts.get("item")  # In a fan-out.
        self.labels: dict[str, str] = facts["labels"]
        self.annotations: dict[str, str] = facts["annotations"]
        self.custom_context: dict[str, str] = facts["custom_context"]
        self.mode = mode


local_context: ContextVar[Context | None] = ContextVar("schedapp_context", default=None)
local_runs: list[Context] = []  # For threads that a task starts, which inherit no context variables.


def ctx() -> Context | None:
    """Return the current attempt, also in the tasks and threads that a task calls. None outside a run."""
    if context := local_context.get() or next(reversed(local_runs), None):
        return context
    facts = getattr(sys.modules.get("schedapp_attempt"), "context", None)
    return Context(facts, "remote") if facts else None
