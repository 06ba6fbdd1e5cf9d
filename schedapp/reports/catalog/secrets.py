"""Which secrets there are and which jobs name them. Never a value."""

from dataclasses import dataclass
from datetime import datetime

from schedapp.models import Secret
from schedapp.models.references import jobs_by_secret


@dataclass(frozen=True)
class SecretInUse:
    name: str
    is_set: bool  # False for one that jobs name and nobody has set.
    updated_at: datetime | None
    updated_by: str | None
    jobs: list[str]


def list_secrets() -> list[SecretInUse]:
    jobs = jobs_by_secret()
    found = {name: SecretInUse(name, False, None, None, jobs[name]) for name in jobs}
    for name, at, by in Secret.objects.values_list("name", "updated_at", "updated_by"):
        found[name] = SecretInUse(name, True, at, by, jobs.get(name, []))
    return [found[name] for name in sorted(found)]
