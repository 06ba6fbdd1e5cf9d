"""Keeps steps from starting during a maintenance pause, whatever put them in the queue."""

import json

from schedapp.engine.execution.preconditions import Transition
from schedapp.models import Pause, sql
from schedapp.models.fields import to_micros
from schedapp.models.rows import AttemptRow

# Every claim asks this. The test of `trigger_id` lets it use that index.
_IN_FORCE = """SELECT id FROM schedapp_pause
    WHERE trigger_id IS NULL AND cause = 'maintenance' AND start <= ? AND ("end" IS NULL OR "end" > ?)"""


def held_for_maintenance(attempts: list[AttemptRow], now: int) -> list[tuple[AttemptRow, Transition]]:
    """Those that may not start now, each with the standing to `move` it to."""
    if not attempts or not (in_force := sql.prepared(_IN_FORCE, now, now)):
        return []
    pauses, held = list(Pause.objects.filter(pk__in=[key for (key,) in in_force])), []
    for attempt in attempts:
        if pause := next((pause for pause in pauses if _holds(pause, attempt)), None):
            until = to_micros(pause.end) if pause.end else None
            held.append((attempt, Transition("waiting", until, attempt.closes_at, "maintenance", pause.reason)))
    return held


def release_held(now: int) -> None:
    """For when a pause ends early. What another pause covers is held again as a worker comes to it."""
    sql.query("UPDATE schedapp_attempt SET not_before = ? WHERE state = 'waiting' AND waits_for = 'maintenance'", now)


def _holds(pause: Pause, attempt: AttemptRow) -> bool:
    run = attempt.run
    # A connector's poll starts nothing, and a cancelled run must be able to clean up.
    if attempt.handle or run.cancelling:
        return False
    if run.kind == "manual" and run.scheduled_for >= to_micros(pause.start):  # It may be the maintenance itself.
        return False
    return pause.applies_to(run.trigger_id or 0, run.job_id, json.loads(attempt.labels))
