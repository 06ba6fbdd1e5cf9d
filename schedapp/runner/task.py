"""What the runner is given, and what it gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from schedapp.spec.step import StepSpec


@dataclass(slots=True)
class Task:
    """One attempt, with everything that is needed to run it."""

    id: int
    step: StepSpec
    own_folder: str  # Where it runs when nothing names another place; made on first use.
    env_vars: dict[str, str]  # The step's, with the trigger's and the secrets laid over them.
    variables: dict[str, str]  # The SCHEDAPP_ variables that describe this attempt.
    # For job code: `job`, `step`, `run_id`, `attempt`, `scheduled_for`, `interval_start`, `inputs`, `time_input`,
    # `outputs`, `shares_inputs`, `labels`, `annotations`, `custom_context`, `handle` and `stop`. Only JSON values.
    context: dict[str, Any]
    secrets: list[str] = field(default_factory=list)  # Values to mask.
    code: Path | None = None  # The unpacked `step.code`.
    timeout: float | None = None
    timeout_reason: str = ""


class Unmasked(NamedTuple):
    output: str
    secrets: list[str]  # Those that it holds.


@dataclass(slots=True)
class Outcome:
    """`state` is an attempt's final state, or `waiting`: look again in `again_in` seconds, holding no slot."""

    state: str
    reason: str = ""
    exit_code: int | None = None
    output: str | None = None  # JSON text, as are `handle` and `links`.
    unmasked: Unmasked | None = None  # Set if masking changed the output.
    handle: str | None = None
    links: str | None = None
    again_in: float = 0
    never_started: bool = False  # Trying again later will not help, so a sensor does not.
    ended: float = 0  # By the runner's monotonic clock.


class Output(NamedTuple):
    task_id: int
    stream: str
    data: bytes
