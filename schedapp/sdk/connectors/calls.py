"""One task's calls to its connector. A local run and a server's step both go through this."""

from __future__ import annotations

import asyncio
import copy
import os
import sys
from collections.abc import Mapping
from typing import Any

from schedapp.runner.in_step.tracebacks import describe
from schedapp.runner.values import encode
from schedapp.sdk.annotations import native
from schedapp.sdk.connectors.base import Phase, Resource, ResourceMeta
from schedapp.sdk.connectors.registry import ConnectorRegistry
from schedapp.sdk.task import TaskTemplate

POLL_SECONDS = 3
_CALL_SECONDS = 60
_DELETE_TRIES = 3


class Calls:
    def __init__(self, task: TaskTemplate, step: Mapping[str, Any]) -> None:
        """`step` is the `connector` key of the task's step."""
        self.connector = ConnectorRegistry.get_connector(step["type"], step.get("version", 0))
        self.template = copy.copy(task)
        self.template.custom = step.get("config", {})
        self.links: list[dict[str, str]] = []
        self.poll_error: Exception | None = None
        self.secrets = {}
        for keyword, variable in step.get("secrets", {}).items():
            if variable not in os.environ:
                raise ValueError(f"Secret {variable} not found in environment")
            self.secrets[keyword] = os.environ[variable]

    async def create(self, output_prefix: str, inputs: dict[str, Any]) -> ResourceMeta:
        meta = await self.connector.create(
            task_template=self.template, output_prefix=output_prefix, inputs=inputs, **self.secrets
        )
        if not isinstance(meta, ResourceMeta):
            raise TypeError(f"{type(self.connector).__name__}.create must return a ResourceMeta, not {meta!r}")
        return meta

    async def poll(self, meta: ResourceMeta) -> Resource:
        """Ask about the work, and print new links. If the poll fails, the work counts as still running."""
        try:
            resource = await asyncio.wait_for(self.connector.get(resource_meta=meta, **self.secrets), _CALL_SECONDS)
        except Exception as error:
            self.poll_error = error
            return failed_poll(error)
        self.poll_error = None
        if not isinstance(getattr(resource, "phase", None), Phase):
            raise TypeError(f"{type(self.connector).__name__}.get must return a Resource with a Phase: {resource!r}")
        for link in map(_link, resource.log_links or ()):
            if link not in self.links:
                self.links.append(link)
                print(f"{link['name']}: {link['url']}")
        return resource

    async def delete(self, meta: ResourceMeta) -> None:
        for tries_left in reversed(range(_DELETE_TRIES)):
            try:
                await asyncio.wait_for(self.connector.delete(resource_meta=meta, **self.secrets), _CALL_SECONDS)
            except Exception as error:
                if tries_left:
                    await asyncio.sleep(1)
                else:
                    print(f"Could not stop the remote work, which may go on: {describe(error)[1]}", file=sys.stderr)
            else:
                print("Stopped the remote work.")
                return

    def result(self, resource: Resource, typed: bool = True) -> Any:
        """Return the one declared output, a tuple of several, or else the outputs as the connector gave them."""
        declared, given = self.template.interface.outputs, resource.outputs
        if not declared or given is None:
            return given
        for name in declared.keys() - given.keys():
            raise ValueError(f"{self.template.name} declares the output {name!r}, and its connector gave {list(given)}")
        values = tuple(native(given[name], kind) if typed else given[name] for name, kind in declared.items())
        return values if len(values) > 1 else values[0]


def failed_poll(error: Exception) -> Resource:
    return Resource(Phase.RUNNING, f"The last poll failed, and will be retried: {describe(error)[1]}")


def reply_for(resource: Resource, value: Any, work: str = "The remote work") -> dict[str, Any]:
    """Return what a step tells the runner about the work."""
    if not resource.phase.is_terminal:
        return {"waits": str(resource.message or f"The remote work is {resource.phase.value}.")}
    if resource.phase is not Phase.SUCCEEDED:
        return {"ended": failure_of(resource, work)}
    if value is not None and (output := encode(value)) is None:
        return {"ended": f"{work} succeeded, but its output is over the limit of 1 MB."}
    return {"output": None if value is None else output}


def failure_of(resource: Resource, work: str = "The remote work") -> str:
    ending = "was aborted" if resource.phase is Phase.ABORTED else "failed"
    return f"{work} {ending}{f': {resource.message}' if resource.message else '.'}"


def _link(link: Any) -> dict[str, str]:
    """Return a link from a `TaskLog`, from anything with its keys, or from an address."""
    keys = link if isinstance(link, Mapping) else {key: getattr(link, key, None) for key in ("name", "uri", "url")}
    return {"name": str(keys.get("name") or "Log"), "url": str(keys.get("uri") or keys.get("url") or link)}
