"""One attempt in the runner, from its launch to its outcome."""

from dataclasses import dataclass, field

from schedapp.runner.descendants import Survivors, Termination
from schedapp.runner.frames import Message
from schedapp.runner.in_runner.process import Process
from schedapp.runner.in_runner.spawning import ContainerGuard
from schedapp.runner.in_runner.transcript import Transcript
from schedapp.runner.marks import mark_for
from schedapp.runner.spool import SpoolWriter
from schedapp.runner.task import Launch, Outcome


@dataclass(eq=False, slots=True)
class Job:
    """In the runner, "job" means one attempt with all of its processes. Its times are by the monotonic clock."""

    launch: Launch
    spool: SpoolWriter
    transcript: Transcript
    process: Process | None = None  # Unset while it is queued for a warm process.
    guard: ContainerGuard | None = None
    started_at: float = 0
    reply: Message | None = None
    returned_at: float | None = None  # When its command exited, its function returned, or it was last stopped.
    background: Survivors = field(default_factory=Survivors)
    waiting_for: str = ""  # What has kept it from ending since then.
    note: str = ""  # The last `Note` that was written for it.
    stopped_as: Outcome | None = None
    had_exited: bool = False  # When it was stopped, only what it had left in the background was still running.
    termination: Termination | None = None
    breach: str = ""  # Why it was killed, if that was for passing a limit.

    @property
    def mark(self) -> int | None:
        """A container's processes are left to its engine."""
        return None if self.launch.container else mark_for(self.launch.claim)
