"""Acts on times that runs and attempts wait for."""

from datetime import datetime

from schedapp.engine.claim import EXPIRED_REASON
from schedapp.engine.decide import LATE
from schedapp.engine.finish import Result, conclude
from schedapp.engine.settle import drop_unstarted
from schedapp.engine.transactions import writing
from schedapp.engine.wakeups import wake
from schedapp.models import sql
from schedapp.models.fields import to_micros
from schedapp.models.rows import load_attempts
from schedapp.runner.task import Outcome

_BATCH = 500


def release_waiting(now: datetime) -> None:
    """Queue one batch of attempts whose time has come. For a `wait_for` step that time is its time-out."""
    micros = to_micros(now)
    with writing(patience=5):
        statement = """SELECT id, awaits FROM schedapp_attempt WHERE state = 'waiting' AND not_before <= ?
            ORDER BY not_before LIMIT ?"""
        rows = sql.query(statement, micros, _BATCH)
        if ready := [key for key, awaits in rows if not awaits]:
            sql.query("UPDATE schedapp_attempt SET state = 'queued', waits_for = '' WHERE id IN ?", ready)
            wake("worker")
        if late := [key for key, awaits in rows if awaits]:
            outcome = Outcome("timed_out", "The run that it waits for did not succeed within its time-out.")
            conclude([Result(a, outcome) for a in load_attempts("a.id IN ?", late)], micros)


def expire_late_runs(now: datetime) -> None:
    """One batch of runs that did not start within their `max_late` become missed."""
    micros = to_micros(now)
    with writing(patience=5):
        rows = sql.query("SELECT id FROM schedapp_run WHERE expires_at < ? LIMIT ?", micros, _BATCH)
        drop_unstarted([key for (key,) in rows], "missed", LATE, EXPIRED_REASON, micros)
