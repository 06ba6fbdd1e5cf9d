"""What changed in the code that two revisions have stored."""

import io
import zipfile
from difflib import unified_diff

from schedapp.models import Bundle, JobRevision

_LARGEST_COMPARED_BYTES = 200_000


def code_diff(before: JobRevision, after: JobRevision) -> list[str]:
    """Return the lines of a unified diff. Code can hold secrets, so this is for editors."""
    old, new = _files(before), _files(after)
    if old is None or new is None:
        return [] if _digests(before) == _digests(after) else [" The code changed, but is no longer kept for both."]
    lines = []
    for name in sorted(old.keys() | new.keys()):
        sides = old.get(name, b""), new.get(name, b"")
        if sides[0] == sides[1]:
            continue
        lines.append(f"@@ {name} @@")
        if all(len(side) <= _LARGEST_COMPARED_BYTES and b"\0" not in side for side in sides):
            earlier, later = (side.decode(errors="replace").splitlines() for side in sides)
            lines += list(unified_diff(earlier, later, lineterm=""))[2:]
        else:
            lines.append(" It changed, and is too large to compare or is not text.")
    return lines


def _digests(revision: JobRevision) -> set[str]:
    return {step["code"] for step in revision.steps if step.get("code")}


def _files(revision: JobRevision) -> dict[str, bytes] | None:
    """Return the stored files by name, or None if the code has been pruned."""
    bundles = Bundle.objects.filter(pk__in=_digests(revision))
    if len(bundles) < len(_digests(revision)):
        return None
    archives = (zipfile.ZipFile(io.BytesIO(bundle.archive)) for bundle in bundles)
    return {name: archive.read(name) for archive in archives for name in archive.namelist()}
