"""Fires a crowd of triggers in the idle moment before they are due, since that takes longer than the usual lead."""

import time
from datetime import datetime, timedelta

from schedapp.engine.execution.claim import LEAD
from schedapp.engine.isolation import is_outage
from schedapp.engine.scheduling.fire import count_due, fire_independent
from schedapp.engine.transactions import Lock, check_keys_now, write_transaction
from schedapp.models.fields import to_micros

FEWEST, MOST = 40, 1000
EACH = timedelta(microseconds=120)  # What firing one takes on a slow machine.
LONGEST_LEAD = MOST * EACH
_LOOK_AHEAD = timedelta(seconds=1)


class Prefire:
    def __init__(self) -> None:
        self._last_due: datetime | None = None

    def get_ahead(self, due: datetime, now: datetime, now_was_at: float) -> datetime:
        """Returns the time to wake a lead before. `now_was_at` is by the monotonic clock."""
        if due == self._last_due or due > now + _LOOK_AHEAD:
            return due
        if (size := count_due(to_micros(due), MOST)) < FEWEST:
            return due
        if now + LEAD < (sooner := due - size * EACH):
            return sooner
        self._last_due = due
        try:
            _fire_ahead(due, now_was_at + (due - LEAD - now).total_seconds())
        except Exception as error:  # The usual tick meets the same fault, and sets its trigger aside.
            if is_outage(error):
                raise
        return due


def _fire_ahead(due: datetime, commit_at: float) -> None:
    """Triggers whose jobs are still running are left until they are due, as those runs may end meanwhile."""
    with write_transaction(idle_timeout=5, lock=Lock.FIRE):
        fire_independent(to_micros(due), MOST)
        check_keys_now()
        # Edits wait behind the lock. So, as with a lone fire, one that was answered before the usual lead is obeyed.
        time.sleep(max(commit_at - time.monotonic(), 0))
