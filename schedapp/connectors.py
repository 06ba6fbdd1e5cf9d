"""Connectors, for work that runs in another system."""

from schedapp.sdk.connectors.base import AsyncConnector, ConnectorFailed, Phase, Resource, ResourceMeta, TaskLog
from schedapp.sdk.connectors.executor import AsyncConnectorExecutorMixin
from schedapp.sdk.connectors.registry import ConnectorNotFound, ConnectorRegistry
from schedapp.sdk.connectors.shipped_tasks import CeleryTask, HttpJobTask
from schedapp.sdk.task import NativeInterface, TaskTemplate

__all__ = [
    "AsyncConnector",
    "AsyncConnectorExecutorMixin",
    "CeleryTask",
    "ConnectorFailed",
    "ConnectorNotFound",
    "ConnectorRegistry",
    "HttpJobTask",
    "NativeInterface",
    "Phase",
    "Resource",
    "ResourceMeta",
    "TaskLog",
    "TaskTemplate",
]
