"""Starts the triggers that follow a job, in the transaction that ends its run. So no end is lost or counted twice."""

from collections import Counter, defaultdict
from functools import partial

from schedapp.engine.execution.enqueue import FinishedStep
from schedapp.engine.isolation import flag_trigger, isolate
from schedapp.engine.scheduling.events import Occurrence, event_triggers, insert_events
from schedapp.models import sql
from schedapp.models.chains import counts_as
from schedapp.models.enums import Downstream
from schedapp.models.fields import from_micros, to_json
from schedapp.models.queries import chains as queries
from schedapp.models.queries.runs import load_runs
from schedapp.models.rows import RunRow
from schedapp.timetable.wording import join_words

_MOST_NAMED = 3


def start_followers(finished: list[RunRow], now: int) -> list[FinishedStep]:
    """Hand the ends of these runs to the triggers that follow their jobs. Return the steps that ended at once."""
    by_id, steps = {run.id: run for run in finished}, list[FinishedStep]()
    ends = [
        end for end in queries.ends_with_followers(list(by_id)) if counts_as(end.wanted, end.state, end.has_started)
    ]
    if not ends:
        return []
    sql.update_rows("schedapp_run", [{"id": key, "downstream": Downstream.TOLD} for key in {e.run_id for e in ends}])
    attempts = queries.current_attempts([end.run_id for end in ends])
    for batch in _one_for_each_trigger(ends):
        for end in batch:
            run, own = by_id[end.run_id], attempts.get(end.run_id, {})
            by_step = {name: own.get(name, 0) for name in run.plan.steps}
            outputs = by_step if len(by_step) > 1 else next(iter(by_step.values()))
            queries.add_handover(end.trigger_id, run.id, run.job_id, to_json(outputs))
        # A fault downstream must not fail the run that has ended.
        isolate(batch, lambda some: steps.extend(_fire_complete(some, now)), partial(_give_up, now=now))
    return steps


def _one_for_each_trigger(ends: list[queries.End]) -> list[list[queries.End]]:
    """Split these into batches, in order, since what an end does depends on the trigger's earlier ones."""
    batches, counts = defaultdict(list), Counter[int]()
    for end in ends:
        batches[counts[end.trigger_id]].append(end)
        counts[end.trigger_id] += 1
    return list(batches.values())


def _give_up(end: queries.End, fault: str, now: int) -> None:
    """Flag the trigger and record its event. If even that fails, the handover stays for the trigger's next fire."""
    flag_trigger(end.trigger_id, fault)
    isolate([end], lambda ends: _fire_complete(ends, now, fault), lambda *_: None)


def _fire_complete(ends: list[queries.End], now: int, fault: str = "") -> list[FinishedStep]:
    """Fire those of their triggers that now hold an end of every job that they follow."""
    waiting = queries.waiting_handovers([end.trigger_id for end in ends])
    complete = [end.trigger_id for end in ends if len(waiting[end.trigger_id]) >= end.jobs_followed]
    if not complete:
        return []
    newest = {key: max(waiting[key], key=lambda each: (each.due, each.run_id)).run_id for key in complete}
    runs, triggers = {run.id: run for run in load_runs(list({*newest.values()}))}, event_triggers(complete)
    events = {triggers[key]: _event(waiting[key], runs[newest[key]]) for key in complete}
    run_ids, ended = insert_events(events, from_micros(now), fault)
    for trigger_id, run_id in run_ids.items():
        queries.close_handovers(trigger_id, run_id)
    return ended


def _event(latest: list[queries.Waiting], newest: RunRow) -> Occurrence:
    names = [f"run {each.run_id} of {each.job}" for each in latest]
    started_by = join_words(names) if len(names) <= _MOST_NAMED else f"runs of {len(names)} jobs"
    return Occurrence(started_by, follows=newest, upstream={each.job: each.attempts for each in latest})
