"""Python code stored with a revision, so that any worker can run any revision."""

import hashlib
import io
import os
import stat
import tempfile
import time
import zipfile
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from schedapp.conf import app_options
from schedapp.models import Bundle
from schedapp.spec.files.limits import MAX_FILE_BYTES
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.instants import DAY

_UNUSED_SECONDS = 30 * DAY


def store(bundles: dict[str, bytes]) -> None:
    """Keep checked archives under their digests. Call it in the deploy's transaction, so that a refusal keeps none."""
    held = Bundle.objects.only("pk").in_bulk(list(bundles))
    Bundle.objects.bulk_create(Bundle(digest, archive) for digest, archive in bundles.items() if digest not in held)


def check_bundle(digest: str, archive: bytes) -> None:
    if hashlib.sha256(archive).hexdigest() != digest:
        raise InvalidInput("this archive does not have the SHA-256 digest that names it", "bundles", digest[:64])
    try:
        opened = zipfile.ZipFile(io.BytesIO(archive))
        is_too_large = max(len(archive), sum(entry.file_size for entry in opened.infolist())) > MAX_FILE_BYTES
        is_sound = is_too_large or opened.testzip() is None
    except (zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError, OSError):
        is_sound = False
    if not is_sound:
        raise InvalidInput("this is not a readable zip archive", "bundles", digest)
    if is_too_large:
        raise InvalidInput("stored code can be at most 20 MB, unpacked", "bundles", digest)


def unpacked(digest: str) -> Path:
    """Return the bundle as a folder on this machine."""
    folder = _folder_of(app_options().home, digest)
    try:
        if folder.stat().st_mtime < time.time() - DAY:
            os.utime(folder)  # Marks it as in use.
    except FileNotFoundError:
        _unpack(digest, folder)
    return folder


@lru_cache(maxsize=256)
def _folder_of(home: Path, digest: str) -> Path:
    """Every claim asks, and joining a path takes longer than looking at the disk."""
    return home / "code" / digest


def _unpack(digest: str, folder: Path) -> None:
    """Also clear away code that this machine has not run for a month, which can be unpacked again."""
    if (bundle := Bundle.objects.filter(pk=digest).first()) is None:
        raise LookupError("The code that was stored with this revision is gone; deploy the job again.")
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        for other in list(folder.parent.iterdir()):
            with suppress(OSError):  # Moved first, so that no worker finds half of one.
                if other.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                    other.rename(Path(scratch, other.name))
        draft = Path(scratch) / "code"
        opened = zipfile.ZipFile(io.BytesIO(bundle.archive))
        for entry in opened.infolist():
            path = Path(opened.extract(entry, draft))
            if entry.external_attr >> 16 & stat.S_IXUSR:
                path.chmod(0o755)
        with suppress(OSError):  # Another worker got there first.
            draft.rename(folder)
