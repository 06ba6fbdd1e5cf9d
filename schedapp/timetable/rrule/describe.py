"""A recurrence rule in English, written from its parsed parts so that the sentence is true."""

from collections.abc import Sequence

from schedapp.timetable.instants import DAY
from schedapp.timetable.rrule.parts import RuleParts
from schedapp.timetable.rrule.pattern import completed
from schedapp.timetable.wording import MONTH_NAMES, WEEKDAYS, join_words, listed_times, ordinal, position_words

_MOST_LISTED_TIMES = 8


def describe_rrule(parts: RuleParts, origin: int | None) -> str:
    """Describe the rule without its COUNT and UNTIL. `origin` is the wall time of its start, if it has one."""
    unit = "day" if parts.freq == "DAILY" else parts.freq.lower().removesuffix("ly")
    sentence = f"Every {unit}" if parts.interval == 1 else f"Every {parts.interval:,} {unit}s"
    whole = completed(parts, origin or 0)
    if parts.takes_day_from_start and origin is None:
        kind = {"week": "weekday", "month": "day of the month"}.get(
            unit, "day of the month" if parts.months else "date"
        )
        days = f"on the {kind} of its first activation{_in_months(parts)}"
    else:
        days = _days(whole)
    sentence = " ".join(filter(None, [sentence, days, _times(whole)]))
    if parts.positions:
        sentence += f", but only {position_words(parts.positions)} of these in each {unit}"
    if parts.week_start and (parts.weeks or (unit == "week" and (parts.interval > 1 or parts.positions))):
        sentence += f", with weeks starting on {WEEKDAYS[parts.week_start]}"
    return sentence


def _in_months(parts: RuleParts) -> str:
    return f" in {join_words([MONTH_NAMES[month - 1] for month in parts.months])}" if parts.months else ""


def _numbered(values: Sequence[int], of: str) -> str:
    plain = [ordinal(value) for value in values if value > 0]
    from_end = [value for value in values if value < 0]
    if not from_end:
        return f"the {join_words(plain)}{of if 'year' in of else ''}"
    return f"the {join_words([*plain, position_words(from_end).removeprefix('the ')])}{of}"


def _days(parts: RuleParts) -> str:
    scope = "" if parts.freq == "MONTHLY" else " of the month" if parts.months else " of the year"
    plain = [WEEKDAYS[day] for day, nth in parts.weekdays if not nth]
    weekdays = ["Monday to Friday"] if plain == list(WEEKDAYS[:5]) else plain
    weekdays += [f"{position_words([nth])} {WEEKDAYS[day]}{scope}" for day, nth in parts.weekdays if nth]
    dates = [_numbered(parts.month_days, " day of the month")] if parts.month_days else []
    if dates and parts.freq != "MONTHLY" and not parts.months and min(parts.month_days) > 0:
        dates[0] += " of each month"
    dates += [_numbered(parts.year_days, " day of the year")] if parts.year_days else []
    conditions = dates[1:] + ([join_words(weekdays, "or")] if dates and weekdays else [])
    words = f"on {dates[0] if dates else join_words(weekdays)}" if dates or weekdays else ""
    if parts.weeks:
        words = f"{words or 'on every day'} in {_numbered(parts.weeks, ' week of the year')}"
    words += _in_months(parts)
    return (f"{words}, if that is {' and '.join(conditions)}," if conditions else words).strip()


def _listed(unit: str, values: Sequence[int]) -> str:
    if len(values) > 2 and values[-1] - values[0] == len(values) - 1:
        return f"{unit}s {values[0]} to {values[-1]}"
    return f"{unit}{'s' if len(values) > 1 else ''} {join_words([str(value) for value in values])}"


def _times(parts: RuleParts) -> str:
    hours, minutes, seconds = parts.hours, parts.minutes, parts.seconds
    if parts.period >= DAY and len(hours) * len(minutes) * len(seconds) <= _MOST_LISTED_TIMES:
        return listed_times(hours, minutes, seconds)
    units = [("second", () if seconds == (0,) and parts.period > 1 else seconds), ("minute", minutes), ("hour", hours)]
    given = [(unit, values) for unit, values in units if values]
    if not given:
        return ""
    is_filter = {"second": 1, "minute": 60, "hour": 3600}[given[0][0]] >= parts.period
    return f"{'during' if is_filter else 'at'} {' of '.join(_listed(unit, values) for unit, values in given)}"
