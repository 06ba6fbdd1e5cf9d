"""Finds the files that `include` stands for. This also runs under a Python file's own interpreter."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from schedapp.spec.files.folders import is_entered

_WILDCARD = re.compile(r"[*?[]")
_SECRET_NAME = re.compile(
    r"(^|[/._-])(secrets?|credentials?|passwords?|passwd|tokens?|(local_)?env|local_settings)(\.\w+)*(/|$)"
    r"|\.(pem|key|p8|p12|pfx|jks|keystore|kdbx|ppk|keytab|tfvars|tfstate)$|(^|/)id_(rsa|dsa|ecdsa|ed25519)",
    re.IGNORECASE,
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\n)+[\w+/]")


def is_within(path: Path, folder: Path) -> bool:
    """Whether it is there once links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(8192)
    except OSError:  # Storing it says why.
        return b""


def may_be_secret(name: str, path: Path) -> bool:
    """A program, such as `rotate-secrets.sh`, is judged only by what it holds."""
    start, real_name = start_of(path), Path(os.path.realpath(path)).name
    is_suspect = real_name.startswith(".") or _SECRET_NAME.search(name) or _SECRET_NAME.search(real_name)
    is_program = start.startswith(b"#!") and os.access(path, os.X_OK)
    return bool(_PRIVATE_KEY.search(start) or (is_suspect and not is_program))


def included_files(
    folder: Path, pattern: str, on_look: Callable[[Path], object] = lambda path: None
) -> tuple[list[str], list[str]]:
    """Return the paths in the folder to store, and those that were left out as secrets. Raises `ValueError`.

    A file that is named in full is always stored. `on_look` is told of each path whose change could change the answer.
    """
    if pattern.startswith(("/", "~")) or ".." in Path(pattern).parts:
        raise ValueError(f"{pattern!r} is outside this file's folder, and only what is inside can be stored")
    on_look(folder / pattern)
    is_named = os.path.isfile(folder / pattern)  # noqa: PTH113
    stored, withheld = list[str](), list[str]()
    for path in [folder / pattern] if is_named else sorted(set(_matches(folder, Path(pattern).parts, on_look))):
        name = path.relative_to(folder).as_posix()
        if not is_within(path, folder):
            raise ValueError(f"{name} is a link that leads out of this file's folder; copy it in instead")
        on_look(path)
        (withheld if not is_named and may_be_secret(name, path) else stored).append(name)
    if not stored:
        advice = f" but {withheld[0]}, which may be a secret; name that in full to store it" if withheld else ""
        raise ValueError(f"{pattern!r} matches no file in this one's folder{advice}")
    return stored, withheld


def _matches(path: Path, parts: tuple[str, ...], on_look: Callable[[Path], object]) -> Iterator[Path]:
    """A folder stands for all that is in it. A wildcard follows no link to a folder, so the search always ends."""
    if not os.path.isdir(path):  # noqa: PTH112
        yield from [path] if not parts and os.path.isfile(path) else []  # noqa: PTH113
        return
    on_look(path)
    first, rest = (parts[0], parts[1:]) if parts else ("*", ())
    if not _WILDCARD.search(first):
        yield from _matches(path / first, rest, on_look)
        return
    if first == "**":
        yield from _matches(path, rest, on_look)
    try:
        children = [child for child in path.iterdir() if fnmatchcase(child.name, first)]
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    for child in children:
        if not child.is_dir():
            yield from [] if first == "**" else _matches(child, rest, on_look)
        elif is_entered(child) and not child.is_symlink():
            yield from _matches(child, parts if first == "**" and rest else rest, on_look)
