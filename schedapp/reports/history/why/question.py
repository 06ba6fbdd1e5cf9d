"""The time that somebody asks about, from as little as they remember: `Tuesday`, `yesterday 9:30`, a date."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from schedapp.spec.problems import InvalidInput
from schedapp.timetable.dates import AmbiguousDate
from schedapp.timetable.moments import first_instant, last_instant, named_day, parse_moment, wall_time
from schedapp.timetable.wording import WEEKDAYS, local_moment, wall_clock, wall_date
from schedapp.timetable.zones import stretch_at, wall_of

_IN_WORDS = re.compile(
    r"(?:on )?(last )?([a-z]{3,})?[ ,]*(?:at )?(?:(\d\d?)(?::(\d\d)(?::(\d\d))?)? ?(am|pm)?)?", re.ASCII
)


@dataclass(frozen=True)
class Question:
    spans: list[tuple[int, int]]  # First and last instants. There are two for a time that the clock shows twice.
    words: str  # `on Tue 5 Jan 2027`, `at 09:00 on Tue 5 Jan 2027`.
    day: date
    is_day: bool
    missing_wall: int | None = None  # Set if the clock skipped the time asked for.


def read_question(text: str, zone: ZoneInfo, now: datetime) -> Question:
    """A time stands for its whole minute, unless it has seconds. One without an offset is read in `zone`."""
    moment = _moment(text, now.astimezone(zone).date())
    first = first_instant(moment, zone)
    if not isinstance(moment, datetime):
        missing = wall_time(moment) if last_instant(moment, zone) < first else None
        return Question(
            [(first, last_instant(moment, zone))], f"on {wall_date(wall_time(moment))}", moment, True, missing
        )
    length = 0 if moment.second or re.search(r"\d:\d\d:\d\d", text[:19]) else 59
    if moment.tzinfo:
        return Question(
            [(first, first + length)], f"at {local_moment(first, zone)}", moment.astimezone(zone).date(), False
        )
    wall, spans, stretch = wall_time(moment), [(first, first + length)], stretch_at(zone, first)
    if stretch.showing == "first":
        again = wall - stretch_at(zone, stretch.end).offset
        spans.append((again, again + length))
    missing = wall if wall_of(first, zone) != wall else None
    return Question(spans, f"at {wall_clock(wall)} on {wall_date(wall)}", moment.date(), False, missing)


def _moment(text: str, today: date) -> date | datetime:
    words = _IN_WORDS.fullmatch(" ".join(text[:100].lower().split()))
    try:
        if not words:
            return parse_moment(text)
        last, name, hour, minute, second, half = words.groups("")
        day = _named_day(name, today, bool(last))
        if not hour:
            return day
        if not (minute or half or name) or (half and not 1 <= int(hour) <= 12):
            raise ValueError
        hours = int(hour) % 12 + (12 if half == "pm" else 0) if half else int(hour)
        return datetime(day.year, day.month, day.day, hours, int(minute or 0), int(second or 0))
    except AmbiguousDate as error:
        raise InvalidInput(str(error), "at") from None
    except ValueError:
        advice = "write a day such as Tuesday, yesterday or 2027-03-14, with a time such as 09:30 if you know it"
        raise InvalidInput(f"{text[:60]!r} is not a day or a time; {advice}", "at") from None


def _named_day(name: str, today: date, is_last: bool) -> date:
    """A weekday is the latest one, which is today if that fits and `last` was not said."""
    if not is_last and (day := named_day(name or "today", today)):
        return day
    [weekday] = [index for index, known in enumerate(WEEKDAYS) if known.lower().startswith(name)]
    days_ago = (today.weekday() - weekday) % 7
    return today - timedelta(7 if is_last and not days_ago else days_ago)
