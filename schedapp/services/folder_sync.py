"""Folder sync: deploys a folder's files as they change. It never deletes; what goes missing is suspended."""

import logging
import shlex
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from django import db

from schedapp.engine.definitions.deploy import deploy
from schedapp.engine.definitions.deploy.origins import sources_under
from schedapp.engine.definitions.deploy.suspensions import suspend_triggers
from schedapp.engine.definitions.folder_sync import WATCHER, report_broken, suspend_undeclared
from schedapp.models.clock import current_time
from schedapp.models.sql import connection
from schedapp.project import own_project
from schedapp.sdk.definition_files import LoadedFile, candidates, folder_of, load_found
from schedapp.sdk.deploy.scripts import FolderFiles
from schedapp.sdk.file_origin import FileOrigin
from schedapp.sdk.git import Commits
from schedapp.services.stopping import StopSignal
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.problems import InvalidInput, NeedsConfirmation, Problem

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.4
_SETTLE_SECONDS = 0.1  # A file that is still being written gets this long to be finished.
_RETRY_SECONDS = 30  # What the server refused may have been put right there.
_KINDS = ("jobs", "schedules", "calendars", "pools")

Stamps = dict[Path, object]


def _stamp(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError, ValueError):
        found = path.stat()
        return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino
    return None


@dataclass
class _File:
    loaded: LoadedFile
    parsed: DefinitionFile
    source: str = ""  # Set once it is deployed.

    def names(self) -> set[tuple[str, str]]:
        declared = self.parsed.definitions
        own_source = {("source", declared.source)} if declared.source else set()
        return own_source | {(kind, item.name) for kind in _KINDS for item in getattr(declared, kind)}


