"""Puts the scripts and other files that were stored with a revision where its step will start.

That is the job's own folder, so that what a job writes outlasts its deploys. It holds one version of the files at a
time. While attempts are using that one, another version gets a folder with links to everything else in it.
"""

import fcntl
import json
import os
import shutil
import tempfile
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from schedapp.runner.prepare.context import other_account
from schedapp.runner.task import Launch, Task

VARIABLE = "SCHEDAPP_STORED_FILES"
_IN_USE = "in-use-"
_IN_USE_SECONDS = 86_400  # A worker that is killed before it starts an attempt leaves that mark behind.


@lru_cache(maxsize=256)
def names_in(stored: Path) -> tuple[str, ...]:
    files = (path.relative_to(stored) for path in stored.rglob("*") if path.is_file())
    return tuple(sorted(str(path) for path in files if "__pycache__" not in path.parts))


def place_stored_files(task: Task, launch: Launch) -> str | None:
    """Return the folder that now holds them, or None if the step has none or uses the originals."""
    if not (stored := task.stored_files):
        return None
    step, account = task.step, other_account(task.step)
    usual = step.folder or (account and account.pw_dir)
    if not step.include and usual and any(os.path.exists(f"{usual}/{name}") for name in names_in(stored)):  # noqa: PTH110
        return None
    if account:  # Other users cannot enter the worker's home.
        launch.scratch = tempfile.mkdtemp(prefix="schedapp-files-")
        folder = private_copy(stored, launch.scratch)
    else:
        folder = _in_own_folder(stored, Path(task.own_folder), launch)
    task.variables[VARIABLE] = str(folder)
    return str(folder)


def private_copy(stored: Path, scratch: str) -> Path:
    _copy(stored, folder := Path(scratch, "files"))
    return folder


def _in_own_folder(stored: Path, own: Path, launch: Launch) -> Path:
    records = own.with_name(f"{own.name}.versions")
    for folder in (own, records):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (records / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Several workers may share a home.
        placed = records / "placed.json"
        digest, names = json.loads(placed.read_text() or '["", []]') if placed.exists() else ("", [])
        if digest != stored.name:
            if _is_in_use(records):
                return _in_side_folder(stored, own, records / stored.name, names)
            _remove(own, names)
            placed.write_text(json.dumps([stored.name, names_in(stored)]))
        _copy(stored, own)
        launch.scratch = tempfile.mkdtemp(prefix=_IN_USE, dir=records)  # The runner removes it when the attempt ends.
    return own


def _is_in_use(records: Path) -> bool:
    for mark in records.glob(f"{_IN_USE}*"):
        with suppress(FileNotFoundError):
            if mark.stat().st_mtime > time.time() - _IN_USE_SECONDS:
                return True
    return False


def _in_side_folder(stored: Path, own: Path, folder: Path, other_version: list[str]) -> Path:
    """Copy the files into `folder`, and link to everything in the job's own folder but the other version's files."""
    _copy(stored, folder)
    for above in {above for name in names_in(stored) for above in Path(name).parents if (own / above).is_dir()}:
        for path in (own / above).iterdir():
            if str(above / path.name) not in other_version:
                with suppress(FileExistsError):
                    (folder / above / path.name).symlink_to(path)
    return folder


def _remove(folder: Path, names: list[str]) -> None:
    for name in names:
        with suppress(OSError):  # A folder stays if the job has written in it.
            (folder / name).unlink()
            for above in Path(name).parents[:-1]:
                (folder / above).rmdir()


def _copy(stored: Path, folder: Path) -> None:
    """Copy the files that are missing or changed. Each is replaced atomically, as an attempt may be reading it."""
    for name in names_in(stored):
        source, target = stored / name, folder / name
        if not target.exists() or _signature(source) != _signature(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            Path(shutil.copy2(source, target.with_name(".schedapp-partial"))).replace(target)


def _signature(path: Path) -> tuple[int, int, int]:
    found = path.stat()
    return found.st_size, found.st_mtime_ns, found.st_mode
