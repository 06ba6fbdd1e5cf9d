"""Bad input, described so that its author can fix it."""

from dataclasses import dataclass, replace

GIVE_UP_RISK = "If the job is still running on its machine, a retry would run it twice at once."

Location = tuple[str | int, ...]
_MOST_SHOWN = 20


@dataclass(frozen=True)
class Problem:
    message: str
    path: Location = ()
    file: str = ""
    line: int | None = None

    @property
    def field(self) -> str:
        """The path as users write it: `jobs[0].triggers[1].cron`."""
        return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path).removeprefix(".")

    def __str__(self) -> str:
        location = ", ".join(filter(None, [self.file, f"line {self.line}" if self.line else ""]))
        return ": ".join(filter(None, [location, self.field, self.message]))


class InvalidInput(ValueError):
    """The request was refused and nothing was saved."""

    def __init__(self, problem: str | list[Problem], *path: str | int) -> None:
        self.problems = [Problem(problem, path)] if isinstance(problem, str) else problem[:_MOST_SHOWN]
        super().__init__("\n".join(map(str, self.problems)))

    def under(self, *path: str | int) -> "InvalidInput":
        """Return the same problems, seen from an enclosing object."""
        return InvalidInput([replace(problem, path=path + problem.path) for problem in self.problems])


class NeedsConfirmation(InvalidInput):
    """The request is sound, but starts so much work that it must be repeated with a yes."""


class Conflict(InvalidInput):
    """Somebody else changed the thing since it was read."""


class NotFound(LookupError):
    """Nothing has the name or number that was asked for."""


def unreadable(file: object, error: OSError) -> InvalidInput:
    return InvalidInput([Problem(f"cannot read this: {error.strerror}", file=str(file))])


def did_you_mean(word: str, known: list[str]) -> str:
    """Return a clause to append to a message, or nothing if no known word is close."""
    from difflib import get_close_matches

    close = get_close_matches(word[:200], known, n=1) or get_close_matches(word[:200].lower(), known, n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
