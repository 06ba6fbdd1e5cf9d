"""Unix and Quartz cron expressions, as patterns over wall times."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache

from schedapp.timetable.cron import fields
from schedapp.timetable.cron.days import CronDays
from schedapp.timetable.cron.fields import CronError, parse_days, parse_values, parse_weekdays
from schedapp.timetable.instants import DAY

MAX_EXPRESSION_LENGTH = 1000
PRESETS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


@dataclass(slots=True, eq=False)
class CronPattern:
    fields: list[str]  # As written, in capitals, with a preset spelled out.
    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    dates: CronDays
    frequent: bool  # Follows the clock through its changes, whatever the DST policies say.

    def next_from(self, wall: int) -> int | None:
        today, time = divmod(wall, DAY)
        index = self._times_before(time)
        if index == len(self.hours) * len(self.minutes) * len(self.seconds):
            today, index = today + 1, 0
        day = self.dates.next_from(today)
        if day is None:
            return None
        if day != today:
            index = 0
        index, second = divmod(index, len(self.seconds))
        hour, minute = divmod(index, len(self.minutes))
        return day * DAY + self.hours[hour] * 3600 + self.minutes[minute] * 60 + self.seconds[second]

    def count(self, start: int, end: int) -> int:
        (first_day, first_time), (last_day, last_time) = divmod(start, DAY), divmod(end, DAY)
        total = self.dates.count(first_day, last_day) * self._times_before(DAY)
        if self.dates.next_from(first_day) == first_day:
            total -= self._times_before(first_time)
        if self.dates.next_from(last_day) == last_day:
            total += self._times_before(last_time)
        return total

    def _times_before(self, time: int) -> int:
        """How many of a day's matching times come before this second of the day."""
        hour, minute = time // 3600, time // 60 % 60
        index = bisect_left(self.hours, hour) * len(self.minutes)
        if hour not in self.hours:
            return index * len(self.seconds)
        index = (index + bisect_left(self.minutes, minute)) * len(self.seconds)
        return index + bisect_left(self.seconds, time % 60) if minute in self.minutes else index


@lru_cache(maxsize=16_384)
def parse_cron(expression: str) -> CronPattern:
    parts = _split(expression)
    quartz = len(parts) > 5
    minute, hour, day, month, weekday = parts[1:6] if quartz else parts
    seconds = parse_values(parts[0], fields.SECOND, True) if quartz else (0,)
    minutes, hours = parse_values(minute, fields.MINUTE, quartz), parse_values(hour, fields.HOUR, quartz)
    months = parse_values(month, fields.MONTH, quartz)
    days, special_days = parse_days("*" if day == "?" else day, quartz)
    weekdays, special_weekdays = parse_weekdays("*" if weekday == "?" else weekday, quartz)
    either = not quartz and day[0] not in "*?" and weekday[0] not in "*?"
    years = parse_values(parts[6], fields.YEAR, True) if len(parts) == 7 else None
    dates = CronDays(days, special_days, weekdays, special_weekdays, either, months, years)
    frequent = minute[0] == "*" or hour[0] == "*"
    if quartz:
        _check_quartz_days(day, weekday)
        from_zero = minute.startswith(("0/", "/")) or hour.startswith(("0/", "/"))
        frequent = frequent or from_zero or len(minutes) == 60 or len(hours) == 24
    if not dates.can_match():
        raise CronError("this can never fire: no date fits its day, month and year; L means a month's last day")
    return CronPattern(parts, seconds, minutes, hours, dates, frequent)


def _split(expression: str) -> list[str]:
    if len(expression) > MAX_EXPRESSION_LENGTH:
        raise CronError(f"an expression can be at most {MAX_EXPRESSION_LENGTH:,} characters")
    if not expression.isascii():
        odd = next((letter for letter in expression if not letter.isascii() and not letter.isspace()), None)
        if odd:
            raise CronError(f"the expression holds {odd!r} (U+{ord(odd):04X}); retype it in plain ASCII")
    parts = expression.upper().split()
    if not parts:
        raise CronError("the expression is empty; write five fields, such as 30 2 * * *")
    if parts[0][0] == "@":
        preset = parts[0].lower()
        if preset not in PRESETS:
            raise CronError(f"{preset} is not a preset that names a calendar time; use {', '.join(PRESETS)}")
        if len(parts) > 1:
            raise CronError(f"nothing may follow {preset}")
        return PRESETS[preset].split()
    if not 5 <= len(parts) <= 7:
        raise CronError(f"expected 5 fields (minute hour day month weekday), or Quartz's 6 or 7; found {len(parts)}")
    return parts


def _check_quartz_days(day: str, weekday: str) -> None:
    if day == weekday == "?":
        raise CronError("only one of the two day fields may be ?; make the other *")
    if day not in ("*", "?") and weekday not in ("*", "?"):
        raise CronError("both day fields are restricted; in Quartz one of them must be ?")
    values = (item.partition("/")[0].partition("#")[0] for item in weekday.split(","))
    if day == "*" and any(letter.isdigit() for value in values for letter in value):
        raise CronError(
            "a numbered day-of-week beside * is ambiguous (1 is Sunday in Quartz); use names, or ? for the day"
        )
