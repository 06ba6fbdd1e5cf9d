"""Unit files: their settings, and which files make up a unit. The rules are in systemd.unit(5)."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from pathlib import Path, PurePath

from schedapp.importers.files import InputFile
from schedapp.importers.result import place_of
from schedapp.spec.problems import InvalidInput, Problem

UNNAMED = "unnamed.timer"
# The first that has a unit wins.
_SYSTEM_FOLDERS = tuple(Path(top, "systemd/system") for top in ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"))
# What `systemctl cat` puts before each file.
_HEADING = re.compile(r"# (/\S+\.(?:timer|service)|/\S+\.d/[^/\s]+\.conf)")


@dataclass(frozen=True)
class Setting:
    section: str
    key: str
    value: str
    file: str
    line: int

    @property
    def place(self) -> str:
        return place_of(self.file, self.line)


@dataclass
class Unit:
    name: str
    path: PurePath
    settings: list[Setting]
    _read: set[str] = field(default_factory=set)

    def all(self, section: str, *keys: str) -> list[Setting]:
        """Return the values of these keys that are in force. An empty one clears all before it."""
        self._read.update(f"{section}.{key}" for key in keys)
        kept: list[Setting] = []
        for setting in self.settings:
            if setting.section == section and setting.key in keys:
                if setting.value:
                    kept.append(setting)
                else:
                    kept.clear()
        return kept

    def last(self, section: str, *keys: str) -> Setting | None:
        return next(reversed(self.all(section, *keys)), None)

    def value(self, section: str, key: str) -> str:
        return setting.value if (setting := self.last(section, key)) else ""

    def flag(self, section: str, key: str) -> bool:
        return self.value(section, key).lower() in ("1", "yes", "y", "true", "t", "on")

    def unread(self) -> list[Setting]:
        return [each for each in self.settings if each.value and f"{each.section}.{each.key}" not in self._read]


class Units:
    """Unit files, from folders or from one text, in their order of precedence."""

    def __init__(self, files: dict[Path, list[Setting] | None], is_installed: bool = False) -> None:
        self._files = files  # None is a file that has not been read yet.
        self._is_installed = is_installed
        self._by_name: dict[str, Path] = {}
        self._drop_ins = defaultdict[str, list[Path]](list)
        self._enabled = {path.name for path in files if path.parent.suffix in (".wants", ".requires")}
        for path in files:
            if path.suffix == ".conf":
                self._drop_ins[path.parent.stem].append(path)
            elif path.parent.suffix not in (".wants", ".requires"):
                self._by_name.setdefault(path.name, path)

    @classmethod
    def in_folder(cls, folder: Path) -> "Units":
        """In one of systemd's own folders, the others count too."""
        is_installed = folder.absolute() in _SYSTEM_FOLDERS
        patterns = ("*.timer", "*.service", "*.d/*.conf", "*.wants/*.timer", "*.requires/*.timer")
        folders = _SYSTEM_FOLDERS if is_installed else [folder]
        paths = (path for each in folders for pattern in patterns for path in each.glob(pattern))
        return cls(dict.fromkeys(paths), is_installed)

    @classmethod
    def in_text(cls, file: InputFile) -> "Units":
        """Read what `systemctl cat` prints, or else one timer and its service, which then have no names."""
        lines = list(enumerate(_lines(file), 1))
        parts: dict[Path, list[tuple[int, str]]] = {}
        current: list[tuple[int, str]] = []
        for number, line in lines:
            if heading := _HEADING.fullmatch(line.strip()):
                current = parts[Path(heading[1])] = []
            current.append((number, line))
        if parts:
            return cls({path: list(_settings(file.name, part)) for path, part in parts.items()})
        sections = [found[1] for _, line in lines if (found := re.fullmatch(r"\[(Timer|Service)\]", line.strip()))]
        if len(sections) > len(set(sections)):
            message = "this holds several units without their names; give their files, or what systemctl cat prints"
            raise InvalidInput([Problem(message, file=file.name)])
        units: dict[Path, list[Setting] | None] = {}
        pending: list[Setting] = []  # A [Unit] comes before the section that tells whose it is.
        for section, settings in groupby(_settings(file.name, lines), lambda setting: setting.section):
            pending += settings
            if section in ("Timer", "Service"):
                units[Path(UNNAMED).with_suffix(f".{section.lower()}")], pending = pending, []
        return cls(units)

    def path_of(self, name: str) -> Path | None:
        stem, _, kind = name.rpartition(".")
        return self._by_name.get(name) or self._by_name.get(_template(stem, kind))

    def timers(self) -> list[str]:
        return [name for name in self._by_name if name.endswith(".timer")]

    def is_disabled(self, name: str) -> bool:
        return self._is_installed and name not in self._enabled

    def load(self, name: str) -> Unit | None:
        """Return the unit with its drop-ins applied. One that is masked has no settings."""
        stem, _, kind = name.rpartition(".")
        if (path := self.path_of(name)) is None:
            return None
        prefixes = [f"{start}.{kind}" for start in accumulate(re.findall(r"[^-]+-", stem.partition("@")[0]))]
        drop_ins: dict[str, Path] = {}
        for owner in (name, _template(stem, kind), *reversed(prefixes), kind):
            for drop_in in self._drop_ins.get(owner, ()):
                drop_ins.setdefault(drop_in.name, drop_in)
        own = self._read(path)
        added = [setting for _, each in sorted(drop_ins.items()) for setting in self._read(each)] if own else []
        return Unit(name, path, own + added)

    def _read(self, path: Path) -> list[Setting]:
        if (settings := self._files[path]) is None:
            lines = enumerate(_lines(InputFile.at(path)), 1) if path.is_file() else ()
            settings = self._files[path] = list(_settings(str(path), list(lines)))
        return settings


def _template(stem: str, kind: str) -> str:
    return f"{''.join(stem.partition('@')[:2])}.{kind}"


def _lines(file: InputFile) -> list[str]:
    return re.split(r"\r\n?|\n", file.text())


def _settings(file: str, lines: list[tuple[int, str]]) -> Iterator[Setting]:
    """A line that is no setting is yielded with no key. It is never repeated to the user, as it may be secret."""
    section, first = "", 0
    pieces: list[str] = []
    for number, line in [*lines, (0, "")]:
        if line.lstrip().startswith(("#", ";")):
            continue
        first = first if pieces else number
        if (len(line) - len(line.rstrip("\\"))) % 2:
            pieces.append(line[:-1])
            continue
        whole, pieces = " ".join([*pieces, line]).strip(), []
        if header := re.fullmatch(r"\[(.*)\]", whole):
            section = header[1]
        elif setting := re.fullmatch(r"([A-Za-z][\w-]{0,59})\s*=\s*(.*)", whole):
            yield Setting(section, setting[1], setting[2], file, first)
        elif whole:
            yield Setting(section, "", whole, file, first)
