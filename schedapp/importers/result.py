"""What an import found: jobs, and notices about all that it changed the meaning of or left out."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any

from schedapp.spec.base import keys_of
from schedapp.spec.files.limits import MAX_OF_A_KIND, too_many
from schedapp.spec.files.writing import to_yaml
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleSpec


@dataclass(frozen=True)
class Notice:
    place: str  # Such as "line 7", or an entry's name.
    message: str
    is_left_out: bool = False
    is_mistake: bool = False  # It is wrong, or misleading, where it runs now.

    def __str__(self) -> str:
        return f"{self.place}: not imported: {self.message}" if self.is_left_out else f"{self.place}: {self.message}"


@dataclass
class Imported:
    jobs: list[dict[str, Any]] = field(default_factory=list)
    places: list[str] = field(default_factory=list)  # Where each job came from.
    notices: list[Notice] = field(default_factory=list)
    _names: set[str] = field(default_factory=set)
    _uses: Counter[str] = field(default_factory=Counter)

    def warn(self, place: str, message: str) -> None:
        self.notices.append(Notice(place, message))

    def leave_out(self, place: str, message: str) -> None:
        self.notices.append(Notice(place, message, is_left_out=True))

    def trap(self, place: str, message: str) -> None:
        """Warn of something that does not do, in its own system, what it seems to."""
        self.notices.append(Notice(place, message, is_mistake=True))

    def refuse(self, place: str, message: str) -> None:
        """Leave out something that its own system would refuse too."""
        self.notices.append(Notice(place, message, is_left_out=True, is_mistake=True))

    def warn_of_keys(self, file: str, keys: list[tuple[str, int | None]], lead: str = "not carried over:") -> None:
        """Name, in one notice, keys that have no counterpart. Their values are never shown, as some are secret."""
        if keys := sorted(set(keys), key=lambda key: (key[1] or 0, key[0])):
            named = (f"{key} (line {line})" if line and len(keys) > 1 else key for key, line in keys)
            self.warn(place_of(file, keys[0][1]), f"{lead} {', '.join(named)}")

    def sort_notices(self) -> None:
        self.notices = sorted(dict.fromkeys(self.notices), key=lambda notice: file_and_line(notice.place))

    def for_team(self, team: str | None) -> "Imported":
        return replace(self, jobs=[{"name": job["name"], "team": team} | job for job in self.jobs]) if team else self

    def add(self, place: str, job: dict[str, Any]) -> None:
        """Add the job under a unique name, or leave it out if it would not deploy."""
        if len(self.jobs) == MAX_OF_A_KIND:
            raise InvalidInput(too_many("jobs"))
        kept = filled(job).keys() | {"args"}  # An empty `args` runs the image's entry point as it is.
        job = {key: value for key, value in job.items() if key in kept}
        try:
            JobSpec.parse(job)
        except InvalidInput as error:
            self.leave_out(place, "; ".join(problem.message for problem in error.problems))
            return
        stem = job["name"]
        while job["name"] in self._names:
            self._uses[stem] += 1
            job["name"] = f"{stem}-{self._uses[stem] + 1}"
        self._names.add(job["name"])
        self.jobs.append(job)
        self.places.append(place)

    def as_yaml(self) -> str:
        """Return the file to deploy, with a comment at the top for each thing that was left out."""
        lines = ("".join(filter(str.isprintable, f"# {notice}")) for notice in self.notices if notice.is_left_out)
        return "".join(f"{line}\n" for line in lines) + to_yaml({"jobs": self.jobs})


def place_of(file: str, line: int | None) -> str:
    return ", ".join(filter(None, [file, f"line {line}" if line else ""])) or "the text"


def file_and_line(place: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:(.*), )?line (\d{1,9})", place)
    return (found[1] or "", int(found[2])) if found else (place, 0)


def schedule_of(trigger: dict[str, Any]) -> ScheduleSpec:
    return ScheduleSpec.parse({key: value for key, value in trigger.items() if key in keys_of(ScheduleSpec)})


def filled(keys: dict[str, Any]) -> dict[str, Any]:
    """Return the keys whose values are not empty."""
    return {key: value for key, value in keys.items() if value not in (None, "", [], {})}


def free_name(wanted: str, taken: set[str]) -> str:
    """Return the name, with a number after it if it is taken. The result is added to `taken`."""
    numbered = (f"{wanted[:190]}-{number}" for number in count(2))
    taken.add(name := next(name for name in chain([wanted], numbered) if name not in taken))
    return name
