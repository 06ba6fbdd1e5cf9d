"""Gathers what `schedapp deploy` sends."""

import os
import socket
from base64 import b64encode
from pathlib import Path
from typing import Any

from schedapp.cli.client import is_remote
from schedapp.cli.local import in_project
from schedapp.cli.output import warn
from schedapp.runner.task import Project
from schedapp.sdk.definition_files import LoadedFile, candidates, load_found, load_named
from schedapp.sdk.file_origin import FileOrigin
from schedapp.sdk.git import Commits
from schedapp.spec.problems import InvalidInput, Problem


class DeployRequest:
    """The files of one deploy. Unless `source` is given, each file's source is its name, or its path in its folder."""

    def __init__(self, paths: list[Path], source: str | None) -> None:
        self._loaded: dict[str, LoadedFile] = {}
        self._files: list[dict[str, Any]] = []
        self._folders: list[dict[str, Any]] = []
        self._source, self._project, self._commits = source, _own_project(), Commits()
        host = socket.gethostname() if is_remote() else ""
        try:
            for path in paths:
                if os.path.isdir(path):  # noqa: PTH112 (it never raises)
                    self._add_folder(path, FileOrigin.of(path, host))
                else:
                    self._add(load_named(path, self._project), path.name, FileOrigin.of(path, host))
        except InvalidInput as error:
            raise _as_import_advice(error) or error from None

    def _add_folder(self, folder: Path, origin: FileOrigin) -> None:
        count = len(self._files)
        for path in candidates(folder):
            if loaded := load_found(path, self._project):
                name = path.relative_to(folder).as_posix()
                self._add(loaded, name, origin / name)
            elif path.suffix != ".py":
                warn(f"Passed over {path}: {_import_advice(path) or 'it has no jobs, schedules, calendars or pools.'}")
        if len(self._files) == count:
            raise InvalidInput([Problem("no YAML, JSON or Python file here declares anything", file=str(folder))])
        if self._source is None:
            self._folders.append(origin.written())

    def _add(self, loaded: LoadedFile, own_source: str, origin: FileOrigin) -> None:
        name = str(loaded.path)
        self._loaded[name] = loaded
        self._files.append(
            {
                "name": name,
                "definitions": loaded.data_for_json(),
                "source": own_source if self._source is None else self._source,
                "folder": None if is_remote() else loaded.folder,
                "origin": origin.written() if self._source is None else None,
                "commit": self._commits.of(loaded.path, loaded.stored_names()),
            }
        )

    def body(self) -> dict[str, Any]:
        archives = {digest: archive for file in self._loaded.values() for digest, archive in file.bundles.items()}
        bundles = {digest: b64encode(archive).decode() for digest, archive in archives.items()}
        return {"files": self._files, "bundles": bundles, "folders": self._folders}

    def locate(self, error: InvalidInput) -> InvalidInput:
        loaded = self._loaded.get(error.problems[0].file)
        return _as_import_advice(error) or (loaded.locate(error) if loaded else error)

    def warn_of_files(self) -> None:
        for loaded in self._loaded.values():
            for notice in loaded.notices(is_remote()):
                warn(notice)


def _import_advice(path: Path) -> str | None:
    from schedapp.importers.files import import_advice

    return import_advice(path)


def _as_import_advice(error: InvalidInput) -> InvalidInput | None:
    """Return advice to import the file that failed, if it is another scheduler's. Only a failed deploy checks that."""
    file = error.problems[0].file
    return InvalidInput([Problem(advice, file=file)]) if (advice := _import_advice(Path(file))) else None


def _own_project() -> Project | None:
    if not in_project():  # Django may not be set up.
        return None
    from schedapp.project import own_project

    return own_project()
