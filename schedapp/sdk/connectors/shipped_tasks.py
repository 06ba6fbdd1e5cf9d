"""The tasks for the connectors that ship with schedapp."""

from __future__ import annotations

from typing import Any

from schedapp.runner.values import plain
from schedapp.sdk.connectors.executor import AsyncConnectorExecutorMixin
from schedapp.sdk.task import NativeInterface, TaskTemplate


class ConfiguredTask(AsyncConnectorExecutorMixin, TaskTemplate):
    """`config` is as in a YAML step, and `result` is the type of the output."""

    TASK_TYPE: str

    def __init__(
        self, name: str, config: dict[str, Any], inputs: dict[str, Any] | None = None, result: Any = Any, **options: Any
    ) -> None:
        super().__init__(name, NativeInterface(inputs, {"result": result}), self.TASK_TYPE, **options)
        self.config = config

    def custom_config(self, sctx: None = None) -> dict[str, Any]:
        return dict(plain(self.config))


class HttpJobTask(ConfiguredTask):
    """`HttpJobTask("train", {"url": ...}, inputs={"epochs": int})`. Its inputs are sent as the JSON body."""

    TASK_TYPE = "http_job"


class CeleryTask(ConfiguredTask):
    """`CeleryTask("invoice", {"task": ...}, inputs={"day": date})`. Inputs join its keyword arguments."""

    TASK_TYPE = "celery"
