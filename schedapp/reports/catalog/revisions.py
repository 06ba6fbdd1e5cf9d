"""Definitions as YAML, and what changed between two revisions."""

import io
import stat
import zipfile
from difflib import unified_diff
from typing import Any, NamedTuple

from schedapp.models import Bundle, JobRevision
from schedapp.reports.catalog.redact import hidden
from schedapp.spec.files.writing import to_yaml
from schedapp.spec.step import bundles_of

_LARGEST_COMPARED_BYTES = 200_000


class StoredFile(NamedTuple):
    content: bytes
    can_run: bool


_NO_FILE = StoredFile(b"", False)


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


def code_diff(before: JobRevision, after: JobRevision) -> list[str]:
    """Return the lines of a unified diff. Code can hold secrets, so this is for editors."""
    old, new = stored_files(before), stored_files(after)
    if old is None or new is None:
        return [] if _digests(before) == _digests(after) else [" The code changed, but is no longer kept for both."]
    lines = []
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) == new.get(name):
            continue
        was, now = old.get(name, _NO_FILE), new.get(name, _NO_FILE)
        sides = was.content, now.content
        lines.append(f"@@ {name} @@")
        if name in old and name in new and was.can_run != now.can_run:
            lines.append(f" It is {'now' if now.can_run else 'no longer'} executable.")
        if sides[0] == sides[1]:
            continue
        if all(len(side) <= _LARGEST_COMPARED_BYTES and b"\0" not in side for side in sides):
            earlier, later = (side.decode(errors="replace").splitlines() for side in sides)
            lines += list(unified_diff(earlier, later, lineterm=""))[2:]
        else:
            lines.append(" It changed, and is too large to compare or is not text.")
    return lines


def _digests(revision: JobRevision) -> set[str]:
    return {digest for step in revision.steps for digest in bundles_of(step)}


def stored_files(revision: JobRevision) -> dict[str, StoredFile] | None:
    """Return the stored files by name, or None if the code has been pruned."""
    bundles = Bundle.objects.filter(pk__in=_digests(revision))
    if len(bundles) < len(_digests(revision)):
        return None
    archives = (zipfile.ZipFile(io.BytesIO(bundle.archive)) for bundle in bundles)
    return {
        entry.filename: StoredFile(archive.read(entry), bool(entry.external_attr >> 16 & stat.S_IXUSR))
        for archive in archives
        for entry in archive.infolist()
    }
