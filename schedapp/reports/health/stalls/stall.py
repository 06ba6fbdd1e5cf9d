"""What the kinds of stall have in common: whose they are, and which alert rules set their limits."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from schedapp.models import sql
from schedapp.spec.alerts import AlertSpec

_DEFAULT_RULE = AlertSpec.parse({})
_WITH_LIMITS = """SELECT j.id, v.definition FROM schedapp_job j CROSS JOIN schedapp_revision v
    WHERE j.id IN (SELECT job_id FROM schedapp_run WHERE finished_at IS NULL)
        AND v.id = j.revision_id AND v.definition LIKE '%"alerts"%_after"%'"""

RulesByJob = dict[int, list[AlertSpec]]


@dataclass(slots=True)
class Stall:
    run_id: int
    job_id: int
    trigger_id: int | None
    since: int

    def judge(self, rule: AlertSpec) -> float | None:
        """Return None if the rule allows it, and otherwise the seconds that a message should quote."""
        return 0

    def describe(self, seconds: float, now: datetime) -> str:
        """Return a sentence to put before the run's own reason, given what `judge` returned."""
        return ""


def rules_with_limits() -> RulesByJob:
    """Return the alert rules of the jobs that have an unfinished run and set a limit of their own."""
    return {job_id: _rules_in(definition) for job_id, definition in sql.query(_WITH_LIMITS)}


@lru_cache(maxsize=16_384)
def _rules_in(definition: str) -> list[AlertSpec]:
    return [AlertSpec.parse(rule) for rule in json.loads(definition).get("alerts", [])]


def past_their_limits(stalls: Iterable[Stall], occasion: str, rules: RulesByJob) -> list[tuple[Stall, float]]:
    """Return each trigger's oldest stall that any rule of its job objects to, with the seconds to quote."""
    found: dict[tuple[int, int | None], tuple[Stall, float]] = {}
    for stall in sorted(stalls, key=lambda stall: (stall.since, stall.run_id)):
        own = [rule for rule in rules.get(stall.job_id, ()) if occasion in rule.on]
        for rule in own or [_DEFAULT_RULE]:
            if (seconds := stall.judge(rule)) is not None:
                found.setdefault((stall.job_id, stall.trigger_id), (stall, seconds))
    return list(found.values())
