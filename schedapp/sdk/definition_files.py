"""Finds and reads the files that a deploy is given, with the code and the scripts that they name."""

import io
import os
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from schedapp.runner.task import Project
from schedapp.sdk.deploy.bundling import Bundles
from schedapp.sdk.deploy.loading import attach_code, declares_jobs, read_python
from schedapp.sdk.deploy.scripts import FolderFiles
from schedapp.spec.definitions import DefinitionFile, holds_definitions
from schedapp.spec.files.documents import Document
from schedapp.spec.files.folders import paths_below
from schedapp.spec.files.limits import EXPORT_MARK
from schedapp.spec.problems import InvalidInput, Problem
from schedapp.spec.step_kinds import STEP_KINDS
from schedapp.spec.values import resolve_spellings

_SUFFIXES = (".yaml", ".yml", ".json", ".py")
_KEYS_WITH_CODE = {kind.key for kind in STEP_KINDS.values() if kind.stored_function}


@dataclass
class LoadedFile:
    path: Path
    data: Any  # Plain, for `DefinitionFile.read`.
    document: Document | None = None  # Unset for Python.
    bundles: Bundles = field(default_factory=dict)
    names_code: bool = True  # Whether a change to a Python file could change it.
    beside: FolderFiles | None = None

    @property
    def folder(self) -> str:
        return folder_of(self.path)

    def stored_names(self) -> set[str]:
        return {name for archive in self.bundles.values() for name in zipfile.ZipFile(io.BytesIO(archive)).namelist()}

    def notices(self, is_remote: bool) -> Iterator[str]:
        """Name what is not stored, although the file's author may expect it to be."""
        if not self.beside:
            return
        if names := sorted(self.beside.withheld - self.stored_names()):
            yield f"{self.path}: left out, as possible secrets: {_some(names)}. To store one, include it by its name."
        if is_remote and (names := sorted(self.beside.not_stored)):
            advice = "List them under include, or put them on the workers and use full paths"
            yield f"{self.path}: commands name files that are not uploaded: {_some(names)}. {advice}."

    def parse(self) -> DefinitionFile:
        try:
            return DefinitionFile.read(self.data, self.path.name, str(self.path))
        except InvalidInput as error:
            raise self.locate(error) from None

    def data_for_json(self) -> Any:
        """Return the data to send to the API. Only a field's type can settle a `Spelling`, so any are parsed here."""
        if resolve_spellings(self.data) == self.data or (parsed := self.parse()).loc:
            return self.data
        mark = {EXPORT_MARK: self.data[EXPORT_MARK]} if EXPORT_MARK in self.data else {}
        return mark | parsed.definitions.written()

    def locate(self, error: InvalidInput) -> InvalidInput:
        """Return the problems with their lines or, for Python, with their jobs' names."""
        if self.document:
            return self.document.locate(error)
        return type(error)([self._named(problem) for problem in error.problems])

    def _named(self, problem: Problem) -> Problem:
        match problem.path:
            case ("jobs", int(index), *rest):
                return replace(problem, path=(self.data["jobs"][index]["name"], *rest))
        return problem


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def folder_of(path: Path) -> str:
    return os.path.abspath(path.parent)  # noqa: PTH100 (a link such as releases/current must stay one)


def candidates(folder: Path) -> Iterator[Path]:
    """Yield every YAML, JSON and Python file below the folder, but for hidden ones and virtual environments."""
    return (path for path in paths_below(folder) if path.name.lower().endswith(_SUFFIXES))


def load_named(path: Path, project: Project | None = None) -> LoadedFile:
    """Load a file that the user named, which must therefore hold definitions."""
    if path.suffix == ".py":
        loaded = _load_python(path, project, with_imported=True)
        advice = "this declares no job; decorate a function with @env.task"
    else:
        loaded = _load_document(path, project, is_wanted=lambda data: isinstance(data, dict))
        advice = "expected a key such as jobs at the top of this file; `schedapp init job` writes an example"
    if loaded is None:
        raise InvalidInput([Problem(advice, file=str(path))])
    return loaded


def load_found(path: Path, project: Project | None = None, beside: FolderFiles | None = None) -> LoadedFile | None:
    """Load a file that was found in a folder, or return None if it holds no definitions."""
    if path.suffix == ".py":
        return _load_python(path, project, with_imported=False) if declares_jobs(path) else None
    return _load_document(path, project, is_wanted=holds_definitions, beside=beside)


def _load_python(path: Path, project: Project | None, with_imported: bool) -> LoadedFile | None:
    definitions, bundles = read_python(path, with_imported, project)
    return LoadedFile(path, definitions.written(), None, bundles) if definitions.jobs else None


def _load_document(
    path: Path, project: Project | None, is_wanted: Callable[[Any], object], beside: FolderFiles | None = None
) -> LoadedFile | None:
    document = Document.open(path)
    if not is_wanted(data := document.data()):
        return None
    beside = beside or FolderFiles(Path(folder_of(path)))
    loaded = LoadedFile(path, data, document, names_code=_names_code(data), beside=beside)
    names_files = EXPORT_MARK not in data and beside.may_be_needed(data)  # An export brings its own.
    if loaded.names_code or names_files:
        definitions = loaded.parse().definitions
        try:
            definitions = beside.attach(definitions) if names_files else definitions
        except InvalidInput as error:
            raise loaded.locate(error) from None
        definitions, code = attach_code(definitions, loaded.folder, project, beside)
        loaded.bundles = beside.bundles | code
        if loaded.bundles:
            loaded.data = definitions.written()
    return loaded


def _names_code(data: object) -> bool:
    if isinstance(data, dict):
        return not _KEYS_WITH_CODE.isdisjoint(data) or any(map(_names_code, data.values()))
    return isinstance(data, list) and any(map(_names_code, data))
