"""The kinds of step: the key that chooses each, and what the rest of the program needs to know about it.

A kind has more parts, in layers that this one cannot import: anything extra that it needs from the database, in
`services/worker/tasks.py`; how it is started, in `runner/prepare/step_kinds.py`; and its fields in the editor, in
`web/editor/step_fields.py`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from schedapp.spec.actions import Approval, ConnectorSpec, Function, HttpSpec, ManagementCommand, WaitForSpec
from schedapp.spec.base import OneOrMany, Spec, Text, matching, shorthand
from schedapp.spec.external import EXTERNAL, External

Filled = Annotated[Text, matching(r"(?s)\s*\S.*", "it is empty")]


class StepKindKeys(Spec):
    """A step has exactly one of these keys, which says what it does."""

    shell: Filled | None = None
    python: Function | None = None
    manage: ManagementCommand | None = None
    args: Annotated[list[Text], OneOrMany] | None = None  # For its image's entry point.
    http: Annotated[HttpSpec, shorthand("url", HttpSpec)] | None = None
    connector: ConnectorSpec | None = None
    wait_for: Annotated[WaitForSpec, shorthand("job", WaitForSpec)] | None = None
    approval: Approval | None = None
    external: External = None


@dataclass(frozen=True, slots=True)
class StepKind:
    key: str
    label: str
    settings: frozenset[str] = frozenset()  # Those that it has beyond the settings of every step.
    takes_slot: bool = True  # If not, no worker runs it: it waits until the engine finishes it.
    is_polled: bool = False  # Its work runs elsewhere, and it is called again with its handle until that ends.
    reads_variables: bool = False  # It gets inputs and upstream outputs as SCHEDAPP_ variables.
    takes_arguments: bool = False  # It gets them as arguments, so it sees the due time only if an input holds that.
    # Given the key's value as written, returns the `module:function` whose code a deploy must store.
    stored_function: Callable[[Any], str | None] | None = None

    def accepts(self, setting: str) -> bool:
        return setting in self.settings or setting not in KIND_SPECIFIC_SETTINGS


_ENVIRONMENT = frozenset({"folder", "workdir", "user", "env_vars", "env_file", "secrets", "resources"})
_FAN_OUT = {"for_each", "on_each_worker", "max_parallel"}
_PROCESS = _ENVIRONMENT | _FAN_OUT | {"queue", "pool", "priority", "interruptible", "window", "cache"}
_PROGRAM = _PROCESS | {"interpreter", "stdin", "skip_exit_codes", "background", "image", "mounts", "sensor"}
_FILES = {"include", "stored_files"}
_CODE = _FILES | {"code", "setup", "django_settings"}

STEP_KINDS = {
    kind.key: kind
    for kind in (
        StepKind("shell", "Shell", _PROGRAM | _FILES, reads_variables=True),
        StepKind("python", "Python", _PROGRAM | _CODE | {"reuse"}, takes_arguments=True, stored_function=str),
        StepKind("manage", "Django command", _PROGRAM | {"django_settings"}, reads_variables=True),
        StepKind("args", "Image", _PROGRAM - {"interpreter", "background"} | {"entrypoint"}, reads_variables=True),
        StepKind("http", "HTTP", _PROCESS | {"sensor"}, reads_variables=True),
        StepKind(
            "connector",
            "Connector",
            _PROCESS | _CODE | {"interpreter"},
            is_polled=True,
            stored_function=lambda connector: connector.get("task"),
        ),
        StepKind("wait_for", "Wait for a job", takes_slot=False),
        StepKind("approval", "Approval", takes_slot=False),
        StepKind(EXTERNAL, "Elsewhere", takes_slot=False),  # Only ever a job's one step.
    )
}
KIND_SPECIFIC_SETTINGS = frozenset(setting for kind in STEP_KINDS.values() for setting in kind.settings)


def kind_of(step: Mapping[str, Any]) -> StepKind | None:
    """Return the kind of a step or a one-step job, as written, or None if it has no key that chooses one."""
    for key, kind in STEP_KINDS.items():
        if step.get(key) is not None:
            return kind
    return None


def stored_functions(step: Mapping[str, Any]) -> list[str]:
    """Return each `module:function` that a step, as written, needs stored with it."""
    kind = kind_of(step)
    if kind is None or kind.stored_function is None:
        return []
    return [function for function in (kind.stored_function(step[kind.key]), step.get("setup")) if function]
