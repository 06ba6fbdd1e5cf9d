"""Finds the files that match a pattern. Unlike `glob`, it says what it could not read."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import translate
from pathlib import Path

from schedapp.spec.names import printable

MOST_FILES = 100_000
_WILDCARD = re.compile(r"[*?\[]")

Stat = tuple[int, float, float]  # Size, mtime and ctime.


@dataclass
class Listing:
    folder: str = ""  # What relative paths start from.
    files: dict[str, Stat] = field(default_factory=dict)
    problem: str = ""
    can_read: bool = True
    unread: set[str] = field(default_factory=set)  # Folders and files, which may be there although they are not listed.

    def covers(self, path: str) -> bool:
        """Whether the file would have been listed, had it been there."""
        return not self.unread or self.unread.isdisjoint(map(str, (full := Path(self.folder, path), *full.parents)))


def list_files(folder: str, pattern: str) -> Listing:
    parts = list(Path(pattern).expanduser().parts)
    if parts[-1] == "**":
        parts.append("*")
    fixed = next((index for index, part in enumerate(parts) if _WILDCARD.search(part)), len(parts) - 1)
    start, faults, listing = str(Path(*parts[:fixed])) if fixed else "", set[str](), Listing(folder)
    errors = list[OSError]()
    try:
        os.scandir(Path(folder, start)).close()
    except OSError as error:
        return Listing(problem=_cannot_read(error), can_read=False)
    for path in _matches(folder, start, parts[fixed:], errors):
        try:
            own = os.lstat(full := os.path.join(folder, path))  # noqa: PTH118  Path would take most of the time.
            found = os.stat(full) if stat.S_ISLNK(own.st_mode) else own  # noqa: PTH116
            if stat.S_ISREG(found.st_mode):
                path.encode()
                listing.files[path] = found.st_size, found.st_mtime, max(found.st_ctime, own.st_ctime)
            elif stat.S_ISDIR(found.st_mode) and not _WILDCARD.search(pattern):
                faults.add(f"{pattern} is a folder. To watch the files in it, write {pattern}/*.")
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            errors.append(error)
        except UnicodeError:
            faults.add(f"The name {printable(path)} is not UTF-8, so no job can be given it. Rename the file.")
        if len(listing.files) > MOST_FILES:
            problem = f"More than {MOST_FILES:,} files match. Move the old ones away, or narrow the pattern."
            return Listing(problem=problem, can_read=False)
    listing.problem = min([*faults, *map(_cannot_read, errors)], default="")
    listing.unread = {str(error.filename) for error in errors if error.filename}
    return listing


def _matches(folder: str, start: str, parts: list[str], errors: list[OSError]) -> Iterator[str]:
    """As in a shell, a wildcard leaves out hidden names, and `**` follows no link."""
    waiting = [(start, 0)]
    while waiting:
        path, index = waiting.pop()
        if index == len(parts):
            yield path
            continue
        part, prefix = parts[index], path and path.removesuffix("/") + "/"
        if not _WILDCARD.search(part):
            waiting.append((prefix + part, index + 1))
            continue
        is_match = re.compile(("" if part.startswith(".") else r"(?!\.)") + translate(part)).match
        try:
            with os.scandir(Path(folder, path)) as entries:
                found = (entry for entry in entries if is_match(entry.name))
                if part == "**":
                    waiting.append((path, index + 1))
                    waiting += ((prefix + each.name, index) for each in found if each.is_dir(follow_symlinks=False))
                else:
                    waiting += ((prefix + each.name, index + 1) for each in found)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            errors.append(error)


def _cannot_read(error: OSError) -> str:
    return f"It cannot read {printable(str(error.filename))}: {error.strerror}."
