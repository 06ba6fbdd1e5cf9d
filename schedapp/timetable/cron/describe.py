"""A cron pattern in English, written from its parsed values so that the sentence is true."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from schedapp.timetable.cron.days import CronDays
from schedapp.timetable.cron.fields import WEEKDAY_NAMES, MonthDay
from schedapp.timetable.cron.pattern import CronPattern
from schedapp.timetable.wording import MONTH_NAMES, consecutive, join_words, listed_times, ordinal, position_words

_MOST_LISTED_TIMES = 6
_ALTERNATE_DAYS = {tuple(range(1, 32, 2)): "the odd-numbered days", tuple(range(2, 32, 2)): "the even-numbered days"}
_IF_ANY = " that has one"


@lru_cache(maxsize=1024)  # Lists show the same rows every few seconds.
def describe_cron(pattern: CronPattern) -> str:
    times, dates = _times(pattern), _dates(pattern.dates)
    if not dates and times[:3] == "at " and times[3].isdigit():
        dates = "every day"
    sentence = f"{times} {dates}".strip()
    return sentence[0].upper() + sentence[1:]


def _names(values: Sequence[int], name: Callable[[int], str] = str) -> list[str]:
    """Each value's name, with three or more in a row written as a range."""
    names: list[str] = []
    for run in consecutive(values):
        names += [f"{name(run[0])} to {name(run[-1])}"] if len(run) > 2 else map(name, run)
    return names


def _even_step(values: tuple[int, ...], size: int) -> int | None:
    """The step, if the values start at zero and keep it all the way round."""
    step = size // len(values)
    return step if len(values) > 1 and step * len(values) == size and values == tuple(range(0, size, step)) else None


def _within(values: tuple[int, ...], unit: str) -> str:
    if step := _even_step(values, 60):
        return f"every {unit}" if step == 1 else f"every {step} {unit}s"
    return f"at {unit}{'s' if len(values) > 1 else ''} {join_words(_names(values))}"


def _times(pattern: CronPattern) -> str:
    seconds, minutes, hours = pattern.seconds, pattern.minutes, pattern.hours
    if len(hours) * len(minutes) * len(seconds) <= _MOST_LISTED_TIMES:
        return listed_times(hours, minutes, seconds)
    if seconds == (0,) and len(minutes) == 1:
        return _hourly(minutes[0], hours)
    phrase = _within(minutes, "minute")
    ends_in_number = phrase.startswith("at ")
    if seconds != (0,):
        by_second = _within(seconds, "second")
        if len(minutes) == 60:
            phrase = by_second if by_second.startswith("every") else f"{by_second} of every minute"
        else:
            phrase = f"{by_second} of minute{'s' if len(minutes) > 1 else ''} {join_words(_names(minutes))}"
            ends_in_number = True
    phrase += " of every hour" if ends_in_number else ""
    if len(hours) == 24:
        return phrase
    # An even step ends on its own last time; anything else is given whole hours.
    last = "59" if ends_in_number or seconds != (0,) else f"{minutes[-1]:02}"
    last += ":59" if seconds != (0,) else ""
    return f"{phrase} {join_words([f'from {run[0]:02}:00 to {run[-1]:02}:{last}' for run in consecutive(hours)])}"


def _hourly(minute: int, hours: tuple[int, ...]) -> str:
    step = _even_step(hours, 24)
    if step == 1:
        return f"every hour at minute {minute}" if minute else "every hour on the hour"
    if step:
        return f"every {step} hours from 00:{minute:02}"
    step = hours[1] - hours[0]
    if hours == tuple(range(hours[0], hours[-1] + 1, step)):
        span = f"from {hours[0]:02}:{minute:02} to {hours[-1]:02}:{minute:02}"
        return f"every hour {span}" if step == 1 else f"every {step} hours {span}"
    return listed_times(hours, (minute,), (0,))


def _special_day(special: MonthDay) -> str:
    if special == MonthDay(0, True):
        return "the last weekday"
    if special.day > 0:
        day = f"the {ordinal(special.day)}"
    else:
        day = f"the {ordinal(1 - special.day)}-to-last day" if special.day else "the last day"
    return f"the weekday nearest {day}" if special.nearest_weekday else day


@lru_cache(maxsize=256)  # Many expressions differ only in their time of day.
def _dates(dates: CronDays) -> str:
    any_day, any_weekday = len(dates.days) == 31, len(dates.weekdays) == 7
    if dates.either and (any_day or any_weekday):
        any_day = any_weekday = True
    months = join_words(_names(dates.months, lambda month: MONTH_NAMES[month - 1])) if len(dates.months) < 12 else ""
    of_months, in_months = f" of {months or 'every month'}", f" in {months}" if months else ""

    days = [_ALTERNATE_DAYS.get(dates.days) or f"the {join_words(_names(dates.days, ordinal))}"] if dates.days else []
    days += map(_special_day, dates.special_days)
    weekdays = _names(sorted(day or 7 for day in dates.weekdays), lambda day: WEEKDAY_NAMES[day % 7])
    nths = [f"{position_words([nth or -1])} {WEEKDAY_NAMES[day]}" for day, nth in dates.special_weekdays]
    plurals = [name if " to " in name else f"{name}s" for name in weekdays]
    on_weekdays = f"on {join_words(plurals + nths)}{of_months if nths else in_months}"
    if not months and nths and not weekdays and all(nth == 5 for _, nth in dates.special_weekdays):
        on_weekdays += _IF_ANY

    if any_day and any_weekday:
        phrase = f"every day{in_months}" if months else ""
    elif any_day:
        phrase = on_weekdays
    else:
        phrase = f"on {join_words(days)}{of_months}"
        if not months and not dates.special_days and dates.days[0] > 28:
            phrase += _IF_ANY
        if dates.either:
            phrase += f", and also {on_weekdays}"
        elif not any_weekday:
            phrase += f", but only if that is {join_words([f'a {name}' for name in weekdays] + nths, 'or')}"
    if dates.years is not None and len(dates.years) < 130:
        phrase = f"{phrase or 'every day'} in {join_words(_names(dates.years))}"
    return phrase
