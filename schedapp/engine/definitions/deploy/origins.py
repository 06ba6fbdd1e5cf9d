"""Chooses each file's source: the one that it is given or names, or else that of its exact location."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import QuerySet

from schedapp.models import Job, Setting, Trigger
from schedapp.models.references import RESOURCE_MODELS
from schedapp.sdk.file_origin import FileOrigin
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.files.loc import ScheduledJob
from schedapp.spec.problems import InvalidInput, Problem

_ORIGINS = "source_origins"
_SCHEDULED_JOBS = "scheduled_job_sources"  # Their triggers have a source of their own, which is not the file's.


@dataclass(frozen=True)
class Source:
    name: str
    file: str = ""  # What the file is called, unless the deploy was given its source.
    origin: FileOrigin | None = None
    is_named: bool = False  # By the file's `source` key, so its location does not identify it.
    former: str = ""  # The source that the file had by its location, before it named one.
    notice: str = ""  # What the user should hear of how it was chosen.


def choose_sources(files: list[DefinitionFile], origins: Sequence[FileOrigin | None]) -> list[Source]:
    """Return one for each file. A file without an origin has the source that it was given."""
    if not any(origins):
        return [Source(file.source) for file in files]
    in_use, by_file = _in_use(), dict[str, list[Source]]()
    for source in _remembered():
        if source.name in in_use and not source.is_named:
            by_file.setdefault(source.file, []).append(source)
    named = _named_sources(files, origins)
    taken, chosen = in_use | named, []
    for file, origin in zip(files, origins, strict=True):
        namesakes = by_file.get(file.source, [])
        same = next((each for each in namesakes if origin and each.origin and origin.is_same(each.origin)), None)
        if origin is None:
            chosen.append(Source(file.source))
        elif name := file.definitions.source:
            chosen.append(Source(name, file.source, origin, is_named=True, former=same.name if same else ""))
        else:
            chosen.append(replace(same, origin=origin) if same else _new_source(file.source, origin, namesakes, taken))
        taken.add(chosen[-1].name)
    return chosen


def _named_sources(files: list[DefinitionFile], origins: Sequence[FileOrigin | None]) -> set[str]:
    """Two files cannot name one source, or a deploy of either would take the other's jobs for its own leftovers."""
    named: dict[str, str] = {}
    for file, origin in zip(files, origins, strict=True):
        if origin and (name := file.definitions.source) and named.setdefault(name, file.name) != file.name:
            message = f"{name!r} is also the source of {named[name]}; give each file its own"
            raise InvalidInput([Problem(message, ("source",), file.name)])
    return set(named)


def _new_source(file: str, origin: FileOrigin, namesakes: list[Source], taken: set[str]) -> Source:
    if file not in taken:
        return Source(file, file, origin)
    name = f"{file} ({str(origin).removesuffix(file).rstrip('/:')[-300:]})"
    whence = next((f", from {other.origin}," for other in namesakes if other.name == file), "")
    notice = f"Another {file}{whence} has that source, so this one's is {name!r}."
    return Source(name, file, origin, notice=f"{notice} If they are one file, give it the line: source: {file}")


def _in_use() -> set[str]:
    """Return the sources that own anything."""
    tables = [Job.objects.live(), *(model.objects.exclude(source="") for model in RESOURCE_MODELS.values())]
    found = {source for rows in tables for source in rows.values_list("source", flat=True).distinct()}
    scheduled = Setting.read(_SCHEDULED_JOBS, {})
    live = Trigger.objects.live().filter(source__in=scheduled).values_list("source", flat=True).distinct()
    return found | {scheduled[own] for own in live}


def sources_under(folder: FileOrigin) -> dict[str, str]:
    """Return the sources that a deploy of this folder has made, or would have, each with its file's path in it."""
    return {each.name: each.file for each in _remembered() if each.origin and each.origin.is_same(folder / each.file)}


def sources_of_deleted_files(folders: Collection[FileOrigin], present: list[Source]) -> set[str]:
    """Return the sources that these folders had, and whose files are not among the present ones."""
    here = {str(source.origin) for source in present}
    return {
        name for folder in folders for name, file in sources_under(folder).items() if str(folder / file) not in here
    }


def undeclared_triggers(sources: Collection[str], files: list[DefinitionFile]) -> QuerySet[Trigger]:
    """Return the triggers of the LOC scheduled jobs that came from these sources, and are in none of these files."""
    gone = {own for own, source in Setting.read(_SCHEDULED_JOBS, {}).items() if source in sources}
    gone -= {file.loc.source for file in files if isinstance(file.loc, ScheduledJob)}
    return Trigger.objects.live().filter(source__in=gone).select_related("job", "schedule").order_by("id")


def remember_origins(files: list[DefinitionFile], sources: list[Source]) -> None:
    origins = {
        each.name: {"file": each.file, "origin": each.origin.written(), "is_named": each.is_named}
        for each in sources
        if each.origin
    }
    _remember(_ORIGINS, origins)
    _remember(_SCHEDULED_JOBS, {file.loc.source: file.source for file in files if isinstance(file.loc, ScheduledJob)})


def _remembered() -> list[Source]:
    return [
        Source(name, stored["file"], FileOrigin.parse(stored["origin"]), stored["is_named"])
        for name, stored in Setting.read(_ORIGINS, {}).items()
    ]


def _remember(key: str, news: Mapping[str, Any]) -> None:
    before = Setting.read(key, {})
    if (after := {**before, **news}) != before:
        Setting.write(key, after)
