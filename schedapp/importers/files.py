"""Finds the files to import, and has their source read them."""

import os
import re
import shlex
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePath
from pkgutil import resolve_name

from schedapp.importers.options import FOR_RUNNING, ImportOptions
from schedapp.importers.result import Imported
from schedapp.importers.sources import SOURCES, Source, recognise
from schedapp.spec.files.documents import Document
from schedapp.spec.files.folders import paths_below
from schedapp.spec.files.limits import MAX_FILE_BYTES, TOO_LARGE
from schedapp.spec.moments import machine_zone
from schedapp.spec.problems import InvalidInput, Problem


@dataclass
class InputFile(Document):
    path: Path | None = None  # Unset for text that was piped or pasted, so that it leads to no file of this machine.

    @classmethod
    def at(cls, path: Path) -> "InputFile":
        if str(path) != "-":
            return cls(str(path), Document.open(path).content, path.absolute())
        file = cls("standard input", sys.stdin.buffer.read(MAX_FILE_BYTES + 1))
        file.check_size(len(file.content))
        return file

    @classmethod
    def pasted(cls, text: str) -> "InputFile":
        if len(text) > MAX_FILE_BYTES:
            raise InvalidInput(TOO_LARGE)
        return cls("", text.encode(errors="replace"))

    @property
    def source(self) -> Source | None:
        return recognise(self.path or PurePath(), self.content)

    def text(self) -> str:
        try:
            return self.content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InvalidInput([Problem("this is not text in UTF-8; save it as UTF-8", (), self.name, line)]) from None


def files_below(folder: Path, sources: Collection[Source]) -> Iterator[InputFile]:
    """Yield the files that these sources look at. Hidden ones are passed over, except for those in `.github`."""
    for path in paths_below(folder, also_entered=[".github"]):
        is_wanted = not path.name.endswith("~") and any(source.looks_at(path.absolute()) for source in sources)
        if is_wanted and path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
            yield InputFile.at(path)


def files_of(source: Source, paths: list[Path]) -> list[InputFile]:
    """Return the files that are named, and those of this source in any folder that is."""
    files: list[InputFile] = []
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 (it never raises)
            files += [file for file in files_below(path, [source]) if _belongs_to_import(source, file)]
        else:
            files.append(named := InputFile.at(path))
            _refuse_other_source(source, named)
    return list({file.path: file for file in files}.values())


def _belongs_to_import(source: Source, file: InputFile) -> bool:
    """A CronJob's variables can come from a ConfigMap or a Secret in another file."""
    holds_variables = source.key == "kubernetes" and re.search(rb'kind"?: *"?(ConfigMap|Secret)\b', file.content)
    return bool(holds_variables) or file.source is source


def _refuse_other_source(source: Source, file: InputFile) -> None:
    if (other := file.source) and other is not source:
        message = f"this is {other.noun}, not {source.noun}; import it as {other.key}"
        raise InvalidInput([Problem(message, file=file.name)])


def import_advice(path: Path) -> str | None:
    """Say how to import a file that was taken for one of ours."""
    with suppress(InvalidInput):
        if path.suffix != ".py" and path.is_file() and (source := InputFile.at(path).source):
            command = f"schedapp import {source.key} {shlex.quote(str(path))} > imported.yaml"
            return f"this is {source.noun}; translate it, and then deploy the result: {command}"
    return None


def read_files(source: Source, files: list[InputFile], options: ImportOptions, now: datetime) -> Imported:
    found = Imported()
    resolve_name(f"{__package__}.{source.reader}")(found, files, checked_options(source, options), now)
    found.sort_notices()
    return found.for_team(options.team)


def read_text(text: str, kind: str | None, options: ImportOptions, now: datetime) -> tuple[Source, Imported]:
    """Read text that was pasted or sent. Without a `kind`, its source is recognised."""
    file = InputFile.pasted(text)
    # Only a crontab has no sure mark, and its reader says what is wrong with each line.
    source = SOURCES[kind] if kind else file.source or SOURCES["crontab"]
    _refuse_other_source(source, file)
    if not kind and not file.source and (hint := _hint_for_unrecognised(text)):
        raise InvalidInput(hint, "text")
    return source, read_files(source, [file], options, now)


def _hint_for_unrecognised(text: str) -> str | None:
    hints = {
        r"\[Service\]": "this is a systemd service; add its timer",
        r"apiVersion:": "this manifest holds no CronJob",
        r"on:": "this workflow has no schedule",
        r"jobs:": "this looks like schedapp's own YAML; use schedapp deploy",
    }
    return next((hint for start, hint in hints.items() if re.search(f"^{start}", text, re.MULTILINE)), None)


def checked_options(source: Source, options: ImportOptions) -> ImportOptions:
    """Refuse the options that would have no effect, and fill in the source's defaults."""
    external = options.external or source.is_always_external
    for key in options.model_dump(exclude_defaults=True, exclude={"own_user", "team"}):
        if key not in source.options:
            raise InvalidInput(f"this has no effect on {source.noun}; leave it out", key)
        if external and key in FOR_RUNNING:
            raise InvalidInput("an external job runs nothing here, so this has no effect; leave it out", key)
    if not (zone := options.timezone or source.default_zone or machine_zone()):
        raise InvalidInput("cannot tell this machine's time zone; give one, such as Europe/London", "timezone")
    return options.model_copy(update={"external": external, "timezone": zone})
