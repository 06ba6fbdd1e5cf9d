"""Follows a job's graph: which steps can start now that others are over, and how the run ends."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from schedapp.engine.execution.checks import cancel_reason
from schedapp.engine.execution.enqueue import FinishedStep, NewAttempt, enqueue
from schedapp.engine.execution.preconditions import Transition, finished_as
from schedapp.models import Run
from schedapp.models.attempt import FAILURES, UNFINISHED
from schedapp.models.enums import SENT, AttemptState, RunState, SkipCause, outcome_of
from schedapp.models.queries.attempts import attempt_briefs, has_unfinished_attempts, step_history
from schedapp.models.queries.fan_outs import item_endings
from schedapp.models.rows import RunRow
from schedapp.models.step_rules import EAGER, allows_start
from schedapp.models.work import AttemptBrief, Work, measure_work
from schedapp.runner.reasons import ONLY_SENT
from schedapp.spec.step import StepSpec, When

_AFTER_FAILURE: set[When] = {"all_failed", "one_failed"}
_STRIDES = (64, 8)  # Every 64th need, then every 8th; from the last, which tends to finish last.


class FinishedRun(NamedTuple):
    run: RunRow
    state: str
    reason: str
    work: Work | None = None  # If this is unset, it is measured as the run is stored.


def enqueue_next_steps(ended: list[FinishedStep], now: int) -> tuple[list[FinishedStep], list[FinishedRun]]:
    """Enqueue the steps that follow these. Return those that ended at once, and the runs with no step left."""
    finished, by_run = [], defaultdict(list)
    for step in ended:
        steps = step.run.plan.steps
        if len(steps) == 1 and step.step in steps and not step.run.cancelling:
            state = RunState.FAILED if step.state in FAILURES else step.state
            finished.append(FinishedRun(step.run, state, step.reason, step.work))
        else:
            by_run[step.run.id].append(step)
    attempts = []
    for steps_of_run in by_run.values():
        run = steps_of_run[0].run
        ready = ready_steps(run, _worth_judging(run, steps_of_run), now)
        attempts += ready
        if not ready and not has_unfinished_attempts(run.id):
            finished.append(_result_of(run, now))
    return enqueue(attempts, now), finished


def _worth_judging(run: RunRow, ended: list[FinishedStep]) -> list[str]:
    """Return the followers of these steps, less those that a sample of their needs shows to be waiting still.

    A step that needs hundreds is asked about after each of them, and reading them all each time would be quadratic.
    """
    names = dict.fromkeys(name for step in ended for name in run.plan.followers.get(step.step, ()))
    steps, states_reached = [run.plan.steps[name] for name in names], {step.state for step in ended}
    for stride in _STRIDES:
        samples = {step.name: step.needs[::-stride] for step in steps if len(step.needs) > _STRIDES[-1]}
        if not samples:
            break
        states = _attempts_of(run, {*samples, *chain(*samples.values())})[0]
        steps = [
            step
            for step in steps
            if step.name not in states
            and (all(map(states.get, samples.get(step.name, ()))) or states_reached & EAGER.get(step.when, set()))
        ]
    return [step.name for step in steps]


def _attempts_of(run: RunRow, names: Iterable[str]) -> tuple[dict[str, str], dict[str, int]]:
    """Return, by step, its current attempt's state, which is empty until that ends; and its last attempt's number."""
    states, numbers = {}, dict[str, int]()
    for name, number, current, state in step_history(run.id, list(names)):
        numbers[name] = max(number, numbers.get(name, 0))
        if current:
            states[name] = "" if state in UNFINISHED else state
    return states, numbers


def ready_steps(run: RunRow, candidates: Iterable[str], now: int) -> list[NewAttempt]:
    """Return an attempt for each candidate that has none yet and need wait for no other step."""
    steps = [run.plan.steps[name] for name in dict.fromkeys(candidates)]
    if not steps:
        return []
    is_wide = sum(len(step.needs) for step in steps) > len(run.plan.steps)
    names = run.plan.steps if is_wide else {name for step in steps for name in (step.name, *step.needs)}
    states, numbers = _attempts_of(run, names)
    attempts = []
    for step in steps:
        if step.name in states or not (step.when in EAGER or all(map(states.get, step.needs))):
            continue
        if step.source_step and not states.get(step.source_step):
            continue
        needs = _with_items(run, {need: states.get(need, "") for need in step.needs})
        may_start = _may_start(run, step, needs)
        if may_start or all(needs.values()):
            ending = None if may_start else _end_unstarted(run, step, needs, now)
            attempts.append(NewAttempt(run, step, now, number=numbers.get(step.name, 0) + 1, transition=ending))
    return attempts


def _with_items(run: RunRow, needs: dict[str, str]) -> dict[str, str]:
    """`when` takes each item of a fan-out that has ended for a need. One item stands for all in its state."""
    ended = [name for name, state in needs.items() if state and run.plan.steps[name].is_fan_out]
    for name, endings in item_endings(run.id, ended).items():
        needs |= {f"item {item} of {name}": state for state, item in endings.items()}
    return needs


def _is_cancelled(run: RunRow, step: StepSpec) -> bool:
    return run.cancelling and not (step.when == "always" and run.started_at)


def _may_start(run: RunRow, step: StepSpec, needs: dict[str, str]) -> bool:
    return not _is_cancelled(run, step) and allows_start(step.when, needs.values())


def _end_unstarted(run: RunRow, step: StepSpec, needs: dict[str, str], now: int) -> Transition:
    """Return how a step ends when its needs have all ended and it may not start."""
    if _is_cancelled(run, step):
        return finished_as(AttemptState.CANCELLED, cancel_reason(run), now)
    if step.when in _AFTER_FAILURE:
        which = "every" if step.when == "all_failed" else "a"
        return finished_as(AttemptState.SKIPPED, f"It runs only when {which} step that it needs fails.", now)
    if failed := next((name for name, state in needs.items() if state in FAILURES), None):
        return finished_as(AttemptState.UPSTREAM_FAILED, f"It needs {failed}, which did not succeed.", now)
    other = next(name for name, state in needs.items() if state != AttemptState.SUCCEEDED)
    return finished_as(AttemptState.SKIPPED, f"It needs {other}, which was {needs[other]}.", now)


def _result_of(run: RunRow, now: int) -> FinishedRun:
    if run.cancelling:
        cause, reason = Run.objects.values_list("cause", "reason").get(pk=run.id)
        return FinishedRun(run, RunState.FAILED if cause == SkipCause.TIMED_OUT else RunState.CANCELLED, reason)
    attempts = attempt_briefs([run.id])[run.id]
    state, reason = _state_after([attempt for attempt in attempts if attempt.current])
    return FinishedRun(run, state, reason, measure_work(attempts, now))


def _state_after(results: list[AttemptBrief]) -> tuple[RunState, str]:
    """Return the state and the reason of a run whose steps ended like this, in this order."""
    for result in results:
        if result.state in FAILURES and result.state != AttemptState.UPSTREAM_FAILED:
            return RunState.FAILED, f"Step {result.step}: {result.reason}"
    states = {result.state for result in results}
    if AttemptState.UPSTREAM_FAILED in states:
        return RunState.FAILED, "Some steps never ran, because one that they need had failed."
    if AttemptState.CANCELLED in states:
        return RunState.CANCELLED, "Some steps were cancelled."
    if sent := [result.step for result in results if outcome_of(result.state, result.reason) == SENT]:
        return RunState.SUCCEEDED, f"{ONLY_SENT} What became of it is not known, in step {', '.join(sent[:5])}."
    if AttemptState.SUCCEEDED in states:
        return RunState.SUCCEEDED, ""
    return RunState.SKIPPED, results[0].reason
