"""Hands running attempts from a worker that has gone to the next one on its machine."""

from collections.abc import Collection, Iterable
from datetime import datetime

from schedapp.engine.execution.finish import Result, finish
from schedapp.engine.wakeups import wake
from schedapp.models import Attempt
from schedapp.models.enums import AttemptState, ProcessRole
from schedapp.models.queries.attempts import load_matching
from schedapp.models.rows import AttemptRow
from schedapp.runner.reasons import RUNNER_KILLED
from schedapp.runner.task import Claim, Outcome, OutcomeState


def attempts_by_claim(workers: Iterable[object], claims: Collection[Claim]) -> dict[Claim, AttemptRow]:
    """Return the attempt that each claim is for, if one of these workers started it.

    One that has been given up is included, so that its log is kept. Any other claim is a leftover, and is left out.
    """
    if not claims:
        return {}
    started = Attempt.objects.filter(pk__any=[attempt_id for attempt_id, _ in claims], worker__in=workers)
    by_id, found = {row.id: row for row in load_matching(started)}, {}
    for attempt_id, token in claims:
        if (row := by_id.get(attempt_id)) and (row.token == token or row.state == AttemptState.LOST):
            row.token, found[attempt_id, token] = token, row
    return found


def adopt(predecessor: str, spooled: Collection[Claim], adopter: str) -> dict[Claim, AttemptRow]:
    """Take over and return the attempt that each spooled claim is for. Call inside `write_transaction`."""
    adopted = attempts_by_claim([predecessor], spooled)
    Attempt.objects.filter(pk__any=[row.id for row in adopted.values()]).running().update(adopted_by=adopter)
    return adopted


def release_unlaunched(worker: str, launched: Collection[Claim], may_have_started: bool, now: datetime) -> None:
    """Deal with the worker's claims that its runner has no record of. Call inside `write_transaction`.

    The worker died before it sent them, or never heard that its claim had been committed. So they go back in the
    queue, unless a power cut may have cost their records.
    """
    claimed = load_matching(Attempt.objects.running().filter(worker=worker))
    unlaunched = [attempt for attempt in claimed if attempt.claim not in launched]
    lost = Outcome(OutcomeState.LOST, RUNNER_KILLED if may_have_started else "Its worker died.")
    finish([Result(attempt, lost) for attempt in unlaunched if may_have_started or attempt.stop], now)
    again = Attempt.objects.running().filter(pk__any=[attempt.id for attempt in unlaunched])
    again.filter(checks=0).update(started_at=None)
    if again.update(state=AttemptState.QUEUED, token=None):
        wake(ProcessRole.WORKER)
