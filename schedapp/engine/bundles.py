"""Python code stored with a revision, so that any worker can run any revision."""

import io
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from schedapp.models import Bundle


def unpacked(digest: str) -> Path:
    """The bundle as a folder on this machine."""
    folder = Path(settings.SCHEDAPP_HOME) / "code" / digest
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch) / "code"
            zipfile.ZipFile(io.BytesIO(Bundle.objects.get(pk=digest).archive)).extractall(draft)
            with suppress(OSError):  # Another worker got there first.
                draft.rename(folder)
    return folder
