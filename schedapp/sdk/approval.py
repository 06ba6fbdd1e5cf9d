"""A step that waits for a person."""

from __future__ import annotations

from schedapp.sdk.task import TaskTemplate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Approval(TaskTemplate):
    """Join it with `>>`. `options` are a step's keys, such as `timeout`; it takes none from a job or an environment."""

    def __init__(self, name: str = "approval", role: str = "operator", message: str = "", **options: Any) -> None:
        super().__init__(name, task_type="approval", **options)
        self.role, self.message = role, message

    def written(self) -> dict[str, Any]:
        return {**self.options, "approval": {"role": self.role, **({"message": self.message} if self.message else {})}}

    async def execute(self, **inputs: Any) -> Any:
        raise RuntimeError(f"{self.name} needs a person; to pass it locally, use with_runcontext(approve=True)")
