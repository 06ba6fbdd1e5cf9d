"""All that a worker asks of the installation. `direct.py` answers from the database, and `remote/` over HTTP."""

from dataclasses import dataclass, field
from typing import Protocol

from schedapp.runner.log_writer import LogWriter
from schedapp.runner.task import Claim, Outcome, Task


class Unreachable(Exception):
    """The database or the server is away. What was asked may have been done all the same, and is safe to ask again."""


class Dismissed(Exception):
    """The worker's token has been revoked."""


@dataclass(frozen=True, slots=True)
class Profile:
    """One process of a worker."""

    name: str
    queues: list[str]
    slots: int
    interruptible: bool


@dataclass(slots=True)
class Assignment:
    """What a worker knows of an attempt that it looks after."""

    claim: Claim
    job_name: str
    job_uuid: str
    run_id: int
    is_polled: bool
    task: Task | str = ""  # Or the reason why there can be none. Only a new claim has one.


@dataclass(slots=True)
class Report:
    """What a worker has to store, and how much more it can take."""

    running: list[Claim] = field(default_factory=list)
    logs: dict[Claim, LogWriter] = field(default_factory=dict)
    notes: dict[Claim, str] = field(default_factory=dict)
    outcomes: dict[Claim, Outcome] = field(default_factory=dict)
    free: int = 0
    renews: bool = False  # It is time for a heartbeat, which renews the claims.
    give_up_after: float | None = None
    one_by_one: bool = False  # The last report met a fault, which one of its parts may have caused.


@dataclass(slots=True)
class Reply:
    claimed: list[Assignment]
    start_at: float  # By the monotonic clock.
    is_renewed: bool


@dataclass(slots=True)
class Orphan:
    """A spool whose worker has gone."""

    worker: str
    claims: list[Claim]
    was_killed: bool  # Its runner was, so a power cut may have cost some of its records.


Adopted = dict[Claim, tuple[Assignment, int]]  # With the bytes of each log that are stored already.


class Transport(Protocol):
    profile: Profile
    give_up_after: float | None
    may_share_home: bool  # With the workers of other machines.

    def beat_seconds(self, is_idle: bool) -> float:
        """Return how long the next heartbeat may wait."""

    def has_work(self) -> bool:
        """Look for work of which no wake-up told."""

    def stops(self, claims: list[Claim]) -> dict[Claim, str]:
        """Return the claims that still hold, each with any state that it was asked to end in."""

    def exchange(self, report: Report) -> Reply:
        """Store the report and claim attempts."""

    def tidy_up(self) -> None:
        """Do what was left over from an exchange, now that its attempts have been started."""

    def predecessor(self, name: str) -> Profile | None:
        """Return the process that left a spool, if this worker may store its results."""

    def reconcile(self, held: list[Claim] | None, orphans: list[Orphan]) -> Adopted:
        """Adopt the orphans' attempts. With `held`, also give back any other claims of this worker's."""

    def read_code(self, digest: str) -> bytes:
        """Return the archive of a claimed step's stored code. Raises `LookupError` if it is gone."""

    def stop_claiming(self) -> None:
        """Hand over whatever else the worker does for its queues."""

    def sign_off(self) -> None: ...


class Wakeups(Protocol):
    """Hints that there is work to claim or a run to cancel."""

    def fileno(self) -> int: ...

    def notify(self) -> None: ...

    def clear(self) -> None: ...
