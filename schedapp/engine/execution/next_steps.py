"""Follows a job's graph: which steps can start now that others are over, and how the run ends."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from schedapp.engine.execution.enqueue import FinishedStep, NewAttempt, enqueue
from schedapp.engine.execution.preconditions import finished_as
from schedapp.models import sql
from schedapp.models.attempt import FAILURES, UNFINISHED
from schedapp.models.rows import RunRow
from schedapp.spec.step import StepSpec

_EAGER = {"one_success": {"succeeded"}, "one_failed": FAILURES}  # One need in such a state is enough.
_STRIDES = (64, 8)  # Every 64th need, then every 8th; from the last, which tends to finish last.


class FinishedRun(NamedTuple):
    """A run that has ended."""

    run: RunRow
    state: str
    reason: str


def enqueue_next_steps(ended: list[FinishedStep], now: int) -> tuple[list[FinishedStep], list[FinishedRun]]:
    """Place the steps that follow these. Returns the ones that ended on the spot, and the runs with nothing left."""
    over, by_run = [], defaultdict(list)
    for step in ended:
        steps = step.run.plan.steps
        if len(steps) == 1 and step.step in steps and not step.run.cancelling:
            over.append(FinishedRun(step.run, "failed" if step.state in FAILURES else step.state, step.reason))
        else:
            by_run[step.run.id].append(step)
    placements = []
    for steps_of_run in by_run.values():
        run = steps_of_run[0].run
        ready = ready_steps(run, _worth_judging(run, steps_of_run), now)
        placements += ready
        if not ready and (outcome := _outcome(run)):
            over.append(outcome)
    return enqueue(placements, now), over


def _worth_judging(run: RunRow, ended: list[FinishedStep]) -> list[str]:
    """The followers of these steps, less those that a sample of their needs shows to be waiting still.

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
            and (all(map(states.get, samples.get(step.name, ()))) or states_reached & _EAGER.get(step.when, set()))
        ]
    return [step.name for step in steps]


def _attempts_of(run: RunRow, names: Iterable[str]) -> tuple[dict[str, str], dict[str, int]]:
    """By step: the state of its current attempt, which is empty until that is over; and its last attempt's number."""
    states, numbers = {}, dict[str, int]()
    statement = "SELECT step, number, current, state FROM schedapp_attempt WHERE run_id = ? AND step IN ?"
    for name, number, current, state in sql.query(statement, run.id, list(names)):
        numbers[name] = max(number, numbers.get(name, 0))
        if current:
            states[name] = "" if state in UNFINISHED else state
    return states, numbers


def ready_steps(run: RunRow, candidates: Iterable[str], now: int) -> list[NewAttempt]:
    """Those of the steps that have no attempt yet and need wait for no other step."""
    steps = [run.plan.steps[name] for name in dict.fromkeys(candidates)]
    if not steps:
        return []
    is_wide = sum(len(step.needs) for step in steps) > len(run.plan.steps)
    names = run.plan.steps if is_wide else {name for step in steps for name in (step.name, *step.needs)}
    states, numbers = _attempts_of(run, names)
    placements = []
    for step in steps:
        if step.name in states or not (step.when in _EAGER or all(map(states.get, step.needs))):
            continue
        if verdict := _judge(run, step, {need: states.get(need, "") for need in step.needs}):
            standing = None if verdict[0] == "start" else finished_as(*verdict, now)
            placements.append(NewAttempt(run, step, now, numbers.get(step.name, 0) + 1, standing))
    return placements


def _judge(run: RunRow, step: StepSpec, needs: dict[str, str]) -> tuple[str, str] | None:
    """`start`, or the state and reason that the step ends with; None while that is still open."""
    start = ("start", "")
    succeeded = [name for name, state in needs.items() if state == "succeeded"]
    failed = [name for name, state in needs.items() if state in FAILURES]
    if run.cancelling and not (step.when == "always" and run.started_at):
        return ("cancelled", "The run was cancelled.") if all(needs.values()) else None
    if not needs or (step.when == "one_success" and succeeded) or (step.when == "one_failed" and failed):
        return start
    if not all(needs.values()):
        return None
    if step.when in ("all_done", "always"):
        return start
    if step.when in ("all_failed", "one_failed"):
        if len(failed) == len(needs):
            return start
        return "skipped", f"It runs only when {'every' if step.when == 'all_failed' else 'a'} step that it needs fails."
    if failed:
        return "upstream_failed", f"It needs {failed[0]}, which did not succeed."
    if step.when == "none_failed" or len(succeeded) == len(needs):
        return start
    other = next(name for name in needs if name not in succeeded)
    return "skipped", f"It needs {other}, which was {needs[other]}."


def _outcome(run: RunRow) -> FinishedRun | None:
    if sql.query("SELECT 1 FROM schedapp_attempt WHERE run_id = ? AND finished_at IS NULL LIMIT 1", run.id):
        return None
    if run.cancelling:
        return FinishedRun(run, "cancelled", sql.query("SELECT reason FROM schedapp_run WHERE id = ?", run.id)[0][0])
    statement = "SELECT step, state, reason FROM schedapp_attempt WHERE run_id = ? AND current ORDER BY finished_at, id"
    attempts = sql.query(statement, run.id)
    for step, state, reason in attempts:
        if state in FAILURES and state != "upstream_failed":
            return FinishedRun(run, "failed", f"Step {step}: {reason}")
    states = {state for _, state, _ in attempts}
    if "upstream_failed" in states:
        return FinishedRun(run, "failed", "Some steps never ran, because one that they need had failed.")
    if "cancelled" in states:
        return FinishedRun(run, "cancelled", "Some steps were cancelled.")
    return FinishedRun(run, "succeeded", "") if "succeeded" in states else FinishedRun(run, "skipped", attempts[0][2])
