"""Where each source was last read from, so that two files of one name are two sources and a moved file is one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from schedapp.models import Calendar, Job, Pool, Schedule, Setting, Trigger
from schedapp.sdk.file_origin import FileOrigin
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.loc import ScheduledJob

_ORIGINS = "source_origins"
_SCHEDULED_JOBS = "scheduled_job_sources"  # Their triggers have a source of their own, which is not the file's.
_SHARED: dict[str, Any] = {"schedules": Schedule, "calendars": Calendar, "pools": Pool}


@dataclass(frozen=True)
class Source:
    name: str
    file: str = ""  # What the file is called, if that and not the user named the source.
    origin: FileOrigin | None = None
    notice: str = ""  # What the user should hear of how it was chosen.


def choose_sources(files: list[DefinitionFile], origins: Sequence[FileOrigin | None], take_over: bool) -> list[Source]:
    """One for each file. A file without an origin has just the source that it names."""
    if not any(origins):
        return [Source(file.source) for file in files]
    in_use, namesakes = _in_use(), dict[str, list[Source]]()
    for source in _remembered():
        namesakes.setdefault(source.file, []).extend([source] if source.name in in_use else [])
    chosen: dict[int, Source] = {}
    for index, (file, origin) in enumerate(zip(files, origins, strict=True)):
        if origin is None:
            chosen[index] = Source(file.source)
        for source in namesakes.get(file.source, ()):
            if origin and source.origin and origin.is_same(source.origin):
                chosen[index] = Source(source.name, file.source, origin)
    taken = {source.name for source in chosen.values()}
    for index, (file, origin) in enumerate(zip(files, origins, strict=True)):
        if origin and index not in chosen:
            known = {file.source: Source(file.source)} if file.source in in_use else {}
            known |= {source.name: source for source in namesakes.get(file.source, ())}
            chosen[index] = _from_new_place(file, origin, known, taken, take_over)
            taken.add(chosen[index].name)
    return [chosen[index] for index in range(len(files))]


def _from_new_place(
    file: DefinitionFile, origin: FileOrigin, known: dict[str, Source], taken: set[str], take_over: bool
) -> Source:
    """It is a known file that has moved if it declares most of what that one did. Otherwise it is a new source."""
    for source in known.values():
        may_be_it = take_over or source.origin is None or origin.may_be_copy_of(source.origin)
        if may_be_it and source.name not in taken and _declares_most(file, source.name):
            moved = f"{origin} is taken to be the file that was last deployed from {source.origin}."
            return Source(source.name, file.source, origin, moved if source.origin else "")
    if file.source not in known and file.source not in taken:
        return Source(file.source, file.source, origin)
    name = f"{file.source} ({str(origin).removesuffix(file.source).rstrip('/:')[-300:]})"
    other = known.get(file.source)
    whence = f", from {other.origin}," if other and other.origin else ""
    notice = f"Another {file.source}{whence} has that source, so this one's is {name!r}."
    advice = f" If they are one file, deploy once with: --source {file.source} --take-over" if other else ""
    return Source(name, file.source, origin, notice + advice)


def _declares_most(file: DefinitionFile, source: str) -> bool:
    """Jobs decide if there are any, as unrelated files may well declare the same pools and calendars."""
    declared = {job.name for job in file.definitions.jobs}
    owned = set(Job.objects.live().filter(source=source).values_list("name", flat=True))
    if not owned:
        declared = {f"{key} {item.name}" for key in _SHARED for item in getattr(file.definitions, key)}
        declared |= {file.loc.source} if isinstance(file.loc, ScheduledJob) else set()
        owned = {f"{key} {row.name}" for key, model in _SHARED.items() for row in model.objects.filter(source=source)}
        owned |= scheduled_jobs_from([source])
    return 2 * len(owned & declared) > len(owned)


def _in_use() -> set[str]:
    """The sources that own anything."""
    tables = [Job.objects.live(), *(model.objects.exclude(source="") for model in _SHARED.values())]
    found = {source for rows in tables for source in rows.values_list("source", flat=True).distinct()}
    scheduled = _stored(_SCHEDULED_JOBS)
    live = Trigger.objects.live().filter(source__in=scheduled).values_list("source", flat=True).distinct()
    return found | {scheduled[own] for own in live}


def sources_under(folder: FileOrigin) -> dict[str, str]:
    """Those that a deploy of this folder has named, or would have, each with its file's path from there."""
    return {each.name: each.file for each in _remembered() if each.origin and each.origin.is_same(folder / each.file)}


def scheduled_jobs_from(sources: Collection[str]) -> set[str]:
    """The own source of each scheduled job that was last declared by one of these."""
    return {own for own, source in _stored(_SCHEDULED_JOBS).items() if source in sources}


def remember_origins(files: list[DefinitionFile], sources: list[Source]) -> None:
    _remember(_ORIGINS, {each.name: each.origin and [each.file, each.origin.written()] for each in sources})
    _remember(_SCHEDULED_JOBS, {file.loc.source: file.source for file in files if isinstance(file.loc, ScheduledJob)})


def _remembered() -> list[Source]:
    return [Source(name, file, FileOrigin.parse(origin)) for name, (file, origin) in _stored(_ORIGINS).items()]


def _stored(key: str) -> dict[str, Any]:
    return Setting.objects.filter(key=key).values_list("value", flat=True).first() or {}


def _remember(key: str, news: Mapping[str, Any]) -> None:
    before = _stored(key)
    after = {name: value for name, value in {**before, **news}.items() if value}
    if after != before:
        Setting.objects.update_or_create(key=key, defaults={"value": after})
