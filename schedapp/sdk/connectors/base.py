"""What a connector is: three calls, and what they exchange."""

from __future__ import annotations

import dataclasses
import json
from abc import ABC, abstractmethod
from enum import Enum
from typing import Any, NamedTuple

from schedapp.runner.values import plain
from schedapp.sdk.annotations import native
from schedapp.sdk.task import TaskTemplate


class ConnectorFailed(RuntimeError):
    """The remote work failed, or was aborted."""


class Phase(Enum):
    QUEUED = "queued"
    INITIALIZING = "initializing"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    ABORTED = "aborted"

    @property
    def is_terminal(self) -> bool:
        return self in (Phase.SUCCEEDED, Phase.FAILED, Phase.ABORTED)


class TaskLog(NamedTuple):
    name: str
    uri: str


@dataclasses.dataclass
class Resource:
    """How the remote work stands."""

    phase: Phase
    message: str | None = None
    log_links: list[TaskLog] | None = None
    outputs: dict[str, Any] | None = None


class ResourceMeta:
    """All that `get` and `delete` need to find the work. It must fit JSON, and is stored encrypted."""

    def __new__(cls, *values: Any, **named: Any) -> Any:
        return super().__new__(_as_dataclass(cls))

    def encode(self) -> bytes:
        return json.dumps(plain(self) if dataclasses.is_dataclass(self) else {}).encode()

    @classmethod
    def decode(cls, data: bytes) -> Any:
        return cls() if cls is ResourceMeta else native(json.loads(data), _as_dataclass(cls))


def _as_dataclass(kind: Any) -> Any:
    """Make a handle's class a dataclass at first use, so that it may still carry `@dataclass` with its own options."""
    for base in reversed(kind.__mro__):
        if issubclass(base, ResourceMeta) and base is not ResourceMeta and "__dataclass_fields__" not in vars(base):
            dataclasses.dataclass(base)
    return kind


class AsyncConnector(ABC):
    """Each call also gets the task's secrets as keywords, and may happen in a different process."""

    name = "Async connector"
    task_type_name: str
    task_type_version = 0
    metadata_type: type[ResourceMeta]

    @abstractmethod
    async def create(
        self, task_template: TaskTemplate, output_prefix: str, inputs: dict[str, Any] | None = None, **kwargs: Any
    ) -> ResourceMeta:
        """Start the work, without waiting for it."""

    @abstractmethod
    async def get(self, resource_meta: Any, **kwargs: Any) -> Resource:
        """Report on the work. An exception is a failed poll, and is retried; to fail the step, use `Phase.FAILED`."""

    @abstractmethod
    async def delete(self, resource_meta: Any, **kwargs: Any) -> None:
        """Stop the work. It may have ended already, or have been deleted before."""
