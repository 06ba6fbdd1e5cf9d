"""Definitions as YAML, and what changed between two revisions."""

from difflib import unified_diff
from typing import Any

from schedapp.models import JobRevision
from schedapp.reports.redact import hidden
from schedapp.spec.writing import to_yaml


def as_yaml(data: Any, reveal: bool = True) -> str:
    """Without `reveal`, as roles below editor may read it."""
    return to_yaml(data if reveal else hidden(data))


def revision_diff(before: JobRevision, after: JobRevision, reveal: bool) -> list[str]:
    """The lines of a unified diff, without its file names."""
    old, new = (as_yaml(revision.definition, reveal).splitlines() for revision in (before, after))
    return list(unified_diff(old, new, lineterm=""))[2:]
