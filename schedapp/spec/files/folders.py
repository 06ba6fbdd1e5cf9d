"""Searches a folder for a user's files. A deploy imports this under a job's own Python, which may be as old as 3.9."""

import os
from collections.abc import Container, Iterator
from pathlib import Path

_NOT_ENTERED = ("__pycache__", "node_modules")


def is_entered(folder: Path) -> bool:
    """Whether a search goes into a folder that nobody named. Hidden ones and installed packages are left out."""
    is_environment = os.path.exists(folder / "pyvenv.cfg")  # noqa: PTH110 (it never raises)
    return not (folder.name.startswith(".") or folder.name in _NOT_ENTERED or is_environment)


def paths_below(folder: Path, also_entered: Container[str] = ()) -> Iterator[Path]:
    """Yield the files at any depth, in order, except for hidden ones. `also_entered` names hidden folders to search."""
    from schedapp.spec.problems import unreadable  # It needs a newer Python.

    def refuse(error: OSError) -> None:  # If the folder were passed over, its files would seem to have been deleted.
        raise unreadable(error.filename, error)

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if name in also_entered or is_entered(Path(parent, name)))
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))
