"""Where something was declared, so that an error can point there."""

from collections.abc import Collection
from dataclasses import dataclass

from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.problems import InvalidInput, Location, Problem, did_you_mean


@dataclass(frozen=True)
class SourceLocation:
    file: DefinitionFile
    path: Location = ()

    def at(self, *path: str | int) -> "SourceLocation":
        return SourceLocation(self.file, self.path + path)

    def error(self, problem: str | InvalidInput, *path: str | int) -> InvalidInput:
        problems = [Problem(problem)] if isinstance(problem, str) else problem.problems
        return InvalidInput([Problem(p.message, self.path + path + p.path, self.file.name) for p in problems])

    def require(self, kind: str, name: str, known: Collection[str]) -> None:
        """Refuse the `pool`, `calendar` or `schedule` that is named here, unless it is among the known ones."""
        if name not in known:
            advice = did_you_mean(name, list(known)) or f"; declare it under {kind}s"
            raise self.error(f"there is no {kind} {name!r}{advice}", kind)
