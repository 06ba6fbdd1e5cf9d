"""Finds a connector by its task type and version."""

from __future__ import annotations

from typing import Any, ClassVar

from schedapp.runner.in_step.importing import load
from schedapp.sdk.connectors.base import AsyncConnector

ENTRY_POINTS = "schedapp.connectors"
_SHIPPED = {  # Each is imported only when it is asked for, so that other steps start sooner.
    ("http_job", 0): "schedapp.sdk.connectors.http_job:HttpJobConnector",
    ("celery", 0): "schedapp.sdk.connectors.celery_task.connector:CeleryConnector",
}


class ConnectorNotFound(ValueError, LookupError):
    pass


class ConnectorRegistry:
    _connectors: ClassVar[dict[tuple[str, int], AsyncConnector]] = {}

    @classmethod
    def register(cls, connector: AsyncConnector | type[AsyncConnector], override: bool = False) -> None:
        made = connector() if isinstance(connector, type) else connector
        name, version = made.task_type_name, made.task_type_version
        if (name, version) in cls._connectors and not override:
            raise ValueError(f"Duplicate connector for task type {name} and version {version}; pass override=True")
        cls._connectors[name, version] = made

    @classmethod
    def get_connector(cls, task_type_name: str, task_type_version: int = 0) -> AsyncConnector:
        """Return a registered one, else one that ships with schedapp, else a plug-in's."""
        key = task_type_name, task_type_version
        if key not in cls._connectors and key in _SHIPPED:
            cls.register(load(_SHIPPED[key]))
        broken = cls._load_plug_ins() if key not in cls._connectors else ""
        if key not in cls._connectors:
            raise ConnectorNotFound(
                f"Cannot find connector for task type: {task_type_name} and version: {task_type_version}. "
                f"Register it in the step's setup, or install its plug-in where the step runs.{broken}"
            )
        return cls._connectors[key]

    @classmethod
    def _load_plug_ins(cls) -> str:
        """Load each entry point (a connector, its class, or a module that registers some), and describe failures."""
        from importlib.metadata import distributions

        broken = ""
        for point in (point for package in distributions() for point in package.entry_points):
            if point.group != ENTRY_POINTS:
                continue
            try:
                found: Any = point.load()
                found = found() if isinstance(found, type) else found
            except Exception as error:
                broken += f" The plug-in {point.name} could not be loaded: {error!r}."
                continue
            if isinstance(found, AsyncConnector):
                cls._connectors.setdefault((found.task_type_name, found.task_type_version), found)
        return broken
