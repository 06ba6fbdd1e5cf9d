"""Connectors, for work that runs in another system."""

from schedapp.sdk.connectors.base import AsyncConnector, Phase, Resource, ResourceMeta, TaskLog
from schedapp.sdk.connectors.celery_task import CeleryTask
from schedapp.sdk.connectors.executor import AsyncConnectorExecutorMixin, ConnectorFailed
from schedapp.sdk.connectors.http_job import HttpJobTask
from schedapp.sdk.connectors.registry import ConnectorNotFound, ConnectorRegistry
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
