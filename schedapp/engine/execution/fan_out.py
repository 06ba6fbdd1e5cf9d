"""Runs a step once for each item of a list.

The step's own attempt takes no slot: it waits for its items, and is all that other steps see. An item is an ordinary
attempt with an `item` number. Items get their attempts only as `max_parallel` leaves room, and a counter says how many
are under way, so the cost of finishing one does not depend on the length of the list.
"""

import json
from collections import Counter
from dataclasses import replace

from schedapp.engine.execution.checks import cancel_reason
from schedapp.engine.execution.enqueue import FinishedStep, NewAttempt, change_states, enqueue
from schedapp.engine.execution.item_lists import WORKERS, UnfitList, gather_outputs, store_list
from schedapp.engine.execution.preconditions import Transition, finished_as
from schedapp.engine.wakeups import wake
from schedapp.models import Attempt, FanOut, ItemBatch, sql
from schedapp.models.attempt import FAILURES
from schedapp.models.enums import SENT, AttemptState, ProcessRole
from schedapp.models.fan_out import ITEMS_IN_BATCH
from schedapp.models.fields import to_json
from schedapp.models.queries import fan_outs as queries
from schedapp.models.queries.attempts import load_attempts, step_history
from schedapp.models.queries.fan_outs import Progress
from schedapp.models.rows import AttemptRow, Item, RunRow
from schedapp.spec.step import StepSpec
from schedapp.timetable.wording import counted

_BATCHES_AT_ONCE = 5  # A scheduler carries on from there, in another transaction.


def carry_on(attempt: AttemptRow, now: int) -> list[FinishedStep]:
    """Start a fan-out step whose time has come, or more of its items. Return the step if it has ended."""
    if queries.load_progress(attempt.run.id, attempt.step_name) is None and (ending := _begin(attempt, now)):
        return change_states([(attempt, ending)])
    return _advance(attempt.run, attempt.step_name, 0, now)


def count_items(ended: list[FinishedStep], now: int) -> list[FinishedStep]:
    """Replace the items among these with any fan-out steps that they have ended, and start the next items."""
    if not (items := [each for each in ended if each.item]):
        return ended
    steps, runs = [each for each in ended if not each.item], {each.run.id: each.run for each in items}
    for (run_id, step), count in Counter((each.run.id, each.step) for each in items).items():
        steps += _advance(runs[run_id], step, count, now)
    return steps


def _begin(attempt: AttemptRow, now: int) -> Transition | None:
    """Store the list, or else return how the step ends."""
    if attempt.stop:
        return finished_as(AttemptState.CANCELLED, cancel_reason(attempt.run), now)
    try:
        store_list(attempt, now)
    except UnfitList as error:
        source = attempt.step.source_step
        history = step_history(attempt.run.id, [source]) if source else []
        if any(current and state != AttemptState.SUCCEEDED for _, _, current, state in history):
            return finished_as(AttemptState.SKIPPED, f"It has no list, because {source} did not succeed.", now)
        return finished_as(AttemptState.FAILED, str(error), now)
    return None


def _advance(run: RunRow, name: str, just_ended: int, now: int) -> list[FinishedStep]:
    progress = queries.load_progress(run.id, name)
    if progress is None:
        return []
    progress.under_way -= just_ended
    run = replace(
        run, settings_text=progress.settings_text, revision_id=progress.revision_id, plan_digest=progress.plan_digest
    )
    step = run.plan.steps[name]
    for _ in range(_BATCHES_AT_ONCE):
        if _has_room(progress, step):
            _start_items(progress, run, step, now)
    queries.save_progress(progress)
    has_more = _has_room(progress, step)
    if not (has_more or progress.under_way):
        [attempt] = load_attempts([progress.attempt_id])
        return change_states([(attempt, _end(progress, attempt, now))])
    if has_more or progress.not_before is not None:
        sql.update_rows("schedapp_attempt", [{"id": progress.attempt_id, "not_before": now if has_more else None}])
        wake(ProcessRole.SCHEDULER)
    return []


def _has_room(progress: Progress, step: StepSpec) -> bool:
    return not progress.stop and progress.reached < progress.total and progress.under_way < step.max_parallel


def _start_items(progress: Progress, run: RunRow, step: StepSpec, now: int) -> None:
    """Give attempts to the next items, up to the end of their batch. One that a retry kept is passed over."""
    number, position = divmod(progress.reached, ITEMS_IN_BATCH)
    values, first = queries.batch_items(progress.id, number)[position:], progress.reached + 1
    history = queries.item_history(run.id, step.name, first, first + len(values)) if progress.number > 1 else {}
    attempts = list[NewAttempt]()
    for item, value in enumerate(values, first):
        if progress.under_way + len(attempts) == step.max_parallel:
            break
        progress.reached = item
        last_number, is_kept = history.get(item, (0, False))
        if not is_kept:
            attempts.append(NewAttempt(run, step, now, number=last_number + 1, item=Item(item, to_json(value))))
    progress.under_way += len(attempts) - len(enqueue(attempts, now))


def _end(progress: Progress, attempt: AttemptRow, now: int) -> Transition:
    run_id, name, total = attempt.run.id, attempt.step_name, progress.total
    states = queries.item_states(run_id, name)
    workers = json.loads(progress.settings_text)[WORKERS] if attempt.step.on_each_worker else None
    FanOut.objects.filter(pk=progress.id).update(endings={state: first for state, (_, first) in states.items()})
    ItemBatch.objects.filter(fan_out_id=progress.id).delete()
    state, reason = AttemptState.SUCCEEDED, "" if total else "Its list is empty."
    if AttemptState.CANCELLED in states or progress.reached < total:
        state, reason = AttemptState.CANCELLED, cancel_reason(attempt.run)
    elif failures := [states[each] for each in FAILURES & states.keys()]:
        first = Attempt.objects.only("item", "item_value", "lane", "reason").get(
            run_id=run_id, item=min(item for _, item in failures), step=name, current=True
        )
        summary = f"{sum(count for count, _ in failures):,} of {counted(total, attempt.step.item_noun)} failed."
        which = first.for_worker or f"Item {first.item} ({first.item_label})"
        state, reason = AttemptState.FAILED, f"{summary} {which}: {first.reason}"
    elif states.keys() == {AttemptState.SKIPPED}:
        state, reason = AttemptState.SKIPPED, f"Every {attempt.step.item_noun} was skipped."
    elif AttemptState.SUCCEEDED in states:
        first = Attempt.objects.get(run_id=run_id, item=states[AttemptState.SUCCEEDED][1], step=name, current=True)
        reason = first.reason if first.outcome == SENT else ""
    try:
        output, sealed_output = gather_outputs(run_id, name, total, workers)
    except UnfitList as error:
        FanOut.objects.filter(pk=progress.id).update(endings={})  # No step may take it for a success.
        return finished_as(AttemptState.FAILED, f"{error} {reason}".strip(), now)
    return finished_as(state, reason, now)._replace(output=output, sealed_output=sealed_output)
