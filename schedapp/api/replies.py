"""Builds the data of a reply from the fields that its schema declares."""

from typing import Any

from pydantic import BaseModel

from schedapp.engine.access import Actor
from schedapp.reports.catalog.redact import hidden


def fill(schema: type[BaseModel], source: object, /, **given: Any) -> dict[str, Any]:
    """Take each field from `given` or, failing that, from the attribute of that name on `source`."""
    return {name: given[name] if name in given else getattr(source, name) for name in schema.model_fields}


def readable(data: Any, actor: Actor) -> Any:
    """Hide the values that roles below editor may not read."""
    return data if actor.can_edit else hidden(data)
