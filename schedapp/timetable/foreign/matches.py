"""Writes the values that each part of a date and time must have as the plainest of our schedules."""

from typing import Any, NamedTuple

from schedapp.timetable.cron import fields
from schedapp.timetable.cron.fields import Field
from schedapp.timetable.cron.pattern import parse_cron
from schedapp.timetable.rrule.parts import DAY_CODES, parse_rrule, with_lists
from schedapp.timetable.wording import WEEKDAYS, consecutive

Values = tuple[int, ...] | None  # In order. None allows any.


class Matches(NamedTuple):
    """A time matches if it fits every part."""

    seconds: Values
    minutes: Values
    hours: Values
    days: Values  # -1 is the month's last.
    months: Values
    years: Values
    weekdays: Values  # Monday is 0.


def schedules_for(matches: Matches, fixed_time: bool) -> list[dict[str, Any]]:
    """With `fixed_time`, none is written as a frequent schedule, which would ignore `on_gap` and `on_repeat`."""
    # Cron cannot ask for both a day and a weekday, and its years end sooner.
    if not (matches.days and matches.weekdays) and (matches.years or (0,))[0] <= fields.YEAR.high:
        cron = _cron(matches, fixed_time)
        if not (parse_cron(cron).frequent and fixed_time):
            return [{"cron": cron}]
    rule = _rule(matches)
    parse_rrule(rule)
    if not matches.years:
        return [{"rrule": rule}]
    return [
        {"rrule": rule, "start": f"{years[0]}-01-01", "end": f"{years[-1]}-12-31"}
        for years in consecutive(matches.years)
    ]


def _cron(matches: Matches, fixed_time: bool) -> str:
    seconds, minutes, hours, days, months, years, weekdays = matches
    times = [cron_field(minutes, fields.MINUTE, not fixed_time), cron_field(hours, fields.HOUR, not fixed_time)]
    if days and days[0] < 0:
        day = ",".join("L" if number == -1 else f"L{number + 1}" for number in days)
    else:
        day = cron_field(days, fields.DAY_OF_MONTH)
    month, weekday = cron_field(months, fields.MONTH), weekday_field(weekdays)
    if seconds == (0,) and not years and "L-" not in day:
        return " ".join([*times, day, month, weekday])
    dates = ["?", month, weekday] if weekdays else [day, month, "?"]
    if years:
        dates.append(cron_field(tuple(year for year in years if year <= fields.YEAR.high), fields.YEAR, False))
    return " ".join([cron_field(seconds, fields.SECOND), *times, *dates])


def cron_field(values: Values, field: Field, may_use_star: bool = True) -> str:
    if values is None:
        return "*" if may_use_star else f"{field.low}-{field.high}"
    step = values[1] - values[0] if len(values) > 2 else 1
    if step > 1 and values == tuple(range(values[0], values[-1] + 1, step)):
        if may_use_star and values == tuple(range(field.low, field.high + 1, step)):
            return f"*/{step}"
        return f"{values[0]}-{values[-1]}/{step}"
    return _ranges(values, {value: str(value) for value in values})


def weekday_field(weekdays: Values) -> str:
    """Write them by name, which every dialect of cron reads alike."""
    return _ranges(weekdays, {day: WEEKDAYS[day][:3].upper() for day in weekdays}) if weekdays else "*"


def _ranges(values: tuple[int, ...], names: dict[int, str]) -> str:
    return ",".join(
        f"{names[run[0]]}-{names[run[-1]]}" if len(run) > 2 else ",".join(names[value] for value in run)
        for run in consecutive(values)
    )


def _rule(matches: Matches) -> str:
    parts = {
        "BYMONTH": matches.months or (),
        "BYMONTHDAY": matches.days or (),
        "BYDAY": [DAY_CODES[day] for day in matches.weekdays or ()],
        "BYHOUR": matches.hours or range(24),
        "BYMINUTE": matches.minutes or range(60),
        "BYSECOND": () if matches.seconds == (0,) else matches.seconds or range(60),
    }
    frequency = "FREQ=MONTHLY" if matches.days else "FREQ=DAILY"
    return with_lists(frequency, parts)
