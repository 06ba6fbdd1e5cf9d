"""Python values as JSON. It runs in the step's process, so it uses only the standard library."""

from __future__ import annotations

import json
from collections.abc import Mapping
from enum import Enum

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_OUTPUT_BYTES = 1_000_000
MAX_LIST_BYTES = 10_000_000  # For the output that a fan-out goes over, which may name 100,000 files.


def encode(value: Any, limit: int = MAX_OUTPUT_BYTES) -> str | None:
    """Return the value as JSON text, or None if that is over the limit."""
    try:
        text = _dumps(value)
    except (TypeError, ValueError):
        try:
            text = _dumps(plain(value, str))
        except RecursionError:
            text = _dumps(repr(value))
    data = text.encode(errors="replace")
    return data.decode() if len(data) <= limit else None


def megabytes(limit: int) -> str:
    return f"{limit // 1_000_000} MB"


def size_in_words(size: float) -> str:
    return f"{round(size / 1e9, 1):g} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _dumps(value: Any) -> str:
    return json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))


def plain(value: Any, otherwise: Any = None) -> Any:
    """Convert a value to what JSON can hold. One of an unknown type goes through `otherwise`, or raises `TypeError`."""
    if isinstance(value, Enum):
        return plain(value.value, otherwise)
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if value - value == 0 else str(value)  # JSON has no NaN or infinity.
    if isinstance(value, Mapping):
        return {str(plain(key, str)): plain(item, otherwise) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item, otherwise) for item in value]
    if isinstance(value, (set, frozenset)):
        return sorted((plain(item, otherwise) for item in value), key=repr)
    kind = type(value)
    if hasattr(kind, "__dataclass_fields__"):
        from dataclasses import fields

        return {field.name: plain(getattr(value, field.name), otherwise) for field in fields(value)}
    if hasattr(kind, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    for method in ("isoformat", "total_seconds", "tolist", "__fspath__"):  # NumPy's numbers and arrays have `tolist`.
        if hasattr(kind, method):
            return plain(getattr(value, method)(), otherwise)
    if kind.__name__ in ("Decimal", "UUID"):
        return str(value)
    if otherwise is None:
        raise TypeError(f"a value of type {kind.__name__} cannot be stored; use one that JSON can hold")
    return otherwise(value)
