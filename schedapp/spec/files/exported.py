"""What an export carries besides definitions, so that it deploys on an empty installation."""

from typing import Any

from pydantic import Base64Bytes

from schedapp.spec.base import Count, Name, Spec, Text


class PinnedRevision(Spec):
    job: Name
    number: Count
    definition: dict[str, Any]


class Exported(Spec):
    inactive: list[Text] = []  # `JOB/TRIGGER`: paused, or with no fire left. A new trigger of this name starts paused.
    revisions: list[PinnedRevision] = []
    code: dict[str, Base64Bytes] = {}  # Zip archives by digest.
