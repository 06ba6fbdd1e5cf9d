"""Puts each problem that `spec` or the engine finds beside the field that it is about."""

from collections.abc import Callable
from typing import NamedTuple

from schedapp.spec.problems import InvalidInput, Location
from schedapp.web.editor.definition_form import BoundField
from schedapp.web.editor.fields import CodeField


class FormError(NamedTuple):
    message: str
    field: BoundField | None

    @property
    def is_unfilled(self) -> bool:
        return self.field is not None and not self.field.data.strip()


def add_errors(error: InvalidInput, field_at: Callable[[Location], BoundField | None]) -> list[FormError]:
    """Add each problem to its field's errors, and return them all, with those that have no field."""
    found = []
    for problem in error.problems:
        field, message = field_at(problem.path), problem.message
        if field is None:
            found.append(FormError(str(problem), None))
            continue
        if len(problem.path) > 1 and isinstance(field.field, CodeField) and field.path[-1] != problem.path[-1]:
            message = f"{problem.path[-1]}: {message}"
        elif message.startswith("a step needs exactly one"):
            message = "this is required"
        if message not in field.errors:
            field.form.add_error(field.name, message)
        found.append(FormError(message, field))
    return found
