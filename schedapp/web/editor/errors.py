"""Puts each problem that `spec` or the engine finds beside the field that it is about."""

from collections.abc import Callable
from typing import NamedTuple

from schedapp.spec.problems import InvalidInput, Location
from schedapp.spec.step_kinds import STEP_KINDS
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
        key = field.path[0]
        if key in STEP_KINDS and key not in problem.path and not field.data.strip():
            message = "this is required"  # `spec` blames the whole step when it does not say what it runs.
        elif isinstance(field.field, CodeField) and field.path[-1] in problem.path[:-1]:
            message = f"{problem.path[-1]}: {message}"  # Say which of the field's lines or keys it is about.
        if message not in field.errors:
            field.form.add_error(field.name, message)
        found.append(FormError(message, field))
    return found
