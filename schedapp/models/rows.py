"""Runs and attempts as the hot path holds them: plain objects, with times in microseconds."""

import json
from dataclasses import dataclass, field
from typing import Any

from schedapp.models import sql
from schedapp.models.plan import Plan, plan_for
from schedapp.runner.task import Claim
from schedapp.spec.step import StepSpec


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
    _settings: dict[str, Any] | None = field(default=None, init=False)

    @property
    def plan(self) -> Plan:
        return plan_for(self.plan_digest, self.revision_id)

    @property
    def settings(self) -> dict[str, Any]:
        if self._settings is None:
            self._settings = json.loads(self.settings_text)
        return self._settings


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

    @property
    def claim(self) -> Claim:
        return self.id, self.token or 0

    @property
    def step(self) -> StepSpec:
        """At the attempt's own revision, which a clear may have left behind the run's."""
        return plan_for(self.plan_digest, self.revision_id).steps[self.step_name]


_RUN = """r.id, r.job_id, r.trigger_id, r.backfill_id, r.kind, r.scheduled_for, r.interval_start, r.started_at,
    r.expires_at, r.cancelling, r.settings, r.revision_id,
    (SELECT plan_digest FROM schedapp_revision WHERE id = r.revision_id)"""
_ATTEMPT = """a.id, a.step, a.number, a.retries_used, a.state, a.waits_for, a.rank, a.closes_at, a.token, a.stop,
    a.started_at, a.checks, a.handle, a.not_before, a.revision_id,
    (SELECT plan_digest FROM schedapp_revision WHERE id = a.revision_id), j.name, CAST(j.uuid AS text), r.labels"""
_RUN_WIDTH = len(RunRow.__match_args__)


def load_runs(condition: str, *parameters: object) -> list[RunRow]:
    """`condition` is SQL over the run `r`."""
    return [RunRow(*row) for row in sql.query(f"SELECT {_RUN} FROM schedapp_run r WHERE {condition}", *parameters)]


def load_attempts(condition: str, *parameters: object) -> list[AttemptRow]:
    """`condition` is SQL over the attempt `a`."""
    # CROSS JOIN keeps SQLite from starting at the runs.
    tables = "schedapp_attempt a CROSS JOIN schedapp_run r CROSS JOIN schedapp_job j"
    statement = f"SELECT {_RUN}, {_ATTEMPT} FROM {tables} WHERE r.id = a.run_id AND j.id = r.job_id AND {condition}"
    return [AttemptRow(RunRow(*row[:_RUN_WIDTH]), *row[_RUN_WIDTH:]) for row in sql.prepared(statement, *parameters)]
