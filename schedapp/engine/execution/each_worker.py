"""`on_each_worker`: a fan-out whose items are the names of workers. Each item's lane is served by that worker alone."""

from datetime import datetime, timedelta

from schedapp.engine.execution.finish import Result, record_results
from schedapp.engine.transactions import write_transaction
from schedapp.models import Attempt
from schedapp.models.attempt import split_lane
from schedapp.models.enums import AttemptState
from schedapp.models.fields import to_micros
from schedapp.models.queries.attempts import load_matching
from schedapp.models.queries.queue import queued_lanes
from schedapp.models.workers import known_workers
from schedapp.runner.task import Outcome, OutcomeState

AWAY_AFTER = timedelta(minutes=2)  # Long enough for a restart.


def end_items_of_away_workers(now: datetime) -> None:
    """Fail what is queued for a worker that has been silent for too long. Its retries apply.

    The caller must have been in touch with the database for a whole lease, so that live workers could report first.
    """
    if _endings(now):
        with write_transaction(idle_timeout=5):
            endings = _endings(now)
            queued = Attempt.objects.filter(state=AttemptState.QUEUED)
            results = [
                # A sensor would otherwise take this for "not yet", and a connector's poll for a passing fault.
                Result(attempt, Outcome(state, reason, never_started=not attempt.handle))
                for lane, (state, reason) in endings.items()
                for attempt in load_matching(queued.filter(lane=lane)[:500])
            ]
            record_results(results, to_micros(now))


def _endings(now: datetime) -> dict[str, tuple[str, str]]:
    """Return the state and the reason for the attempts of each lane that nobody will come for."""
    lanes = {lane: parts for lane in queued_lanes() if (parts := split_lane(lane)).worker}
    known = {shared: known_workers(shared, now) for shared in {parts.for_any_worker() for parts in lanes.values()}}
    endings = dict[str, tuple[str, str]]()
    for lane, parts in lanes.items():
        name, workers = parts.worker, known[parts.for_any_worker()]
        if name not in workers:
            endings[lane] = OutcomeState.SKIPPED, f"The worker no longer serves the queue {parts.queue}."
        elif (seen_at := workers[name]) is None:
            endings[lane] = OutcomeState.FAILED, "The worker is away, and has yet to connect."
        elif seen_at < now - AWAY_AFTER:
            since = f"{seen_at:%Y-%m-%d %H:%M} UTC"
            advice = f"If it has gone for good, run: schedapp workers revoke {name}"
            endings[lane] = OutcomeState.FAILED, f"The worker is away, and was last heard from at {since}. {advice}"
    return endings
