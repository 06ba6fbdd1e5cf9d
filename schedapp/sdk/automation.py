"""When a trigger fires."""

from __future__ import annotations

import sys
from functools import cache
from os import fspath

from schedapp.sdk.options import Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from datetime import datetime
    from typing import Any

    from schedapp.timetable.table import Timetable


def _can_check() -> bool:
    """Return whether to check a schedule now. Deploy has checked a running job's, and its Python may lack packages."""
    attempt = sys.modules.get("schedapp_attempt")
    return (not attempt or bool(attempt.context)) and _has_packages()


@cache
def _has_packages() -> bool:
    from importlib.util import find_spec

    return sys.version_info >= (3, 11) and bool(find_spec("tzdata") and find_spec("croniter"))


@cache
def _timetable_maker() -> Callable[[Cron], Timetable]:
    """Return the function that builds a `Cron`'s timetable.

    The imports are late because a job's process seldom needs them, and cached because repeating them costs 40%.
    """
    from schedapp.timetable.cron.pattern import parse_cron
    from schedapp.timetable.rules import WallClock
    from schedapp.timetable.table import Timetable
    from schedapp.timetable.zones import get_zone

    def make(cron: Any) -> Timetable:
        zone = get_zone(cron.timezone)
        try:
            pattern = parse_cron(cron.expression)
        except ValueError:
            from schedapp.timetable.foreign.readings import readings, refusal

            if found := readings(cron.expression):
                raise ValueError(refusal(found)) from None
            raise
        return Timetable(WallClock(pattern, zone, cron.on_gap, cron.on_repeat), zone)

    return make


class Automation(Value):
    """What starts a trigger."""

    def written(self) -> dict[str, Any]:
        """Return its keys, as a trigger in YAML has them."""
        raise NotImplementedError


class After(Automation):
    """Once each of these jobs has ended in `state`: `succeeded`, `failed` or `any`. Give tasks, jobs or their names."""

    def __init__(self, *jobs: Any, state: str = "succeeded") -> None:
        given = [job for each in jobs for job in (each if isinstance(each, (list, tuple)) else [each])]
        names = [job if isinstance(job, str) else getattr(job, "name", None) for job in given]
        if not names or not all(isinstance(name, str) and name for name in names):
            raise ValueError("give the tasks or jobs to follow, or their names, such as After(extract)")
        if state not in ("succeeded", "failed", "any"):
            raise ValueError(f"state is 'succeeded', 'failed' or 'any', not {state!r}")
        self.jobs, self.state = names, state

    def written(self) -> dict[str, Any]:
        return {"after": {"jobs": self.jobs, "state": self.state}}


class Webhook(Automation):
    """On a request to its secret address, whose body is the input `event`. `secret` names a stored secret."""

    def __init__(self, signature: str | None = None, secret: Any = None, per_minute: int | None = None) -> None:
        if signature not in (None, "github", "standard") or (signature is None) != (secret is None):
            raise ValueError("give signature, which is 'github' or 'standard', and secret together, or give neither")
        self.signature, self.secret, self.per_minute = signature, getattr(secret, "key", secret), per_minute

    def written(self) -> dict[str, Any]:
        return {"webhook": {key: value for key, value in self._public().items() if value is not None} or True}


class Files(Automation):
    """For each new or changed file, whose path is the input `file`, once it has not changed for `stable_for`."""

    def __init__(self, pattern: Any, stable_for: Any = None) -> None:
        self.pattern, self.stable_for = fspath(pattern), stable_for

    def written(self) -> dict[str, Any]:
        return {"files": {key: value for key, value in self._public().items() if value is not None}}


class Cron(Automation):
    """A Unix or Quartz cron expression on a zone's clock. A bad expression, zone or policy raises `ValueError`."""

    def __init__(self, expression: str, timezone: str = "UTC", on_gap: str = "shift", on_repeat: str = "first") -> None:
        if on_gap not in ("shift", "delay", "skip") or on_repeat not in ("first", "second", "both"):
            raise ValueError("on_gap is 'shift', 'delay' or 'skip', and on_repeat is 'first', 'second' or 'both'")
        if not (isinstance(expression, str) and isinstance(timezone, str)):
            raise ValueError("give the expression and the zone as text, such as Cron('30 2 * * *', 'Europe/London')")
        self.expression, self.timezone, self.on_gap, self.on_repeat = expression, timezone, on_gap, on_repeat
        self._table = _timetable_maker()(self) if _can_check() else None

    def fires(self, after: datetime) -> Iterator[datetime]:
        """Yield the due times strictly after an aware datetime, in UTC."""
        return (self._table or _timetable_maker()(self)).fires(after)

    def written(self) -> dict[str, Any]:
        return {"cron": self.expression, "timezone": self.timezone, "on_gap": self.on_gap, "on_repeat": self.on_repeat}


class FixedRate(Automation):
    """Elapsed time on a fixed grid. A `start_time` without a zone is in UTC."""

    def __init__(self, interval_minutes: float, start_time: datetime | None = None) -> None:
        seconds = round(interval_minutes * 60, 6) if type(interval_minutes) in (int, float) else 0
        if not seconds >= 1 or seconds % 1:
            raise ValueError(f"interval_minutes must be above zero and make whole seconds, not {interval_minutes!r}")
        if start_time is not None and not hasattr(start_time, "tzinfo"):
            raise ValueError(f"start_time must be a datetime, not {start_time!r}")
        self.interval_minutes, self.start_time, self._seconds = interval_minutes, start_time, int(seconds)

    def fires(self, after: datetime) -> Iterator[datetime]:
        """Yield the due times after an aware datetime, in UTC. With no start, the first is an interval later."""
        from datetime import UTC

        from schedapp.timetable.instants import to_instant
        from schedapp.timetable.rules import Interval
        from schedapp.timetable.table import Timetable
        from schedapp.timetable.zones import get_zone

        start = self.start_time
        first = to_instant(start.replace(tzinfo=start.tzinfo or UTC)) if start else to_instant(after) + self._seconds
        return Timetable(Interval(first, self._seconds), get_zone("UTC"), first).fires(after)

    def written(self) -> dict[str, Any]:
        return {"every": self._seconds, **({"start": self.start_time} if self.start_time else {})}
