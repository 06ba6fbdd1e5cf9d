"""How long history is kept."""

from typing import Self

from pydantic import Field, model_validator

from schedapp.spec.base import Spec
from schedapp.spec.problems import InvalidInput

ALWAYS_KEPT_RUNS = 20  # For each job, with their logs.


class Retention(Spec):
    log_days: int = Field(30, ge=1, le=36_500)
    run_days: int = Field(400, ge=1, le=36_500)
    task_days: int = Field(7, ge=1, le=36_500)  # For calls of Django tasks that succeeded, with their logs.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.log_days > self.run_days:
            raise InvalidInput("a log cannot outlast its run; keep runs at least as long", "log_days")
        return self
