"""Keeps steps from starting during a maintenance pause, whatever put them in the queue."""

import json

from schedapp.engine.execution.preconditions import Transition
from schedapp.models import Attempt, Pause
from schedapp.models.enums import AttemptState, RunKind, WaitsFor
from schedapp.models.fields import from_micros, to_micros
from schedapp.models.queries.queue import maintenance_pause_ids
from schedapp.models.rows import AttemptRow


def held_for_maintenance(attempts: list[AttemptRow], now: int) -> list[tuple[AttemptRow, Transition]]:
    """Return the attempts that a pause keeps from starting, each with the transition that makes it wait."""
    if not attempts or not (in_force := maintenance_pause_ids(now)):
        return []
    pauses, held = list(Pause.objects.filter(pk__in=in_force)), []
    for attempt in attempts:
        if pause := next((pause for pause in pauses if _holds(pause, attempt)), None):
            until = to_micros(pause.end) if pause.end else None
            waiting = Transition(
                AttemptState.WAITING,
                not_before=until,
                closes_at=attempt.closes_at,
                waits_for=WaitsFor.MAINTENANCE,
                reason=pause.reason,
            )
            held.append((attempt, waiting))
    return held


def release_held(now: int) -> None:
    """End every wait for maintenance. What another pause covers is held again as a worker comes to it."""
    Attempt.objects.filter(state=AttemptState.WAITING, waits_for=WaitsFor.MAINTENANCE).update(
        not_before=from_micros(now)
    )


def _holds(pause: Pause, attempt: AttemptRow) -> bool:
    run = attempt.run
    # A connector's poll starts nothing, and a cancelled run must be able to clean up.
    if attempt.handle or run.cancelling:
        return False
    if run.kind == RunKind.MANUAL and run.scheduled_for >= to_micros(pause.start) and not run.settings.get("delayed"):
        return False  # It may be the maintenance itself.
    return pause.applies_to(run.trigger_id or 0, run.job_id, json.loads(attempt.labels))
