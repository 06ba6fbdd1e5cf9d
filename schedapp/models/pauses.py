"""What a pause takes in. The scheduler and the reports both ask here, so they agree."""

from schedapp.models.fields import SECOND, to_micros
from schedapp.models.trigger import Pause
from schedapp.timetable.instants import END_OF_TIME


def paused_dues(pause: Pause, jitter: int) -> tuple[int, int]:
    """The first and last instant at which a due time gets no run, for a trigger with `jitter` seconds.

    A trigger's own pause names due times. The others are about when work starts, which jitter puts later.
    """
    shift = jitter if pause.cause in ("maintenance", "suspended") else 0
    first = -(-to_micros(pause.start) // SECOND) - shift
    return first, (to_micros(pause.end) - 1) // SECOND - shift if pause.end else END_OF_TIME
