"""Where each source was last read from, so that two files of one name are two sources and a moved file is one."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from schedapp.models import Calendar, Job, Pool, Schedule, Setting, Trigger
from schedapp.sdk.file_origin import FileOrigin
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.loc import ScheduledJob
from schedapp.spec.problems import InvalidInput

_ORIGINS = "source_origins"
_SCHEDULED_JOBS = "scheduled_job_sources"  # Their triggers have a source of their own, which is not the file's.
_SHARED: dict[str, Any] = {"schedule": Schedule, "calendar": Calendar, "pool": Pool}


@dataclass(frozen=True)
class Source:
    name: str
    file: str = ""  # What the file is called, if that and not the user named the source.
    origin: FileOrigin | None = None
    notice: str = ""  # What the user should hear of how it was chosen.
    # What it owned when a file was taken for it by likeness alone, and that file has never declared; each with where it
    # came from. The likeness may have been chance, so these may be somebody else's.
    unclaimed: Mapping[str, str] = field(default_factory=dict)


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
                chosen[index] = replace(source, origin=origin)
    taken = {source.name for source in chosen.values()}
    for index, (file, origin) in enumerate(zip(files, origins, strict=True)):
        if origin and index not in chosen:
            known = {file.source: Source(file.source)} if file.source in in_use else {}
            known |= {source.name: source for source in namesakes.get(file.source, ())}
            chosen[index] = _from_new_place(file, origin, known, taken, take_over)
            taken.add(chosen[index].name)
    sources = [chosen[index] for index in range(len(files))]
    declared = _declared(files) if any(source.unclaimed for source in sources) else set()
    return [replace(source, unclaimed={} if take_over else _without(source.unclaimed, declared)) for source in sources]


def check_claimed(names: Collection[str], chosen: list[Source]) -> None:
    """Before the leftovers of the sources in `names` are touched. Those of files that have gone are not in `chosen`."""
    sources = {source.name: source for source in (*_remembered(), *chosen) if source.name in names}
    for source in sources.values():
        if source.unclaimed and (doubtful := sorted(source.unclaimed.keys() & _owned(source.name))):
            more = f" (and {len(doubtful) - 1} more)" * (len(doubtful) > 1)
            raise InvalidInput(
                f"{doubtful[0]}{more} came from {source.unclaimed[doubtful[0]]}, which may be another file than "
                f"{source.origin}, so nothing was deployed. If they are one file, deploy once with --take-over. "
                "Otherwise give this one a --source of its own."
            )


def _from_new_place(
    file: DefinitionFile, origin: FileOrigin, known: dict[str, Source], taken: set[str], take_over: bool
) -> Source:
    """It is a known file that has moved if it declares most of what that one did. Otherwise it is a new source."""
    for source in known.values():
        may_be_it = take_over or _may_have_moved(file, origin, source)
        if may_be_it and source.name not in taken and _declares_most(file, owned := _owned(source.name)):
            moved = f"{origin} is taken to be the file that was last deployed from {source.origin}."
            unclaimed = dict.fromkeys(owned, str(source.origin or f"the source {source.name}")) | dict(source.unclaimed)
            return Source(source.name, file.source, origin, moved if source.origin else "", unclaimed)
    if file.source not in known and file.source not in taken:
        return Source(file.source, file.source, origin)
    name = f"{file.source} ({str(origin).removesuffix(file.source).rstrip('/:')[-300:]})"
    other = known.get(file.source)
    whence = f", from {other.origin}," if other and other.origin else ""
    notice = f"Another {file.source}{whence} has that source, so this one's is {name!r}."
    advice = f" If they are one file, deploy once with: --source {file.source} --take-over" if other else ""
    return Source(name, file.source, origin, notice + advice)


def _may_have_moved(file: DefinitionFile, origin: FileOrigin, source: Source) -> bool:
    """Paths in a repository seldom change, and its folders often reuse names. There, some job must be the same too."""
    old = source.origin
    if old is None or not (origin.remotes and old.remotes):
        return True
    if not origin.may_be_copy_of(old):
        return False
    if origin.path == old.path:
        return True
    stored = dict(Job.objects.live().filter(source=source.name).values_list("name", "revision__definition"))
    anywhere = {"folder": None}
    return not stored or any(
        stored[job.name] | anywhere == job.definition() | anywhere
        for job in file.definitions.jobs
        if job.name in stored
    )


def _declares_most(file: DefinitionFile, owned: set[str]) -> bool:
    """Jobs decide if there are any, as unrelated files may well declare the same pools and calendars."""
    deciding = {thing for thing in owned if thing.startswith("job ")} or owned
    return 2 * len(deciding & _declared([file])) > len(deciding)


def _owned(source: str) -> set[str]:
    """Each as its kind and name."""
    tables = {"job": Job.objects.live(), **{kind: model.objects for kind, model in _SHARED.items()}}
    names = {kind: rows.filter(source=source).values_list("name", flat=True) for kind, rows in tables.items()}
    scheduled = Trigger.objects.live().filter(source__in=scheduled_jobs_from([source]))
    return {f"{kind} {name}" for kind in names for name in names[kind]} | {*scheduled.values_list("source", flat=True)}


def _declared(files: Iterable[DefinitionFile]) -> set[str]:
    """As `_owned` gives them. What is being renamed counts under both names."""
    things = set()
    for file in files:
        for kind in ("job", *_SHARED):
            specs = getattr(file.definitions, f"{kind}s")
            things |= {f"{kind} {name}" for spec in specs for name in (spec.name, spec.renamed_from) if name}
        things |= {file.loc.source} if isinstance(file.loc, ScheduledJob) else set()
    return things


def _without(things: Mapping[str, str], unwanted: set[str]) -> dict[str, str]:
    return {thing: whence for thing, whence in things.items() if thing not in unwanted}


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
    origins = {each.name: each.origin and [each.file, each.origin.written(), each.unclaimed] for each in sources}
    _remember(_ORIGINS, origins)
    _remember(_SCHEDULED_JOBS, {file.loc.source: file.source for file in files if isinstance(file.loc, ScheduledJob)})


def _remembered() -> list[Source]:
    return [
        Source(name, file, FileOrigin.parse(origin), unclaimed=unclaimed)
        for name, (file, origin, unclaimed) in _stored(_ORIGINS).items()
    ]


def _stored(key: str) -> dict[str, Any]:
    return Setting.read(key) or {}


def _remember(key: str, news: Mapping[str, Any]) -> None:
    before = _stored(key)
    after = {name: value for name, value in {**before, **news}.items() if value}
    if after != before:
        Setting.write(key, after)
