"""What a pause takes in. The scheduler and the reports both ask here, so they agree."""

from datetime import timedelta

from schedapp.models.fields import SECOND, to_micros
from schedapp.models.trigger import Pause
from schedapp.timetable.instants import END_OF_TIME

# A pause ends just after it is asked to, so that a due time at that very instant is not run on resuming.
JUST_AFTER = timedelta(microseconds=1)


def paused_dues(pause: Pause, jitter: int) -> tuple[int, int]:
    """The first and last instant at which a due time gets no run, for a trigger with `jitter` seconds.

    A trigger's own pause names due times. The others are about when work starts, which jitter puts later.
    """
    shift = jitter if pause.cause in ("maintenance", "suspended") else 0
    first = -(-to_micros(pause.start) // SECOND) - shift
    return first, (to_micros(pause.end) - 1) // SECOND - shift if pause.end else END_OF_TIME
