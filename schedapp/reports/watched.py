"""What folder sync could not deploy."""

from schedapp.models import Setting

BROKEN_FILES = "broken_files"


def broken_files() -> dict[str, list[str]]:
    """Each watched file that does not deploy, by its path, with its problems. Its last good version keeps running."""
    return Setting.read(BROKEN_FILES) or {}