class Watcher:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.stamps: Stamps | None = None
        self._origin = FileOrigin.of(folder)
        self._files: dict[Path, _File] = {}  # Those that could be read.
        self._errors: dict[Path, InvalidInput] = {}
        self._beside: dict[Path, set[Path]] = {}  # For each file, the scripts and folders that reading it looked at.

    def look(self) -> Stamps:
        """Return, for each file, a value that changes whenever it or anything that it uses does."""
        stamps: Stamps = {}
        for path in candidates(self.folder) if self.folder.exists() else ():
            if stamp := _stamp(path):
                stamps[path] = (stamp, frozenset((each, _stamp(each)) for each in self._beside.get(path, ())))
        return stamps

    @property
    def has_refusals(self) -> bool:
        return any(not file.source for file in self._files.values())

    def sync(self, stamps: Stamps, now: datetime) -> None:
        before = self.stamps or {}
        changed = {path for path in stamps.keys() | before.keys() if stamps.get(path) != before.get(path)}
        if any(path.suffix == ".py" for path in changed):  # Any other file may import it, or name code in it.
            changed |= {path for path in stamps if path.suffix == ".py"} | self._errors.keys()
            changed |= {path for path, file in self._files.items() if file.loaded.names_code}
        commits = Commits()
        for path in sorted(changed):
            self._read(path, path in stamps, commits)

        self._origin = FileOrigin.of(self.folder)  # Each time, as the folder may have been put under git.
        paths = {source: self.folder / name for source, name in sources_under(self._origin).items()}
        unreadable = self._errors.keys() - self._files.keys()  # Nobody can tell what these declare.
        ours = {source: path for source, path in paths.items() if path not in unreadable}
        for file in self._deploy_pending(set(ours), now):
            suspend_undeclared(file.source, {job.name for job in file.parsed.definitions.jobs}, now)
        for source, path in ours.items():
            if path not in self._files:
                suspend_undeclared(source, () if path in stamps else None, now)
        # A broken file's last good version keeps running.
        settled = [source for source, path in ours.items() if path not in self._errors]
        suspend_triggers(settled, [file.parsed for file in self._files.values()], WATCHER, now)
        report_broken(self.folder, {str(path): _lines(error) for path, error in self._errors.items()})
        self.stamps = stamps

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def _read(self, path: Path, exists: bool, commits: Commits) -> None:
        self._files.pop(path, None)
        self._errors.pop(path, None)
        loaded, beside = None, FolderFiles(Path(folder_of(path)))
        self._beside[path] = beside.looked_at
        try:
            if exists and (loaded := load_found(path, own_project(), beside)):
                commit = commits.of(path, loaded.stored_names())
                parsed = DefinitionFile.read(loaded.data, self._name(path), str(path), loaded.folder, commit)
                self._files[path] = _File(loaded, parsed)
        except InvalidInput as error:
            self._refuse(path, loaded.locate(error) if loaded else error)

    def _deploy_pending(self, may_take: set[str], now: datetime) -> list[_File]:
        """Deploy the files together, as one may need another. One at fault is left out, and the rest are retried."""
        held = {name: path for path, file in self._files.items() if file.source for name in file.names()}
        pending = {}
        for path, file in self._files.items():
            if file.source:
                continue
            if duplicate := min(file.names() & held.keys(), default=None):
                message = f"{duplicate[1]!r} is also declared in {self._name(held[duplicate])}; keep one"
                self._refuse(path, InvalidInput([Problem(message, duplicate[:1], str(path))]))
            else:
                pending[path] = file
        batches, deployed = [pending], list[_File]()
        while batches:
            if not (batch := batches.pop(0)):
                continue
            try:
                self._deploy(batch, may_take, now)
                deployed += batch.values()
            except InvalidInput as error:
                path = next(iter(batch)) if len(batch) == 1 else Path(error.problems[0].file)
                if path in batch:
                    self._refuse(path, batch.pop(path).loaded.locate(error))
                    batches.append(batch)
                else:
                    batches += [{path: file} for path, file in batch.items()]
        return deployed

    def _deploy(self, batch: dict[Path, _File], may_take: set[str], now: datetime) -> None:
        bundles = {digest: archive for file in batch.values() for digest, archive in file.loaded.bundles.items()}
        files, origins = [file.parsed for file in batch.values()], [self._origin / self._name(path) for path in batch]
        result = deploy(files, WATCHER, now, bundles=bundles, origins=origins, may_take=may_take)
        for (path, file), source in zip(batch.items(), result.sources, strict=True):
            file.source = source.name
            self._errors.pop(path, None)
        if result.changes:
            log.info("Deployed %s: %d changes.", ", ".join(map(self._name, batch)), len(result.changes))
        left_out = (each for file in batch.values() for each in file.loaded.notices(is_remote=False))
        for sentence in (*result.notices, *(left_out if result.changes else ())):
            log.warning("%s", sentence)

    def _refuse(self, path: Path, error: InvalidInput) -> None:
        if isinstance(error, NeedsConfirmation):
            advice = f"To agree, run: schedapp deploy -f {shlex.quote(str(self.folder))} --yes"
            error = InvalidInput([replace(p, message=f"{p.message} {advice}") for p in error.problems])
        if str(error) != str(self._errors.get(path)):
            log.warning("%s was not deployed. %s", self._name(path), error)
        self._errors[path] = error


def _lines(error: InvalidInput) -> list[str]:
    return [str(problem) for problem in error.problems]


def run_watcher(folder: Path) -> None:
    """Keep the folder deployed until Ctrl-C or TERM."""
    watcher, stop, synced_at = Watcher(folder.absolute()), StopSignal(lambda: None), 0.0
    while not stop.is_set:
        try:
            try:
                stamps = watcher.look()
                is_retry = watcher.has_refusals and time.monotonic() - synced_at > _RETRY_SECONDS
                if stamps != watcher.stamps or is_retry or not synced_at:
                    time.sleep(_SETTLE_SECONDS)
                    if stamps == watcher.look():
                        watcher.sync(stamps, current_time())
                        synced_at = time.monotonic()
            except InvalidInput as error:  # A folder cannot be listed, so nothing can be said of its files.
                report_broken(watcher.folder, {str(watcher.folder): _lines(error)})
                synced_at = 0
        except db.Error as error:
            log.error("Folder sync cannot use the database, and will keep trying: %s", error)
            connection.close()
        time.sleep(_POLL_SECONDS)
    with suppress(db.Error):
        report_broken(watcher.folder, {})  # Nobody would take them back once the files are put right.
