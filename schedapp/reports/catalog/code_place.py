"""Whether a step runs stored code or code in place."""

from dataclasses import dataclass
from typing import Literal

from schedapp.conf import app_options
from schedapp.spec.step import StepSpec

CodeKind = Literal["stored", "in_place"]


@dataclass(frozen=True)
class CodePlace:
    kind: CodeKind
    detail: str

    @property
    def label(self) -> str:
        return self.kind.replace("_", " ").capitalize()


def code_place(step: StepSpec) -> CodePlace | None:
    """Return None for a step that runs neither Python nor a stored script of the user's."""
    django = f", with {step.django_settings}" if step.django_settings else ""
    if step.code:
        return CodePlace("stored", "As it was deployed")
    if step.runs_in_own_project and not app_options().standalone:
        return CodePlace("in_place", f"In this Django project{django}")
    if step.python or step.setup or step.django_settings:
        return CodePlace("in_place", f"{'In its image' if step.image else 'On the worker'}{django}")
    if step.stored_files and step.shell:
        if step.include or not (step.folder or step.image):
            return CodePlace("stored", "As it was deployed")
        where = "its image" if step.image else "its file's folder"
        return CodePlace("in_place", f"In {where}, or as it was deployed if its scripts are not there")
    return None


def code_kind(step: StepSpec) -> CodeKind | None:
    return place.kind if (place := code_place(step)) else None


def steps_by_place(steps: dict[str, StepSpec]) -> dict[CodePlace, list[str]]:
    names: dict[CodePlace, list[str]] = {}
    for name, step in steps.items():
        if place := code_place(step):
            names.setdefault(place, []).append(name)
    return names
