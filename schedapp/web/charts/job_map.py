"""The map of which jobs depend on which. It is laid out as a job's steps are."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from html import escape
from itertools import pairwise

from django.db.models import F, OuterRef, Subquery
from django.urls import reverse
from django.utils.text import Truncator

from schedapp.models import Job, Trigger
from schedapp.models.plan import Plan
from schedapp.reports.catalog.dependencies import Dependency
from schedapp.spec.events import AFTER
from schedapp.spec.step import StepSpec
from schedapp.web.charts.step_graph import Node, StepGraph

MOST_JOBS = 500
_AFTER = {"succeeded": "On success", "failed": "On failure", "any": "On any end"}


def job_map(dependencies: list[Dependency]) -> StepGraph | None:
    """Return None if there is nothing to draw, or too much."""
    needs: dict[str, list[str]] = {name: [] for each in dependencies for name in (each.depends_on, each.job)}
    if not 0 < len(needs) <= MOST_JOBS:
        return None
    for job, other in dict.fromkeys((each.job, each.depends_on) for each in dependencies):
        needs[job].append(other)
    followed = {(each.depends_on, each.job) for each in dependencies if each.through == "after"}
    waits = {(each.depends_on, each.job) for each in dependencies} - followed
    _break_cycles(needs, waits)
    notes = _notes(list(needs))

    @dataclass(frozen=True)
    class JobNode(Node):
        @property
        def note(self) -> str:
            return notes[self.step.name]

        def svg(self) -> str:
            return f'<a href="{escape(reverse("schedapp:job", args=[self.step.name]))}">{super().svg()}</a>'

    steps = [StepSpec.model_construct(name=name, needs=own, shell="") for name, own in needs.items()]
    return StepGraph(Plan.of(steps), JobNode, dashed=waits)


def _break_cycles(needs: dict[str, list[str]], waits: set[tuple[str, str]]) -> None:
    """With an `offset`, a job can wait for an earlier run of one that follows it. Such a link is not drawn."""
    while True:
        try:
            TopologicalSorter(needs).prepare()
            return
        except CycleError as error:
            cycle = error.args[1]
            other, job = next(pair for pair in pairwise(cycle) if pair in waits)
            needs[job].remove(other)


def _notes(names: list[str]) -> dict[str, str]:
    """Say in a few words when each job runs, by its first trigger that has a deadline or else its first."""
    notes = dict.fromkeys(names, "On demand")
    first = Trigger.objects.live().filter(job=OuterRef("pk")).order_by(F("deadline_watch").asc(nulls_last=True), "pk")
    chosen = Job.objects.filter(name__any=names).values_list(Subquery(first.values("pk")[:1]))
    for trigger in Trigger.objects.filter(pk__in=chosen).select_related("job", "schedule"):
        when = Truncator(trigger.describe() if trigger.is_readable() else "").chars(36)
        if after := trigger.definition.get(AFTER):  # The lines say which jobs.
            when = _AFTER[after.get("state", "succeeded")]
        marks = [trigger.deadline and f"deadline {trigger.deadline}", not trigger.active and "paused"]
        notes[trigger.job.name] = " · ".join(map(str, filter(None, [when, *marks])))
    return notes
