"""What a Celery step, its importer and the workers that run its task must agree on. It needs no other package."""

from __future__ import annotations

import re
from hashlib import sha256

NOT_CELERYS_QUEUE = "That is a queue of schedapp's workers. To choose Celery's, set queue in the connector's config."
_ID_START = "5c4eda99-"
_ID = re.compile(_ID_START + r"\w{4}-8\w{3}-8\w{3}-([0-9a-f]{12})")


def task_id_for(attempt_id: int, salt: str) -> str:
    """Return a UUID that names the attempt. Unlike a header, an id reaches every signal, and outlives `replace`."""
    digits = sha256(salt.encode()).hexdigest()
    return f"{_ID_START}{digits[:4]}-8{digits[4:7]}-8{digits[7:10]}-{attempt_id:012x}"


def attempt_of(task_id: object) -> int | None:
    """Return the attempt that sent a task, or None for any other task."""
    found = _ID.fullmatch(str(task_id))
    return int(found[1], 16) if found else None


def why_unfollowable(backend: str) -> str | None:
    """Return why results cannot be read from this address by anything but the app that it belongs to."""
    name = backend.strip().lower()
    if name.startswith(("django-", "django_celery_results")):
        return "only its Django project can read this backend; leave out broker and backend, and give django_settings"
    if name.startswith(("rpc", "amqp")):
        return "an rpc backend gives a result only to the process that sent the task; use one that stores results"
    if name.startswith(("cache+memory", "disabled")):
        return "this backend keeps nothing outside the worker; use one that stores results"
    if name.startswith("db+sqlite") and not name.partition("://")[2].startswith("//"):
        return "this SQLite path depends on the worker's folder; write it in full, as db+sqlite:////srv/results.db"
    return None
