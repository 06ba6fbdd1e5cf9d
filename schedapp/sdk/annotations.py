"""Reads type annotations: as a job's parameters at deploy, and to give stored values their types back at a run."""

from __future__ import annotations

import dataclasses
import inspect
import sys
import typing
from collections import abc
from contextlib import suppress
from dataclasses import MISSING
from datetime import date, datetime, timedelta
from enum import Enum, EnumMeta
from typing import Any

from schedapp.runner.values import plain
from schedapp.sdk.options import NO_DEFAULT

_SIMPLE = {str: "str", int: "int", float: "float", bool: "bool", datetime: "datetime", date: "date"}
_LISTS = (list, tuple, set, frozenset, abc.Sequence, abc.Iterable, abc.Collection, abc.Set)
_DICTS = (dict, abc.Mapping, abc.MutableMapping)
_MADE_FROM_TEXT = ("Path", "PosixPath", "PurePath", "UUID", "Decimal")


def parameters_of(func: Any) -> dict[str, tuple[Any, Any]]:
    """Return the type and the default of each parameter that can be given by name."""
    scope = getattr(inspect.unwrap(func), "__globals__", {})
    return {
        name: (_resolve(each.annotation, scope), NO_DEFAULT if each.default is each.empty else each.default)
        for name, each in inspect.signature(func).parameters.items()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }


def _resolve(annotation: Any, scope: dict[str, Any]) -> Any:
    """Evaluate one annotation alone, as another may name something that is imported only for a type checker."""
    if type(annotation) is type:
        return Any if annotation is inspect.Parameter.empty else annotation
    times = {kind.__name__: kind for kind in (datetime, date) if kind.__name__ not in scope}
    holder = type("Holder", (), {"__annotations__": {"value": annotation}})
    try:
        return typing.get_type_hints(holder, scope, times)["value"]
    except (NameError, TypeError, AttributeError, SyntaxError):
        if isinstance(annotation, str) and annotation.endswith("| None"):  # Python before 3.10 cannot evaluate this.
            return typing.Optional[_resolve(annotation[:-6].strip(), scope)]  # noqa: UP045
        return Any


def _fields_of(kind: type) -> dict[str, tuple[Any, bool]]:
    """Return the type of each field of a dataclass, and whether it is required."""
    scope = getattr(sys.modules.get(kind.__module__), "__dict__", {})
    return {
        field.name: (_resolve(field.type, scope), field.default is MISSING and field.default_factory is MISSING)
        for field in dataclasses.fields(kind)
        if field.init
    }


def _parts(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    while hasattr(kind, "__supertype__") or hasattr(kind, "__metadata__"):  # NewType, and Annotated.
        kind = getattr(kind, "__supertype__", None) or kind.__origin__
    base = typing.get_origin(kind) or kind
    return typing.Union if getattr(base, "__name__", "") == "UnionType" else base, typing.get_args(kind)


def describe(kind: Any, within: tuple[Any, ...] = ()) -> dict[str, Any]:
    """Return the keys of a parameter's type. One that cannot be checked takes any value."""
    base, arguments = _parts(kind)
    if base is typing.Union:
        options = [describe(option, within) for option in arguments if option is not type(None)]
        described = options[0] if len(options) == 1 else {"one_of": options}
        return {**described, "nullable": True} if len(options) < len(arguments) else described
    if base is typing.Literal:
        return {"choices": plain(arguments)}
    if not isinstance(base, type) or base in within:
        return {}
    if base in _SIMPLE or base is timedelta or base.__name__ in _MADE_FROM_TEXT:
        return {"type": _SIMPLE.get(base, "duration" if base is timedelta else "str")}
    if issubclass(base, Enum):
        return {"choices": plain(list(base))}
    if base in _LISTS:
        is_uniform = arguments and (base is not tuple or arguments[-1] is ...)
        return {"type": "list", **({"items": describe(arguments[0], within)} if is_uniform else {})}
    if base in _DICTS:
        return {"type": "dict", **({"items": describe(arguments[-1], within)} if arguments else {})}
    if dataclasses.is_dataclass(base):
        fields = [
            {"name": name, **describe(field, (*within, base)), "required": is_required}
            for name, (field, is_required) in _fields_of(base).items()
        ]
        return {"type": "dict", "fields": fields}
    return {"type": "dict"} if hasattr(base, "model_validate") or issubclass(base, dict) else {}


def native(value: Any, kind: Any) -> Any:
    """Return a JSON value as the annotated type. Anything else is left as it is."""
    base, arguments = _parts(kind)
    if base is typing.Union and value is not None and type(value) not in arguments:
        for option in arguments:
            with suppress(ValueError, TypeError):
                if isinstance(made := native(value, option), _parts(option)[0]):
                    return made
    if value is None or not callable(base):
        return value
    if isinstance(base, EnumMeta):
        return base(value)
    if isinstance(value, list) and base in _LISTS:
        is_fixed = base is tuple and len(arguments) == len(value) and ... not in arguments
        kinds = arguments if is_fixed else [arguments[0] if arguments else None] * len(value)
        items = list(map(native, value, kinds))
        return base(items) if base in (tuple, set, frozenset) else items
    if isinstance(value, dict):
        return _native_dict(value, base, arguments)
    if isinstance(value, str) and base in (datetime, date):
        return base.fromisoformat(value.replace("Z", "+00:00"))
    if type(value) in (int, float) and base in (float, timedelta):
        return timedelta(seconds=value) if base is timedelta else float(value)
    return base(value) if isinstance(value, str) and getattr(base, "__name__", "") in _MADE_FROM_TEXT else value


def _native_dict(value: dict[str, Any], base: Any, arguments: tuple[Any, ...]) -> Any:
    if base in _DICTS and arguments:
        keys, items = arguments
        return {int(key) if keys is int else native(key, keys): native(item, items) for key, item in value.items()}
    if isinstance(base, type) and dataclasses.is_dataclass(base):
        fields = _fields_of(base)
        return base(**{name: native(item, fields[name][0]) for name, item in value.items() if name in fields})
    return base.model_validate(value) if hasattr(base, "model_validate") else value
