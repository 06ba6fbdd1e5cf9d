"""Stores with a job the scripts that its commands name, and the files that it lists under `include`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from schedapp.sdk.deploy.bundling import Bundles, LocalCode, pack
from schedapp.sdk.deploy.includes import included_files, is_within, may_be_secret, start_of
from schedapp.spec.definitions import Definitions
from schedapp.spec.files.folders import is_entered
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput

# Not .sql, as a command is as likely to name a dump as a query.
_SCRIPT_SUFFIXES = (".sh", ".bash", ".zsh", ".py", ".rb", ".pl", ".php", ".js", ".mjs", ".ts", ".r", ".lua", ".awk")
_PROGRAM_STARTS = (b"#!", b"\x7fELF")
_WORD = re.compile(r"""#.*|>[>|]?|(?:[^\s;&|()<>`"'\\]|\\.|"[^"\n]*"|'[^'\n]*')+""")
_QUOTING = re.compile(r"""["']|\\(.)""")
_NOT_RUN_AFTER = (".", "source")  # Such a file often holds passwords.
_NOT_READ_AFTER = (">", ">>", ">|")


def _paths_named(command: str, folder: str) -> Iterator[tuple[str, str, str]]:
    """Yield each word that may be a path below the file's folder: that path, the word, and the word before it."""
    before = ""
    for written in _WORD.findall(command):
        word = _QUOTING.sub(lambda found: found[1] or "", written)
        path = os.path.normpath(os.path.join(folder, word))  # noqa: PTH118
        is_inside = not (path.startswith(("/", "~")) or path.partition("/")[0] == ".." or "$" in path)
        if before in ("cd", "pushd"):
            folder = path if is_inside else "/"
        elif before == "-c":
            yield from _paths_named(word, folder)
        elif is_inside and not written.startswith("#") and before not in _NOT_READ_AFTER:
            yield path, word, before
        before = word


def _values(data: object, key: str) -> Iterator[Any]:
    if isinstance(data, dict) and key in data:
        yield data[key]
    for each in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        if isinstance(each, dict | list):
            yield from _values(each, key)


class FolderFiles:
    """What lies beside one definition file."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._modules = folder, LocalCode([folder])
        self.looked_at = set[Path]()  # A change to one of these may change what is stored.
        self.withheld = set[str]()  # What a pattern matched, but may be secret.
        self.not_stored = set[str]()  # What a command names, and only a worker with this folder will find.
        self.bundles: Bundles = {}
        self._script, self._include, self._store = cache(self._find_script), cache(self._find), cache(self._pack)

    def may_be_needed(self, data: object) -> bool:
        """Whether a file is worth parsing for `attach`, which takes a second for 10,000 jobs."""
        if any(_values(data, "include")) or any(not str(each).startswith("/") for each in _values(data, "workdir")):
            return True
        named = (each for command in set(map(str, _values(data, "shell"))) for each in _paths_named(command, ""))
        return any(word.startswith("./") or self._script(path) or self._is_file(path) for path, word, _ in named)

    def attach(self, definitions: Definitions) -> Definitions:
        """Give `stored_files` to each job that has any."""
        jobs = []
        for index, job in enumerate(definitions.jobs):
            try:
                jobs.append(self._with_files(job))
            except InvalidInput as error:
                raise error.under("jobs", index) from None
        return definitions.model_copy(update={"jobs": jobs})

    def included(self, patterns: list[str]) -> dict[str, Path]:
        return {name: self._folder / name for pattern in patterns for name in self._include(pattern)}

    def _with_files(self, job: JobSpec) -> JobSpec:
        names, others = set[str](), set[str]()
        for index, owner in enumerate([job, *job.steps]):
            path = ("steps", index - 1) if index else ()
            try:
                names |= self.included(owner.include).keys()
            except ValueError as error:
                if job.stored_files:  # It was copied from a server, which has the files.
                    return job
                raise InvalidInput(str(error), *path, "include") from None
        scripts = set[str]()
        for step in job.resolved_steps():
            if step.get("folder") or (step.get("image") and step.get("workdir")):  # It starts somewhere else.
                continue
            for name, word, before in _paths_named(step.get("shell", ""), step.get("workdir", "")):
                if before not in _NOT_RUN_AFTER and (found := self._script(name)):
                    scripts |= found
                elif not step.get("image") and (self._is_file(name) or word.startswith("./")):
                    others.add(name)
        try:
            digest = self._store(frozenset(names | scripts))
        except InvalidInput as error:
            if names:
                raise InvalidInput("; ".join(map(str, error.problems)), "include") from None
            digest, others = None, others | scripts  # Nobody asked for these, so they must not stop a deploy.
        self.not_stored |= {name for name in others - names if not os.path.isdir(self._folder / name)}  # noqa: PTH112
        return job.model_copy(update={"stored_files": digest}) if digest else job

    def _is_file(self, name: str) -> bool:
        return os.path.isfile(self._folder / name)  # noqa: PTH113 (it never raises)

    def _find(self, pattern: str) -> list[str]:
        names, withheld = included_files(self._folder, pattern, self.looked_at.add)
        self.withheld.update(withheld)
        return names

    def _find_script(self, name: str) -> set[str]:
        """Return the file, if it is a script, with the modules beside it that it imports."""
        path, has_suffix = self._folder / name, name.lower().endswith(_SCRIPT_SUFFIXES)
        is_script = self._is_file(name) and (has_suffix or start_of(path).startswith(_PROGRAM_STARTS))
        if is_script or has_suffix:
            self.looked_at.add(path)
        if not is_script or not self._may_store(name):
            return set()
        names = {name}
        if path.suffix == ".py":
            with suppress(OSError):
                modules = self._modules if path.parent == self._folder else LocalCode([path.parent])
                names |= {each.relative_to(self._folder).as_posix() for each in modules.files_for([path.stem]).values()}
        self.looked_at.update(self._folder / each for each in names)
        return set(filter(self._may_store, names))

    def _may_store(self, name: str) -> bool:
        path, above = self._folder / name, Path(name).parents[:-1]
        is_ours = all(is_entered(self._folder / each) for each in above) and is_within(path, self._folder)
        return is_ours and not may_be_secret(name, path)

    def _pack(self, names: frozenset[str]) -> str | None:
        if not names:
            return None
        digest, self.bundles[digest] = pack({name: self._folder / name for name in names}, with_run_bits=names)
        return digest
