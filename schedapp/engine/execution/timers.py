"""Acts on times that runs and attempts wait for."""

from datetime import datetime

from schedapp.engine.execution.claim import EXPIRED_REASON
from schedapp.engine.execution.finish import Result, record_results
from schedapp.engine.execution.propagate import drop_unstarted
from schedapp.engine.isolation import fail_run, isolate
from schedapp.engine.scheduling.decide import LATE
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import wake
from schedapp.models import sql
from schedapp.models.fields import to_micros
from schedapp.models.rows import load_attempts
from schedapp.runner.task import Outcome

_BATCH = 500


def release_waiting(now: datetime) -> None:
    """Queue one batch of attempts whose time has come. For a `wait_for` step that time is its time-out."""
    micros = to_micros(now)
    with write_transaction(idle_timeout=5):
        statement = """SELECT id, run_id, awaits FROM schedapp_attempt WHERE state = 'waiting' AND not_before <= ?
            ORDER BY not_before LIMIT ?"""
        rows = sql.query(statement, micros, _BATCH)
        if ready := [key for key, _, awaits in rows if not awaits]:
            sql.query(
                """UPDATE schedapp_attempt SET state = 'queued', waits_for = '',
                reason = CASE WHEN waits_for = 'maintenance' THEN '' ELSE reason END WHERE id IN ?""",
                ready,
            )
            wake("worker")
        late = {key: run_id for key, run_id, awaits in rows if awaits}
        isolate(list(late), lambda keys: _time_out(keys, micros), lambda key, fault: fail_run(late[key], fault, micros))


def _time_out(attempt_ids: list[int], now: int) -> None:
    outcome = Outcome("timed_out", "The run that it waits for did not succeed within its time-out.")
    record_results([Result(a, outcome) for a in load_attempts("a.id IN ?", attempt_ids) if a.state == "waiting"], now)


def expire_late_runs(now: datetime) -> None:
    """One batch of runs that did not start within their `max_late` become missed."""
    micros = to_micros(now)
    with write_transaction(idle_timeout=5):
        isolate(
            [key for (key,) in sql.query("SELECT id FROM schedapp_run WHERE expires_at < ? LIMIT ?", micros, _BATCH)],
            lambda keys: drop_unstarted(keys, "missed", LATE, EXPIRED_REASON, micros),
            lambda key, fault: fail_run(key, fault, micros),
        )
