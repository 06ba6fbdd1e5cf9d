"""What an import found: jobs, and notices about all that it changed the meaning of or left out."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any
from unicodedata import normalize

from schedapp.spec.files.limits import MAX_OF_A_KIND, too_many
from schedapp.spec.files.writing import to_yaml
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput

SECRET_WORD = r"pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd|pw)(?![a-z])|secret|token|api.?key|access.?key|credential"


@dataclass(frozen=True)
class Notice:
    place: str  # Such as "line 7", or an entry's name.
    message: str
    is_left_out: bool = False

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

    def add(self, place: str, job: dict[str, Any]) -> None:
        """Add the job under a unique name, or leave it out if it would not deploy."""
        if len(self.jobs) == MAX_OF_A_KIND:
            raise InvalidInput(too_many("jobs"))
        job = filled(job)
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


def filled(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value not in (None, "", [], {})}


def free_name(wanted: str, taken: set[str]) -> str:
    """Return the name, with a number after it if it is taken, and take that."""
    numbered = (f"{wanted[:190]}-{number}" for number in count(2))
    taken.add(name := next(name for name in chain([wanted], numbered) if name not in taken))
    return name


def slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", normalize("NFC", text).lower()))[:60].strip("-")
