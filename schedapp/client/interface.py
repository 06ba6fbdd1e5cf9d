"""Makes triggers and runs from a program's own code."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import ceil
from typing import Any, Protocol
from zoneinfo import ZoneInfo

from schedapp.runner.values import plain
from schedapp.spec.names import check_name
from schedapp.spec.problems import InvalidInput

# What code that made django-celery-beat's rows is likely to pass.
_BEATS_KEYS = {
    "args": "give the arguments by name, as a dict in inputs",
    "kwargs": "give them as a dict in inputs",
    "enabled": "to stop a trigger, delete it with delete_trigger",
    "one_off": "use max_fires=1, or call run with at",
}


@dataclass(frozen=True)
class RequestedRun:
    """A run as it was when the call returned."""

    id: int
    state: str
    scheduled_for: datetime


class _Installation(Protocol):
    def set_trigger(self, job: str, name: str, definition: dict[str, Any], confirmed: bool) -> None: ...

    def delete_trigger(self, job: str, name: str) -> None: ...

    def run(self, job: str, inputs: Any, at: str | None, key: str | None) -> RequestedRun: ...


class Client:
    """`Client()` uses the database of this Django project, and `Client(url, token)` the API of a server."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        if (url, token) != (None, None) and not (url and token):
            raise InvalidInput("give both a url and a token, or neither")
        self._server: _Installation | None = None
        if url and token:
            from schedapp.client.on_server import OnServer

            self._server = OnServer(url, token)

    @property
    def _installation(self) -> _Installation:
        """Found at each call, so that a module can make its client while Django is still loading."""
        if self._server:
            return self._server
        from django.apps import apps
        from django.core.exceptions import ImproperlyConfigured

        if not (apps.models_ready and apps.is_installed("schedapp")):
            raise ImproperlyConfigured(
                "schedapp.Client() needs Django to be set up, with schedapp in INSTALLED_APPS. "
                "Anywhere else, use schedapp.Client(url, token)."
            )
        from schedapp.client import in_project

        return in_project

    def set_trigger(self, job: str, name: str, /, *, confirmed: bool = False, **keys: Any) -> None:
        """Create or replace a trigger, whose keys are those of a file. `confirmed` lets it start over 100 runs."""
        name = _trigger_name(name)
        for key in keys.keys() & _BEATS_KEYS:
            raise InvalidInput(f"unknown key; {_BEATS_KEYS[key]}", key)
        definition = {key: _stored(value, key) for key, value in keys.items()} | {"name": name}
        if refused := keys.keys() & {"name", "renamed_from"}:
            raise InvalidInput("this call does not rename; delete the trigger and set another", min(refused))
        self._installation.set_trigger(_job_name(job), name, definition, confirmed)

    def delete_trigger(self, job: str, name: str) -> None:
        """Delete a trigger, if the job has it."""
        self._installation.delete_trigger(_job_name(job), _trigger_name(name))

    def run(
        self,
        job: str,
        inputs: dict[str, Any] | None = None,
        *,
        at: datetime | timedelta | None = None,
        key: str | None = None,
    ) -> RequestedRun:
        """Start a run, now or `at` a time. If the job has a run with this `key`, return that and start nothing."""
        key = None if key is None else str(key)
        due = None if at is None else _moment(at)
        return self._installation.run(_job_name(job), _stored(inputs or {}, "inputs"), due, key)


def _job_name(job: object) -> str:
    if not isinstance(job, str):
        raise InvalidInput("give the job's name as text, not a task or a function", "job")
    return job


def _trigger_name(name: str) -> str:
    try:
        return check_name(str(name))
    except ValueError as error:
        raise InvalidInput(str(error), "name") from None


def _stored(value: Any, key: str) -> Any:
    try:
        return plain(value.key if isinstance(value, ZoneInfo) else str(value) if value is UTC else value)
    except (TypeError, RecursionError) as error:
        raise InvalidInput(str(error), key) from None


def _moment(at: datetime | timedelta) -> str:
    """Return it as the API reads it. Rounding up keeps a run from starting early."""
    if isinstance(at, timedelta):
        return f"{max(0, ceil(at.total_seconds()))}s"
    if not isinstance(at, datetime) or at.utcoffset() is None:
        raise InvalidInput("give a datetime that has a time zone, or a timedelta", "at")
    return (at.astimezone(UTC) + timedelta(microseconds=-at.microsecond % 1_000_000)).isoformat()
