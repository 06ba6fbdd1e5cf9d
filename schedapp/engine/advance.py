"""Follows a job's graph: which steps can start now that others are over, and how the run ends."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from schedapp.engine.gates import ending
from schedapp.engine.place import Ended, Placement, place
from schedapp.models import sql
from schedapp.models.attempt import FAILURES, UNFINISHED
from schedapp.models.rows import RunRow
from schedapp.spec.step import StepSpec

_EAGER = ("one_success", "one_failed")


class Over(NamedTuple):
    """A run that has ended."""

    run: RunRow
    state: str
    reason: str


def advance(ended: list[Ended], now: int) -> tuple[list[Ended], list[Over]]:
    """Place the steps that follow these. Returns the ones that ended on the spot, and the runs with nothing left."""
    over, by_run = [], defaultdict(list)
    for step in ended:
        steps = step.run.plan.steps
        if len(steps) == 1 and step.step in steps and not step.run.cancelling:
            over.append(Over(step.run, "failed" if step.state in FAILURES else step.state, step.reason))
        else:
            by_run[step.run.id].append(step)
    placements = []
    for steps_of_run in by_run.values():
        run = steps_of_run[0].run
        followers = (name for step in steps_of_run for name in run.plan.followers.get(step.step, ()))
        ready = ready_steps(run, followers, now)
        placements += ready
        if not ready and (outcome := _outcome(run)):
            over.append(outcome)
    return place(placements, now), over


def ready_steps(run: RunRow, candidates: Iterable[str], now: int) -> list[Placement]:
    """Those of the steps that have no attempt yet and need wait for no other step."""
    steps = [run.plan.steps[name] for name in dict.fromkeys(candidates)]
    if not steps:
        return []
    is_wide = sum(len(step.needs) for step in steps) > len(run.plan.steps)
    names = list(run.plan.steps if is_wide else {name for step in steps for name in (step.name, *step.needs)})
    states, numbers = {}, dict[str, int]()
    statement = "SELECT step, number, current, state FROM schedapp_attempt WHERE run_id = ? AND step IN ?"
    for name, number, current, state in sql.query(statement, run.id, names):
        numbers[name] = max(number, numbers.get(name, 0))
        if current:
            states[name] = "" if state in UNFINISHED else state
    placements = []
    for step in steps:
        # From the end, as steps tend to finish in the order written, and a wide fan-in is asked after each one.
        if step.name in states or not (step.when in _EAGER or all(map(states.get, reversed(step.needs)))):
            continue
        if verdict := _judge(run, step, {need: states.get(need, "") for need in step.needs}):
            standing = None if verdict[0] == "start" else ending(*verdict, now)
            placements.append(Placement(run, step, now, numbers.get(step.name, 0) + 1, standing))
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


def _outcome(run: RunRow) -> Over | None:
    if sql.query("SELECT 1 FROM schedapp_attempt WHERE run_id = ? AND finished_at IS NULL LIMIT 1", run.id):
        return None
    if run.cancelling:
        return Over(run, "cancelled", sql.query("SELECT reason FROM schedapp_run WHERE id = ?", run.id)[0][0])
    statement = "SELECT step, state, reason FROM schedapp_attempt WHERE run_id = ? AND current ORDER BY finished_at, id"
    attempts = sql.query(statement, run.id)
    for step, state, reason in attempts:
        if state in FAILURES and state != "upstream_failed":
            return Over(run, "failed", f"Step {step}: {reason}")
    states = {state for _, state, _ in attempts}
    if "upstream_failed" in states:
        return Over(run, "failed", "Some steps never ran, because one that they need had failed.")
    if "cancelled" in states:
        return Over(run, "cancelled", "Some steps were cancelled.")
    return Over(run, "succeeded", "") if "succeeded" in states else Over(run, "skipped", attempts[0][2])
