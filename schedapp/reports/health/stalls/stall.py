"""What the kinds of stall have in common: whose they are, and which alert rules set their limits."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from django.db.models import BigIntegerField, ExpressionWrapper, F, Q, TextField
from django.db.models.functions import Cast, Coalesce
from django.db.models.lookups import GreaterThan

from schedapp.models import Attempt, Job, Run
from schedapp.models.enums import Occasion, RunKind
from schedapp.models.fields import SECOND
from schedapp.spec.alerts import LATE_AFTER, AlertSpec

_DEFAULT_RULE = AlertSpec.parse({})


def _took_over(seconds: int, until: str) -> Q:
    waited = ExpressionWrapper(F(until) - Coalesce("unserved_since", "scheduled_for"), BigIntegerField())
    return Q(GreaterThan(waited, seconds * SECOND))


# Every finished run that a rule could call late or too long.
MAY_HAVE_STALLED = (_took_over(LATE_AFTER, "started_at") & ~Q(kind=RunKind.BACKFILL)) | (
    _took_over(1, "finished_at") & Q(job__revision__has_alert_limits=True)
)

RulesByJob = dict[int, list[AlertSpec]]


@dataclass(slots=True)
class Stall:
    run_id: int
    job_id: int
    trigger_id: int | None
    since: datetime
    seconds: float = 0  # How long it has lasted, without maintenance pauses.

    def judge(self, rule: AlertSpec) -> "Stall | None":
        """Return None if the rule allows it, and otherwise the stall, with the limit that a message should quote."""
        return self

    def describe(self, run: Run, now: datetime) -> str:
        """Return a sentence about the run, to put before what that waits for."""
        return ""


def rules_with_limits() -> RulesByJob:
    """Return the alert rules of the jobs that have an unfinished run and set a limit of their own."""
    jobs = Job.objects.filter(
        pk__in=Run.objects.filter(finished_at=None).values("job"), revision__has_alert_limits=True
    )
    # As text, so that a definition is parsed once however often the alerter asks.
    rows = jobs.values_list("pk", Cast("revision__definition", TextField()))
    return {job_id: _rules_in(definition) for job_id, definition in rows}


@lru_cache(maxsize=16_384)
def _rules_in(definition: str) -> list[AlertSpec]:
    return [AlertSpec.parse(rule) for rule in json.loads(definition).get("alerts", [])]


def breaches(stalls: Iterable[Stall], occasion: Occasion, rules: RulesByJob) -> list[Stall]:
    """Return each trigger's oldest stall that any rule of its job objects to."""
    found: dict[tuple[int, int | None], Stall] = {}
    for stall in sorted(stalls, key=lambda stall: (stall.since, stall.run_id)):
        own = [rule for rule in rules.get(stall.job_id, ()) if occasion in rule.on]
        for rule in own or [_DEFAULT_RULE]:
            if judged := stall.judge(rule):
                found.setdefault((stall.job_id, stall.trigger_id), judged)
    return list(found.values())


def runs_out_of_touch(now: datetime) -> list[Stall]:
    """Return the runs that have an attempt out of touch, those that have had one for longest first."""
    attempts = Attempt.objects.out_of_touch(now).order_by("lease_until", "id")
    found: dict[int, Stall] = {}
    for run_id, job_id, trigger_id, since in attempts.values_list("run", "run__job", "run__trigger", "lease_until"):
        found.setdefault(run_id, Stall(run_id, job_id, trigger_id, since or now))
    return list(found.values())
