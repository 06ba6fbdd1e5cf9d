"""The runs and steps that a simulation expects. Times are microseconds."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from schedapp.models import Job, Run, Trigger
from schedapp.models.enums import RunKind, RunState
from schedapp.models.fields import SECOND, from_micros
from schedapp.models.plan import Plan
from schedapp.spec.step import StepSpec

MINUTE = 60 * SECOND
Hold = Literal["", "window", "pool", "maintenance", "retry"]


@dataclass(eq=False, slots=True)
class ExpectedRun:
    job: Job
    trigger: Trigger | None
    plan: Plan
    due: int
    fired: int
    stored: Run | None = None  # Set if it exists already.
    after: "ExpectedStep | None" = None  # The step whose end let it begin, and then its own last step.
    is_from_schedule: bool = True  # See `RunRow`.
    start: int | None = None
    end: int | None = None  # Unset if nothing that is known will let it end.
    state: str = ""
    steps: dict[str, "ExpectedStep"] = field(default_factory=dict)
    steps_ended: int = 0

    @property
    def done(self) -> int | None:
        """When it will have succeeded."""
        return self.end if self.state == RunState.SUCCEEDED else None

    @property
    def kind(self) -> str:
        if self.stored:
            return self.stored.kind
        return RunKind.SCHEDULED if self.trigger and self.trigger.has_clock else RunKind.EVENT

    @property
    def is_automatic(self) -> bool:
        return self.stored is None or self.stored.kind in (RunKind.SCHEDULED, RunKind.EVENT)

    @property
    def precision(self) -> int:
        """Seconds are worth saying only of a short chain."""
        return MINUTE if (self.end or self.due) - self.due >= 10 * MINUTE else SECOND

    def rounded(self, end: int) -> int:
        return -(-end // self.precision) * self.precision

    @property
    def deadline(self) -> datetime | None:
        return self.trigger.deadline_for(from_micros(self.due)) if self.trigger else None

    @property
    def misses_deadline(self) -> bool:
        deadline = self.deadline
        return deadline is not None and (self.done is None or from_micros(self.done) > deadline)

    def critical_path(self) -> list["ExpectedStep"]:
        """Return the steps that its end waits on, here and upstream, from the last to the first."""
        path, step = [], self.after
        while step:
            path.append(step)
            step = step.after
        return path


@dataclass(eq=False, slots=True)
class ExpectedStep:
    run: ExpectedRun
    spec: StepSpec
    ready: int
    after: "ExpectedStep | None"  # The step whose end made it ready.
    hold: Hold = ""  # What keeps it from starting when it is ready.
    start: int | None = None
    end: int | None = None
    state: str = ""

    def __str__(self) -> str:
        return f"step {self.name_in_job} of {self.run.job}" if self.name_in_job else str(self.run.job)

    @property
    def name_in_job(self) -> str | None:
        """A job's only step goes by the job's name."""
        return self.spec.name if len(self.run.plan.steps) > 1 else None

    @property
    def waited(self) -> int:
        return max((self.start or 0) - self.ready, 0)

    @property
    def took(self) -> int:
        return self.end - self.start if self.start and self.end else 0
