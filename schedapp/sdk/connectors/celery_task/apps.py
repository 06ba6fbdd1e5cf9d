"""The Celery app that a task is sent through: a Django project's own, or one made from a broker's address."""

from __future__ import annotations

import os
import sys
from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from celery import Celery, current_app
from celery.backends.base import DisabledBackend
from celery.backends.rpc import RPCBackend

from schedapp.sdk.broker_safety import SeparateApp
from schedapp.sdk.connectors.base import ConnectorFailed
from schedapp.spec.celery_tasks import why_unfollowable

_SOCKET_SECONDS = 20


class Apps:
    def __init__(self, config: dict[str, Any], secrets: dict[str, str]) -> None:
        self._broker, self._backend = (
            str(secrets.get(key) or config.get(key) or "").strip() for key in ("broker", "backend")
        )
        # A secret that is blank must not turn a step towards another broker.
        self.is_projects = "broker" not in secrets and not self._broker

    @property
    def sender(self) -> Any:
        """One of ours has no backend, which would subscribe to a result that this process may not be there to read."""
        if self.is_projects:
            return _ready_project_app()
        if not self._broker:
            raise ConnectorFailed("The secret that should hold the Celery broker's address is blank.")
        return separate_app(self._broker, None)

    @property
    def backend(self) -> Any:
        if self._backend or not self.is_projects:
            return separate_app(self._broker or "memory://", self._backend).backend
        return self.sender.backend

    def why_no_results(self, task: Any) -> str | None:
        if self._backend:
            return why_unfollowable(self._backend)
        if not self.is_projects:
            return "give its result backend in config or in secrets"
        if isinstance(self.backend, (DisabledBackend, RPCBackend)):
            return "the project has no backend that stores results"
        ignores_result = task.ignore_result if task else self.sender.conf.task_ignore_result
        return "it has ignore_result" if ignores_result else None


@lru_cache(maxsize=8)
def separate_app(broker: str, backend: str | None) -> Any:
    # With confirmation, "sent" means that RabbitMQ has the message.
    app = SeparateApp(broker, backend, _SOCKET_SECONDS, confirm_publish=True, max_retries=2, interval_start=0.2)
    app.conf.update(
        result_backend_thread_safe=True, result_backend_transport_options={"retry_policy": {"max_retries": 2}}
    )
    return app


def project_app() -> Any:
    """Return the Celery app of the Django project that is set up in this process, or None if it has none."""
    package = os.environ.get("DJANGO_SETTINGS_MODULE", "").partition(".")[0]
    if current_app.main != "default":  # Most projects import theirs as Django starts.
        return current_app._get_current_object()
    if package and hasattr(sys.modules.get(package), "__path__"):
        for module in filter(find_spec, [f"{package}.celery", f"{package}.celery_app", f"{package}.celeryapp"]):
            return next((each for each in vars(import_module(module)).values() if isinstance(each, Celery)), None)
    return None


@cache
def _ready_project_app() -> Any:
    if "django.apps" not in sys.modules or not sys.modules["django.apps"].apps.ready:
        raise ConnectorFailed("Give the Celery broker's address in config or in secrets, or give django_settings.")
    if (app := project_app()) is None:
        raise ConnectorFailed("The project has no Celery app. Import it in the __init__.py beside the settings.")
    # Celery's default would be a broker on this machine that nobody named.
    if not (app.conf.broker_write_url or app.conf.task_always_eager):
        raise ConnectorFailed("The project's Celery app names no broker; set CELERY_BROKER_URL.")
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's system checks would load every view.
    app.loader.import_default_modules()
    return app
