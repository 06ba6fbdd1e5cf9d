"""Where things were last read from, so that a deploy knows what its files no longer declare."""

from collections.abc import Collection, Mapping
from pathlib import PurePath

from schedapp.models import Setting
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.loc import ScheduledJob

_PATHS = "source_paths"
_SCHEDULED_JOBS = "scheduled_job_sources"  # Their triggers have a source of their own, which is not the file's.


def _stored(key: str) -> dict[str, str]:
    return Setting.objects.filter(key=key).values_list("value", flat=True).first() or {}


def sources_under(folder: str) -> set[str]:
    """Those that a deploy of this folder has named, or would have."""
    return {source for source, path in _stored(_PATHS).items() if PurePath(path) == PurePath(folder, source)}


def scheduled_jobs_from(sources: Collection[str]) -> set[str]:
    """The own source of each scheduled job that was last declared by one of these."""
    return {own for own, source in _stored(_SCHEDULED_JOBS).items() if source in sources}


def remember_origins(files: list[DefinitionFile]) -> None:
    _remember(_PATHS, {file.source: file.path for file in files})
    _remember(_SCHEDULED_JOBS, {file.loc.source: file.source for file in files if isinstance(file.loc, ScheduledJob)})


def _remember(key: str, news: Mapping[str, str | None]) -> None:
    before = _stored(key)
    after = {name: value for name, value in {**before, **news}.items() if value}
    if after != before:
        Setting.objects.update_or_create(key=key, defaults={"value": after})
