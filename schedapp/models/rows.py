"""Runs and attempts as the hot path holds them: plain objects, with times in microseconds."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from schedapp.models.enums import ON_REQUEST
from schedapp.models.fields import SECOND
from schedapp.models.plan import Plan, plan_for
from schedapp.runner.task import Claim
from schedapp.spec.conditions import WindowSpec
from schedapp.spec.step import StepSpec

_parse_settings: Callable[[str], dict[str, Any]] = lru_cache(maxsize=16)(json.loads)


@dataclass(slots=True)
class RunRow:
    id: int
    job_id: int
    trigger_id: int | None
    backfill_id: int | None
    kind: str
    scheduled_for: int
    interval_start: int
    started_at: int | None
    expires_at: int | None
    cancelling: bool
    settings_text: str
    revision_id: int
    plan_digest: str

    @property
    def plan(self) -> Plan:
        return plan_for(self.plan_digest, self.revision_id)

    @property
    def settings(self) -> dict[str, Any]:
        """Read-only, since runs with the same settings share them."""
        return _parse_settings(self.settings_text)

    @property
    def timezone(self) -> str:
        return str(self.settings.get("timezone", "UTC"))

    @property
    def date_zone(self) -> str:
        """A due time that is inherited keeps the date that it had upstream."""
        return str(self.settings.get("inherited") or self.timezone)

    @property
    def is_from_schedule(self) -> bool:
        """Whether a schedule gave it its due time, either directly or through the runs that it follows."""
        return self.kind not in ON_REQUEST or "from_schedule" in self.settings

    def window_span(self, window: WindowSpec, moment: int) -> tuple[int, int]:
        """Return when the window opens and closes, for the span that holds this moment or else the next one."""
        opens, closes = window.next_span(moment // SECOND, self.timezone)
        return opens * SECOND, closes * SECOND


class Item(NamedTuple):
    place: int = 0  # From 1.
    value: str | None = None  # JSON, masked.


NO_ITEM = Item()


@dataclass(slots=True)
class AttemptRow:
    run: RunRow
    id: int
    step_name: str
    number: int
    retries_used: int
    state: str
    waits_for: str
    rank: int
    closes_at: int
    token: int | None
    stop: str
    started_at: int | None
    checks: int
    handle: str | None
    not_before: int | None
    revision_id: int
    plan_digest: str
    job_name: str
    job_uuid: str
    labels: str
    item: int
    item_value: str | None
    worker: str = ""  # Set by its claim.

    @property
    def claim(self) -> Claim:
        return self.id, self.token or 0

    @property
    def step(self) -> StepSpec:
        """The step as of the attempt's own revision, which is older than the run's if the run was cleared since."""
        return plan_for(self.plan_digest, self.revision_id).steps[self.step_name]
