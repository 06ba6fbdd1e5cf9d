"""Keeps the code that is stored with revisions as folders on a worker's machine."""

import io
import os
import stat
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from schedapp.timetable.instants import DAY

_UNUSED_SECONDS = 30 * DAY


def unpacked(home: Path, digest: str, read_archive: Callable[[str], bytes]) -> Path:
    """Return the bundle as a folder on this machine."""
    folder = home / "code" / digest
    try:
        if folder.stat().st_mtime < time.time() - DAY:
            os.utime(folder)  # Marks it as in use.
    except FileNotFoundError:
        _unpack(read_archive(digest), folder)
    return folder


def _unpack(archive: bytes, folder: Path) -> None:
    """Also clear away code that this machine has not run for a month, which can be unpacked again."""
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        for other in list(folder.parent.iterdir()):
            with suppress(OSError):  # Moved first, so that no worker finds half of one.
                if other.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                    other.rename(Path(scratch, other.name))
        draft = Path(scratch) / "code"
        opened = zipfile.ZipFile(io.BytesIO(archive))
        for entry in opened.infolist():
            path = Path(opened.extract(entry, draft))
            if entry.external_attr >> 16 & stat.S_IXUSR:
                path.chmod(0o755)
        with suppress(OSError):  # Another worker got there first.
            draft.rename(folder)
