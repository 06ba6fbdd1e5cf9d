"""What a file's things were called before they were renamed by hand.

The file's next deploy gives its names back. To create them anew would resume what was paused, run a job under both
names, or make two pools of one.
"""

from collections.abc import Iterator
from typing import Any

from schedapp.engine.definitions.deploy.changes import declared_names
from schedapp.models import Calendar, Job, Pool, Schedule, Setting
from schedapp.models.job import BROWSER
from schedapp.spec.definitions import DefinitionFile

_KEY = "former_names"


def former_names(kind: str) -> dict[str, list[str]]:
    """Of `jobs`, `triggers`, `schedules`, `calendars` or `pools`: by id, with the file's name first."""
    return _stored().get(kind, {})


def note_rename(row: Any, old: str, by_hand: bool) -> None:
    kind = f"{type(row).__name__.lower()}s"
    names = former_names(kind)
    earlier = names.pop(str(row.pk), [])
    if by_hand and row.source != BROWSER:
        names[str(row.pk)] = [*earlier, old]
    _store(kind, names)


def with_names_back(files: list[DefinitionFile]) -> list[DefinitionFile]:
    """The same, with a `renamed_from` for each job or shared thing that they know only by a former name."""
    files = list(files)
    for kind, rows, names in _renamed():
        declared = declared_names(files, kind)
        for index, file in enumerate(files):
            own = [row for row in rows if row.source == file.source and row.name not in declared]
            if now_called := {old: row.name for row in own for old in names[str(row.pk)]}:
                specs = [_renamed_from(spec, now_called) for spec in getattr(file.definitions, kind)]
                files[index] = file.model_copy(
                    update={"definitions": file.definitions.model_copy(update={kind: specs})}
                )
    return files


def forget_former_names(files: list[DefinitionFile]) -> None:
    """Of what these files, which have just been deployed, call by its present name."""
    for kind, rows, names in _renamed():
        declared = declared_names(files, kind)
        sources = {file.source for file in files}
        kept = [str(row.pk) for row in rows if row.name not in declared or row.source not in sources]
        _store(kind, {key: names[key] for key in kept})


def _renamed() -> Iterator[tuple[str, list[Any], dict[str, list[str]]]]:
    tables: dict[str, Any] = {"jobs": Job.objects.live(), "schedules": Schedule.objects.named()}
    tables |= {"calendars": Calendar.objects, "pools": Pool.objects}
    for kind, names in _stored().items():
        if names and kind in tables:
            yield kind, list(tables[kind].filter(pk__in=names)), names


def _renamed_from(spec: Any, now_called: dict[str, str]) -> Any:
    name = now_called.get(spec.name) or now_called.get(spec.renamed_from)
    return spec.model_copy(update={"renamed_from": name}) if name else spec


def _stored() -> dict[str, dict[str, list[str]]]:
    return Setting.read(_KEY) or {}


def _store(kind: str, names: dict[str, list[str]]) -> None:
    if (stored := _stored()).get(kind, {}) != names:
        Setting.write(_KEY, stored | {kind: names})
