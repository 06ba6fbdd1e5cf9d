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
        today = wall // DAY
        day = self.dates.next_from(today)
        if day == today:
            hours, minutes, seconds = self.hours, self.minutes, self.seconds
            index, each_minute = self._times_before(wall % DAY), len(seconds)
            each_hour = each_minute * len(minutes)
            if index < each_hour * len(hours):
                hour, minute = hours[index // each_hour], minutes[index % each_hour // each_minute]
                return day * DAY + hour * 3600 + minute * 60 + seconds[index % each_minute]
            day = self.dates.next_from(today + 1)
        return None if day is None else day * DAY + self.hours[0] * 3600 + self.minutes[0] * 60 + self.seconds[0]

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
    if quartz:
        seconds, minute, hour = parse_values(parts[0], fields.SECOND, True), parts[1], parts[2]
    else:
        seconds, minute, hour = (0,), parts[0], parts[1]
    minutes, hours = parse_values(minute, fields.MINUTE, quartz), parse_values(hour, fields.HOUR, quartz)
    dates = _parse_dates(True, *parts[3:]) if quartz else _parse_dates(False, parts[2], parts[3], parts[4])
    frequent = minute[0] == "*" or hour[0] == "*"
    if quartz:
        from_zero = minute.startswith(("0/", "/")) or hour.startswith(("0/", "/"))
        frequent = frequent or from_zero or len(minutes) == 60 or len(hours) == 24
    return CronPattern(parts, seconds, minutes, hours, dates, frequent)


@lru_cache(maxsize=4096)  # Many expressions differ only in their time of day.
def _parse_dates(quartz: bool, day: str, month: str, weekday: str, year: str = "") -> CronDays:
    months = parse_values(month, fields.MONTH, quartz)
    days, special_days = parse_days("*" if day == "?" else day, quartz)
    weekdays, special_weekdays = parse_weekdays("*" if weekday == "?" else weekday, quartz)
    either = not quartz and day[0] not in "*?" and weekday[0] not in "*?"
    years = parse_values(year, fields.YEAR, True) if year else None
    dates = CronDays(days, special_days, weekdays, special_weekdays, either, months, years)
    if quartz:
        _check_quartz_days(day, weekday)
    if not dates.can_match():
        raise CronError("this can never fire: no date fits its day, month and year; L means a month's last day")
    return dates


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
