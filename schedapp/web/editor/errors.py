"""Puts each problem beside the control that it is about."""

from collections.abc import Callable
from typing import NamedTuple

from schedapp.spec.problems import InvalidInput, Location
from schedapp.web.editor.definition_form import Field


class Complaint(NamedTuple):
    message: str
    field: Field | None

    @property
    def is_unfilled(self) -> bool:
        """While somebody is still typing, this is not worth saying."""
        return self.field is not None and not self.field.text.strip()


def complaints(error: InvalidInput, field_at: Callable[[Location], Field | None]) -> list[Complaint]:
    found = []
    for problem in error.problems:
        item = field_at(problem.path)
        message = problem.message if item else str(problem)
        if item and len(problem.path) > 1 and item.widget == "area" and item.control.path[-1] != problem.path[-1]:
            message = f"{problem.path[-1]}: {message}"
        elif item and message.startswith("a step needs exactly one"):
            message = "this is required"
        found.append(Complaint(message, item))
        if item:
            item.errors.append(message)
    return found
