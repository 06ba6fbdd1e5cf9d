"""A revision's steps, parsed once for each process."""

import json
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

from schedapp.models import sql
from schedapp.spec.problems import InvalidInput
from schedapp.spec.step import StepSpec

_MOST_CACHED_STEPS = 20_000


@dataclass(frozen=True, slots=True)
class Plan:
    steps: dict[str, StepSpec]  # In the order written.
    followers: dict[str, list[str]]  # The steps that need each one.
    roots: list[StepSpec]
    has_preconditions: bool  # Whether a first step may do anything but go straight into the queue.
    sources: set[str]  # The steps whose outputs fan-outs go over.
    run_timeout: float | None = None
    team_id: int | None = None

    @classmethod
    def of(cls, steps: list[StepSpec], run_timeout: float | None = None, team_id: int | None = None) -> "Plan":
        followers: dict[str, list[str]] = {step.name: [] for step in steps}
        for step in steps:
            for need in step.needs:
                followers[need].append(step.name)
        roots = [step for step in steps if not step.needs]
        has_preconditions = any(
            step.depends_on_past or not step.kind.takes_slot or step.cache or step.window or step.is_fan_out
            for step in roots
        )
        sources = {step.source_step for step in steps if step.source_step}
        return cls(
            {step.name: step for step in steps}, followers, roots, has_preconditions, sources, run_timeout, team_id
        )

    @property
    def is_external(self) -> bool:
        return bool(self.roots[0].external)

    def step_calling(self, function: str) -> str | None:
        return next((name for name, step in self.steps.items() if step.python == function), None)

    def in_order(self) -> list[StepSpec]:
        """Return the steps, each after those that it needs."""
        sorter = TopologicalSorter({name: step.needs for name, step in self.steps.items()})
        return [self.steps[name] for name in sorter.static_order()]

    def downstream(self, names: set[str]) -> set[str]:
        """Return these steps and everything that follows them."""
        found = set(names)
        for step in self.in_order():
            if not found.isdisjoint(step.needs):
                found.add(step.name)
        return found


class _PlanCache(dict[str, Plan]):
    """Plans by digest, which the revisions of many jobs can share."""

    steps = 0


_plans = _PlanCache()


def plan_for(digest: str, revision_id: int) -> Plan:
    if plan := _plans.get(digest):
        return plan
    if _plans.steps > _MOST_CACHED_STEPS:
        _plans.clear()
        _plans.steps = 0
    # An outsider reads an outline, with a digest of its own. So it is cached under the digest that comes with it.
    statement = "SELECT plan_digest, steps, run_timeout, team_id FROM schedapp_revision WHERE id = ?"
    [(digest, text, *rest)] = sql.query(statement, revision_id)
    plan = _plans[digest] = Plan.of([_read_step(step) for step in json.loads(text)], *rest)
    _plans.steps += len(plan.steps)
    return plan


def _read_step(stored: dict[str, Any]) -> StepSpec:
    """A step that an upgrade has made invalid, say by dropping its zone, becomes one that fails and says so."""
    try:
        return StepSpec.parse(stored)
    except InvalidInput as error:
        kept = {key: stored[key] for key in ("name", "needs", "queue") if key in stored}
        complaint = f"Its stored definition is no longer valid; deploy it again. {' '.join(str(error).split())}"
        return StepSpec.parse(kept | {"shell": "cat >&2; exit 1", "stdin": complaint})
