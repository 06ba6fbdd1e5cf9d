"""Finds a moment between fires for a long write, which would otherwise hold them up."""

import time

from schedapp.models import Trigger, sql
from schedapp.models.clock import current_time

_MOST_WAITS = 3
_TO_CLAIM = 0.05  # Seconds on either side of a fire's time in which its run may be made, but not yet claimed.
_FAR = 5  # Seconds. A fire that is later than this has no scheduler, or one that is far behind.


def wait_for_gap(seconds: float) -> None:
    """Return once no trigger will fire for so long. Failing that, return just after a whole second.

    Fires are on whole seconds, so nearly a second is then free however many there are.
    """
    if sql.connection.in_atomic_block:  # The caller may hold the lock already.
        return
    coming = Trigger.objects.filter(catching_up=False, next_fire_at__isnull=False).order_by("next_fire_at")
    for _ in range(_MOST_WAITS):
        first, now = coming.values_list("next_fire_at", flat=True).first(), current_time().timestamp()
        if first is None or (ahead := first.timestamp() - now) < -_FAR:
            return
        if ahead > seconds and _TO_CLAIM <= now % 1 < 1 - _TO_CLAIM:
            return
        time.sleep((_TO_CLAIM - now) % 1 + 0.001)
