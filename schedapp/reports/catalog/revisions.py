"""Definitions as YAML, and what changed between two revisions."""

from difflib import unified_diff
from typing import Any

from schedapp.models import JobRevision
from schedapp.reports.catalog.code_diff import code_diff
from schedapp.reports.catalog.redact import hidden
from schedapp.spec.files.writing import to_yaml


def as_yaml(data: dict[str, Any], reveal: bool = True) -> str:
    """Without `reveal`, the values that roles below editor may not read are hidden."""
    data = _name_first(data if reveal else hidden(data))
    return to_yaml(data | {"steps": list(map(_name_first, data["steps"]))} if "steps" in data else data)


def _name_first(written: dict[str, Any]) -> dict[str, Any]:
    return {key: written[key] for key in ("name", "description", "needs") if key in written} | written


def revision_before(revision: JobRevision) -> JobRevision | None:
    """Numbers may have gaps, because an export brings only the revisions that triggers are pinned to."""
    return revision.job.revisions.filter(number__lt=revision.number).order_by("number").last()


def revision_diff(before: JobRevision, after: JobRevision, reveal: bool) -> list[str]:
    """Return the lines of a unified diff of the definitions and, with `reveal`, of the stored code."""
    old, new = (as_yaml(revision.definition, reveal).splitlines() for revision in (before, after))
    return list(unified_diff(old, new, lineterm=""))[2:] + (code_diff(before, after) if reveal else [])
