"""What the runner is asked to do, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from schedapp.runner.values import MAX_OUTPUT_BYTES

TYPE_CHECKING = False  # The runner stays small by importing neither `typing` nor the specs.
if TYPE_CHECKING:
    from pathlib import Path
    from typing import Literal

    from schedapp.runner.frames import Message
    from schedapp.spec.step import StepSpec

Claim = tuple[int, int]  # An attempt's id and token. Each check of a sensor has the same id and a new token.


class CannotStart(Exception):
    """The message is the attempt's reason."""


@dataclass(frozen=True, slots=True)
class Project:
    """The Django project that a worker belongs to. Its paths keep their links."""

    settings: str
    folder: str
    paths: list[str]  # What it adds to Python's import path.
    interpreter: str
    variables: dict[str, str]
    secrets: list[str]  # Values among its variables and settings, to mask.


@dataclass(slots=True)
class Task:
    """One attempt, with everything that is needed to run it."""

    claim: Claim
    step: StepSpec
    own_folder: str  # Where it runs when nothing names another place; made on first use.
    env_vars: dict[str, str]  # The step's, with the trigger's and the secrets laid over them.
    variables: dict[str, str]  # The SCHEDAPP_ variables that describe this attempt.
    # For job code: `job`, `step`, `run_id`, `attempt`, `scheduled_for`, `interval_start`, `inputs`, `time_input`,
    # `outputs`, `shares_inputs`, `labels`, `annotations`, `custom_context`, `handle` and `stop`; in a fan-out, `item`.
    # Only JSON values.
    context: Message
    secrets: list[str] = field(default_factory=list)  # Values to mask.
    code: Path | None = None  # The unpacked `step.code`.
    stored_files: Path | None = None  # The unpacked `step.stored_files`.
    project: Project | None = None  # The worker's, whether or not this step runs in it.
    timeout: float | None = None
    timeout_reason: str = ""
    log_start: tuple[int, int] = (0, 1)  # The byte and the line at which a connector's earlier polls left off.
    output_limit: int = MAX_OUTPUT_BYTES


@dataclass(slots=True)
class Launch:
    """A task as the runner gets it: a process to start, and the rules to hold it to. Only plain values."""

    claim: Claim
    background: Literal["wait", "stop", "leave"] = "wait"
    secrets: list[str] = field(default_factory=list)
    timeout: float | None = None
    timeout_reason: str = ""
    skip_exit_codes: list[int] = field(default_factory=list)
    log_start: tuple[int, int] = (0, 1)
    output_limit: int = MAX_OUTPUT_BYTES
    is_shell: bool = False  # It is judged by its exit status and its last line, as a management command is too.
    command: tuple[str, ...] = ()
    folder: str = "/"
    environment: dict[str, str] = field(default_factory=dict)
    account: tuple[int, int, tuple[int, ...]] | None = None  # The user, group and other groups to become.
    stdin: str | None = None
    request: bytes | None = None  # If set, `command` starts a fork server, and one of its children is sent this.
    reuse_key: tuple[object, ...] | None = None  # Launches with the same key may share a warm process.
    start_cost: float = 0.01  # The seconds for which waiting for a warm process beats starting another.
    cpu_limit: float | None = None
    memory_limit: tuple[int, str] | None = None  # In bytes, and as written.
    connector: Message | None = None  # `poll_every`, `is_created` and `is_stopping`.
    container: Message | None = None  # `image`, `variables`, `removal`, `exchange` and `reply_at`.
    scratch: str | None = None  # A folder to remove when the attempt ends.
    code_copy: str | None = None  # A folder to remove when the runner ends.


class OutcomeState(StrEnum):
    """Each has the value of the attempt's state that it leads to."""

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    SKIPPED = "skipped"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    LOST = "lost"
    WAITING = "waiting"  # Not final: check again in `again_in` seconds, holding no slot.


@dataclass(slots=True)
class Outcome:
    """How an attempt ended."""

    state: str  # An `OutcomeState`.
    reason: str = ""
    exit_code: int | None = None
    output: str | None = None  # JSON text, as are `handle` and `links`.
    unmasked: tuple[str, list[str]] | None = None  # If masking changed the output: the true one, and its secrets.
    handle: str | None = None
    links: str | None = None
    again_in: float = 0
    never_started: bool = False  # Trying again later will not help, so a sensor does not.
    may_have_finished: bool = False  # It was told to stop, and then ended as a success does.
    ended: float = 0  # By this machine's clock.
    peak_memory: int | None = None  # Bytes: see runner/peak_memory.py.


@dataclass(slots=True)
class Output:
    """A piece of a log, already masked."""

    position: int
    line: int
    stream: str
    at: float  # By this machine's clock.
    data: bytes


@dataclass(slots=True)
class Note:
    """What a running attempt is waiting for."""

    text: str


@dataclass(slots=True)
class Cleanup:
    """What to remove if the runner dies before the attempt ends."""

    scratch: str | None
    removal: list[str] | None
