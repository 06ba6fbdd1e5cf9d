"""Which git commit a deployed file came from."""

import os
import re
import subprocess
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

from schedapp.spec.definitions import COMMIT, UNCOMMITTED


def checkout_of(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if os.path.exists(folder / ".git")), None)  # noqa: PTH110


def git_folders(checkout: Path) -> tuple[Path, Path]:
    """Return the checkout's own git folder, and the one that it shares with other worktrees.

    They are read without git, which a CI image often lacks, and which refuses another user's checkout.
    """
    own = checkout / ".git"
    if own.is_file():  # A submodule or a worktree.
        own = checkout / own.read_text().removeprefix("gitdir:").strip()
    return own, own / (own / "commondir").read_text().strip() if (own / "commondir").is_file() else own


class Commits:
    """For one deploy, whose files may share a folder."""

    def __init__(self) -> None:
        self._head, self._changed = cache(_head), cache(_changed_in)

    def of(self, path: Path, stored: Collection[str]) -> str:
        """Return the file's commit, if any. It is marked if git says that it or a file stored with it has changed."""
        folder = Path(os.path.realpath(path.parent))
        if not (checkout := checkout_of(folder)) or not (commit := self._head(checkout)):
            return ""
        changed = {os.path.relpath(checkout / name, folder) for name in self._changed(folder)}
        return commit if changed.isdisjoint([path.name, *stored]) else commit + UNCOMMITTED


def _head(checkout: Path) -> str:
    with suppress(OSError, ValueError):
        own, shared = git_folders(checkout)
        head = (own / "HEAD").read_text().strip()
        if (branch := head.removeprefix("ref: ")) != head and (shared / branch).is_file():
            head = (shared / branch).read_text().strip()
        elif branch != head:
            packed = (line.partition(" ") for line in (shared / "packed-refs").read_text().splitlines())
            head = next((commit for commit, _, name in packed if name == branch), "")
        return head if re.fullmatch(COMMIT, head) else ""
    return ""


def _changed_in(folder: Path) -> list[str]:
    """Return the paths, from the top of the checkout, of what differs from the commit. Only git can tell."""
    git = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false"]
    command = [*git, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "."]
    try:
        listed = subprocess.run(command, cwd=folder, capture_output=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    return [os.fsdecode(entry[3:]) for entry in listed.split(b"\0") if entry]
