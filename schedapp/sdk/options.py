"""The values that tasks are configured with, and how each is written in a definition."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

NO_DEFAULT: Any = ...  # Stands for the default of an input that has none.
_MERGED_BY_KEY = ("env_vars", "secrets", "labels", "inputs", "resources")


class Value:
    """Compared and shown by its public attributes. Importing `dataclasses` would slow the start of every job."""

    def _public(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name[0] != "_"}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._public() == other._public()

    def __hash__(self) -> int:
        return hash((type(self), str(next(iter(self._public().values())))))

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in self._public().items() if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


class Resources(Value):
    """Limits, such as `Resources(cpu=2, memory="1Gi")`. Of a (request, limit) pair, the limit counts."""

    def __init__(self, cpu: Any = None, memory: Any = None) -> None:
        self.cpu, self.memory = cpu, memory

    def written(self) -> dict[str, Any]:
        limits = {name: value[-1] if isinstance(value, tuple) else value for name, value in self._public().items()}
        return {name: limit for name, limit in limits.items() if limit is not None}


class Cache(Value):
    """`auto` reuses a result until the code changes; `override` until `version_override` does."""

    def __init__(
        self,
        behavior: str = "auto",
        version_override: str | None = None,
        ignored_inputs: str | Iterable[str] = (),
        max_age: Any = None,
    ) -> None:
        if behavior not in ("auto", "override", "disable"):
            raise ValueError(f"a cache's behavior is 'auto', 'override' or 'disable', not {behavior!r}")
        if behavior == "override" and not version_override:
            raise ValueError("the behavior 'override' needs a version_override")
        self.behavior, self.version_override, self.max_age = behavior, version_override, max_age
        self.ignored_inputs = (ignored_inputs,) if isinstance(ignored_inputs, str) else tuple(ignored_inputs)

    def written(self) -> dict[str, Any] | bool:
        keys = {"version": self.version_override, "ignored_inputs": self.ignored_inputs, "max_age": self.max_age}
        return self.behavior != "disable" and {key: value for key, value in keys.items() if value}


class Secret(Value):
    """A stored secret, and the variable that a task finds it in: by default its name in capitals."""

    def __init__(self, key: str, as_env_var: str | None = None) -> None:
        self.key = key
        self.as_env_var = as_env_var or "".join(letter if letter.isalnum() else "_" for letter in key.upper())


def laid_over(beneath: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """Return options as a definition's keys, over their defaults. Deploy checks them as it does a YAML file's."""
    merged = dict(beneath)
    for key, value in options.items():
        if isinstance(value, (Resources, Cache)):
            value = value.written()
        elif key == "secrets" and value is not None and not hasattr(value, "items"):
            secrets = [Secret(item) if isinstance(item, str) else item for item in one_or_many(value)]
            value = {secret.as_env_var: secret.key for secret in secrets}
        if (key, value) in (("timeout", 0), ("image", "auto")):  # How Flyte says "none".
            merged.pop(key, None)
        elif value is not None:
            merged[key] = {**merged.get(key, {}), **value} if key in _MERGED_BY_KEY else value
    return merged


def as_variables(env_vars: Mapping[str, Any]) -> dict[str, str]:
    """Return each value as the text that a deployed step would get."""
    return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in env_vars.items()}


def one_or_many(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, (list, tuple)) else () if value is None else (value,)


class Origin:
    """Where a module, as it was imported, made the current call."""

    _line_starts: dict[int, tuple[Any, list[tuple[int, Any]]]] = {}

    def __init__(self) -> None:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        self.module: str = frame.f_globals.get("__name__", "")
        self.file = frame.f_code.co_filename
        # Not `f_lineno`, which scans the module each time, and so is quadratic in a file of many tasks.
        self._code, self._offset = frame.f_code, frame.f_lasti

    @property
    def location(self) -> tuple[str, int | None]:
        """The file's path and the line's number."""
        from bisect import bisect_left
        from dis import findlinestarts

        if id(self._code) not in self._line_starts:
            self._line_starts[id(self._code)] = self._code, list(findlinestarts(self._code))
        starts = self._line_starts[id(self._code)][1]
        return self.file, starts[bisect_left(starts, (self._offset + 1,)) - 1][1]

    def __reduce__(self) -> tuple[type[Origin], tuple[()]]:
        return Origin, ()  # Code cannot be pickled, and only deploy asks where a task was made.
