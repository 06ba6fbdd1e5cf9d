"""The items of a run's fan-outs: how many are in each state, and pages of them with the failed ones first."""

from dataclasses import dataclass
from functools import cached_property

from schedapp.models import Attempt, Run
from schedapp.models.attempt import UNFINISHED
from schedapp.models.enums import AttemptState
from schedapp.models.queries.fan_outs import item_states
from schedapp.spec.problems import InvalidInput, did_you_mean
from schedapp.timetable.wording import counted

_ORDER = (
    AttemptState.FAILED,
    AttemptState.TIMED_OUT,
    AttemptState.LOST,
    AttemptState.RUNNING,
    AttemptState.WAITING,
    AttemptState.QUEUED,
    AttemptState.CANCELLED,
    AttemptState.SUCCEEDED,
    AttemptState.SKIPPED,
)


@dataclass(frozen=True)
class Items:
    """The current attempts of one step's items: all that have one, or those in `state`. A `Paginator` can slice it."""

    run_id: int
    step: str
    total: int
    state: str = ""
    noun: str = "item"

    @cached_property
    def counts(self) -> dict[str, int]:
        found = item_states(self.run_id, self.step)
        return {state.value: found[state][0] for state in _ORDER if state in found}

    @property
    def not_started(self) -> int:
        return self.total - sum(self.counts.values())

    @property
    def done(self) -> int:
        return sum(count for state, count in self.counts.items() if state not in UNFINISHED)

    def __len__(self) -> int:
        return self.counts.get(self.state, 0) if self.state else sum(self.counts.values())

    def __getitem__(self, span: slice) -> list[Attempt]:
        start, stop, ids = span.start or 0, span.stop, list[int]()
        for state, count in self.counts.items():
            if self.state in ("", state):
                if start < count and stop > 0:
                    rows = Attempt.objects.items_of(self.run_id, self.step).filter(state=state).order_by("item")
                    ids += rows.values_list("id", flat=True)[max(start, 0) : stop]
                start, stop = start - count, stop - count
        found = Attempt.objects.prefetch_related("revision").in_bulk(ids)
        return [found[key] for key in ids if key in found]

    def progress(self) -> str:
        return f"{self.done:,} of {counted(self.total, self.noun)} done."


def items_by_step(run: Run) -> dict[str, Items]:
    steps = run.revision.plan.steps
    if not any(step.is_fan_out for step in steps.values()):
        return {}
    return {
        name: Items(run.pk, name, total, noun=steps[name].item_noun if name in steps else "item")
        for name, total in run.fan_outs.values_list("step", "total")
    }


def fan_out_step(run: Run, name: str) -> str:
    """Check that the step is a fan-out. Without a name, return the run's only one."""
    names = [step.name for step in run.revision.plan.steps.values() if step.is_fan_out]
    if not names:
        raise InvalidInput(f"Run {run.pk} has no step with for_each or on_each_worker, so it has no items.")
    if not name and len(names) > 1:
        raise InvalidInput(f"choose one of {', '.join(names)}", "step")
    if name and name not in names:
        raise InvalidInput(f"run {run.pk} has no step {name!r} with for_each{did_you_mean(name, names)}", "step")
    return name or names[0]
