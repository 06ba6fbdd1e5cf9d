"""The limits and the container that a step runs in."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from schedapp.spec.base import Spec, Text, matching

_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,9})?) ?(?:([kmgt])(i?))?b?", re.IGNORECASE)
_LEAST_BYTES = 8_000_000  # Less than this starts no container and no Python.
_MOUNT_OPTIONS = ("ro", "rw", "z", "Z")


def _bytes_in(size: str) -> int:
    if not (found := _SIZE.fullmatch(size.strip())):
        raise ValueError(f"{size[:60]!r} is not a size; write one such as 512Mi or 2G")
    number, unit, binary = found.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index((unit or " ").lower()))


def _enough_memory(size: str) -> str:
    if _bytes_in(size) < _LEAST_BYTES:
        raise ValueError(f"{size} is too little to start in; give at least 8M, with its unit, as in 512Mi")
    return size.strip()


def _cores(value: object) -> object:
    """Kubernetes writes half a core as `500m`."""
    if isinstance(value, bool):
        raise ValueError("give a number of cores, such as 2, 0.5 or 500m")
    found = re.fullmatch(r"(\d{1,9})m", value.strip()) if isinstance(value, str) else None
    return int(found[1]) / 1000 if found else value


Cores = Annotated[float, Field(ge=0.01, le=4096), BeforeValidator(_cores, json_schema_input_type=float | str)]


class ResourcesSpec(Spec):
    """Upper limits on all of a step's processes together."""

    cpu: Cores | None = None
    memory: Annotated[Text, AfterValidator(_enough_memory)] | None = None

    @property
    def memory_bytes(self) -> int | None:
        return None if self.memory is None else _bytes_in(self.memory)


def split_mount(mount: str) -> tuple[str, str, str]:
    source, target, options, *extra = [*mount.split(":"), "", ""]
    if not source or not target.startswith("/") or any(extra):
        raise ValueError(f"{mount[:60]!r} will not do: write WORKER_PATH:/CONTAINER_PATH, and add :ro for read-only")
    if options and not set(options.split(",")) <= set(_MOUNT_OPTIONS):
        raise ValueError(f"{options[:60]!r} is not an option of a mount; use {', '.join(_MOUNT_OPTIONS)}")
    return source, target, options


def _mount(mount: str) -> str:
    split_mount(mount)
    return mount


Image = Annotated[Text, matching(r"[A-Za-z0-9][A-Za-z0-9_./:@-]{0,499}", "name an image, such as python:3.13-slim")]
Mount = Annotated[Text, AfterValidator(_mount)]
