"""Acts on times that runs and attempts wait for."""

import time
from datetime import datetime

from schedapp.engine.execution.claim import miss_runs
from schedapp.engine.execution.fan_out import carry_on
from schedapp.engine.execution.faults import act_on_runs, fail_run
from schedapp.engine.execution.finish import Result, record_results
from schedapp.engine.execution.propagate import propagate
from schedapp.engine.external.silence import give_up_on_reports
from schedapp.engine.isolation import isolate
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import wake
from schedapp.models import Run
from schedapp.models.enums import AttemptState, ProcessRole, WaitsFor
from schedapp.models.fields import to_micros
from schedapp.models.queries.attempts import load_attempts
from schedapp.models.queries.queue import mark_queued, waits_ending_by
from schedapp.runner.task import Outcome, OutcomeState
from schedapp.spec.step import StepSpec
from schedapp.timetable.durations import format_duration

_BATCH = 500
_TIME_OUTS = (WaitsFor.RUN, WaitsFor.APPROVAL, WaitsFor.REPORT)
_FAN_OUT_SECONDS = 0.02  # After this, other fan-outs wait for the next transaction, so that fires get through.


def release_waiting(now: datetime) -> None:
    """Queue one batch of attempts whose time has come. For a step that no worker runs, that is its time-out."""
    micros = to_micros(now)
    with write_transaction(idle_timeout=5):
        waits = waits_ending_by(micros, _BATCH)
        if ready := [attempt_id for attempt_id, _, what in waits if what not in (*_TIME_OUTS, WaitsFor.ITEMS)]:
            mark_queued(ready)
            wake(ProcessRole.WORKER)
        timed_out = {attempt_id: run_id for attempt_id, run_id, what in waits if what in _TIME_OUTS}
        isolate(
            list(timed_out),
            lambda attempt_ids: _time_out(attempt_ids, micros),
            lambda attempt_id, fault: fail_run(timed_out[attempt_id], fault, micros),
        )
        fan_outs = {attempt_id: run_id for attempt_id, run_id, what in waits if what == WaitsFor.ITEMS}
        isolate(
            list(fan_outs),
            lambda attempt_ids: _fan_out(attempt_ids, micros),
            lambda attempt_id, fault: fail_run(fan_outs[attempt_id], fault, micros),
        )


def _fan_out(attempt_ids: list[int], now: int) -> None:
    until = time.monotonic() + _FAN_OUT_SECONDS
    for attempt_id in attempt_ids:
        [attempt] = load_attempts([attempt_id])
        if attempt.state == AttemptState.WAITING:
            propagate(carry_on(attempt, now), now)
        if time.monotonic() > until:
            return


def _time_out(attempt_ids: list[int], now: int) -> None:
    waiting = [attempt for attempt in load_attempts(attempt_ids) if attempt.state == AttemptState.WAITING]
    give_up_on_reports([each for each in waiting if each.waits_for == WaitsFor.REPORT], now)
    others = [each for each in waiting if each.waits_for != WaitsFor.REPORT]
    record_results([Result(each, Outcome(OutcomeState.TIMED_OUT, _why_timed_out(each.step))) for each in others], now)


def _why_timed_out(step: StepSpec) -> str:
    if step.approval:
        return f"Nobody approved it within its time-out of {format_duration(step.timeout or 0)}."
    return "The run that it waits for did not succeed within its time-out."


def expire_late_runs(now: datetime) -> None:
    """End as missed one batch of runs that did not start within their `max_late`."""
    act_on_runs(Run.objects.filter(expires_at__lt=now)[:_BATCH], miss_runs, now)
