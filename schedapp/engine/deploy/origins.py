"""Which file each source was last read from, so that a folder's deploy knows of files that have gone."""

from pathlib import PurePath

from schedapp.models import Setting
from schedapp.spec.definitions import DefinitionFile

_KEY = "source_paths"


def _paths() -> dict[str, str]:
    return Setting.objects.filter(key=_KEY).values_list("value", flat=True).first() or {}


def sources_under(folder: str) -> set[str]:
    """Those that a deploy of this folder has named, or would have."""
    return {source for source, path in _paths().items() if PurePath(path) == PurePath(folder, source)}


def remember_paths(files: list[DefinitionFile]) -> None:
    before = _paths()
    after = {source: path for source, path in (before | {f.source: f.path for f in files}).items() if path}
    if after != before:
        Setting.objects.update_or_create(key=_KEY, defaults={"value": after})
