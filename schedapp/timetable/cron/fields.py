"""One field of a cron expression, read into the values it stands for."""

from functools import cache, lru_cache
from typing import NamedTuple

from schedapp.timetable.wording import MONTH_NAMES, WEEKDAYS

WEEKDAY_NAMES = (WEEKDAYS[6], *WEEKDAYS[:6])  # Cron counts from Sunday.


class CronError(ValueError):
    """A refused expression."""


class Field:
    def __init__(self, name: str, low: int, high: int, words: tuple[str, ...] = ()) -> None:
        self.name, self.low, self.high, self.words = name, low, high, words
        self.spellings = {str(number): number for number in range(low, high + 1)}
        for number, word in enumerate(words, low):
            self.spellings[word.upper()] = self.spellings[word[:3].upper()] = number

    def value(self, text: str) -> int:
        if text in self.spellings:
            return self.spellings[text]
        if text.isdigit():
            if not self.low <= int(text) <= self.high:
                raise CronError(f"{self.name} {text} is outside {self.low}-{self.high}")
            return int(text)
        if not text:
            raise CronError(f"a value is missing in the {self.name} field")
        if text == "?":
            raise CronError(f"'?' may only stand alone in a day field; use * in the {self.name} field")
        names = f" or a name such as {self.words[1][:3].upper()}" if self.words else ""
        raise CronError(f"{text!r} is not a valid {self.name}; use {self.low}-{self.high}{names}")


SECOND = Field("second", 0, 59)
MINUTE = Field("minute", 0, 59)
HOUR = Field("hour", 0, 23)
DAY_OF_MONTH = Field("day-of-month", 1, 31)
MONTH = Field("month", 1, 12, MONTH_NAMES)
UNIX_WEEKDAY = Field("day-of-week", 0, 7, WEEKDAY_NAMES)
QUARTZ_WEEKDAY = Field("day-of-week", 1, 7, WEEKDAY_NAMES)
YEAR = Field("year", 1970, 2099)


class MonthDay(NamedTuple):
    """`L`, `L-n`, `nW` and their mixtures. A `day` of 0 is the last day, -1 the one before it."""

    day: int
    nearest_weekday: bool


class NthWeekday(NamedTuple):
    """`n#k` and `nL`. Weekday 0 is Sunday; an `nth` of 0 is the last."""

    weekday: int
    nth: int


@lru_cache(maxsize=8192)
def parse_values(text: str, field: Field, quartz: bool) -> tuple[int, ...]:
    spellings = field.spellings
    if "," not in text:
        return (spellings[text],) if text in spellings else tuple(_item(text, field, quartz))
    values = set()
    for item in text.split(","):
        if item in spellings:
            values.add(spellings[item])
        else:
            values.update(_item(item, field, quartz))
    return tuple(sorted(values))


def _item(item: str, field: Field, quartz: bool) -> range | list[int]:
    """Return its values, in order."""
    span, slash, step_text = item.partition("/")
    step = _step(step_text, field, quartz) if slash else 1
    if span == "*" or (quartz and slash and not span):
        return range(field.low, field.high + 1, step)
    first_text, dash, last_text = span.partition("-")
    first = field.value(first_text)
    last = field.value(last_text) if dash else field.high if slash else first
    if field is UNIX_WEEKDAY and last == 0 < first:
        last = 7
    if first <= last:
        return range(first, last + 1, step)
    if not quartz or field is YEAR:
        fix = f"{last}-{first}" if field is YEAR else f"{first}-{field.high},{field.low}-{last}"
        raise CronError(f"the {field.name} range {span} runs backwards; write {fix}")
    return sorted([*range(first, field.high + 1), *range(field.low, last + 1)][::step])


def _step(text: str, field: Field, quartz: bool) -> int:
    if not text.isdigit() or (step := int(text)) == 0:
        raise CronError(f"the {field.name} step must be a whole number of 1 or more")
    if quartz and step > field.high:
        raise CronError(f"the {field.name} step {text} is above {field.high}; use `every` for a longer interval")
    return step


def parse_days(text: str, quartz: bool) -> tuple[tuple[int, ...], tuple[MonthDay, ...]]:
    if "L" not in text and "W" not in text:
        return parse_values(text, DAY_OF_MONTH, quartz), ()
    plain, special = [], set()
    for item in text.split(","):
        nearest = quartz and item.endswith("W")
        day = item[:-1] if nearest else item
        if day == "L":
            special.add(MonthDay(0, nearest))
        elif quartz and day.startswith("L-"):
            if not day[2:].isdigit() or int(day[2:]) > 30:
                raise CronError("in the day-of-month field, the number after L- must be 0-30")
            special.add(MonthDay(-int(day[2:]), nearest))
        elif nearest:
            special.add(MonthDay(DAY_OF_MONTH.value(day), True))
        else:
            plain.append(item)
    return parse_values(",".join(plain), DAY_OF_MONTH, quartz) if plain else (), tuple(sorted(special))


@lru_cache(maxsize=2048)
def parse_weekdays(text: str, quartz: bool) -> tuple[tuple[int, ...], tuple[NthWeekday, ...]]:
    """Weekdays counted from Sunday as 0, whichever dialect numbered them."""
    field = QUARTZ_WEEKDAY if quartz else UNIX_WEEKDAY
    if "L" not in text and "#" not in text:
        return _from_sunday(parse_values(text, field, quartz), field), ()
    plain, special = [], set()
    for item in ("7" if quartz and text == "L" else text).split(","):
        day, mark, nth = item.partition("#")
        if mark:
            if not nth.isdigit() or not 1 <= int(nth) <= 5:
                raise CronError("in the day-of-week field, the number after # must be 1-5")
            special.add(NthWeekday((field.value(day) - field.low) % 7, int(nth)))
        elif item == "L":
            raise CronError("L in the day-of-week field needs a weekday before it, such as FRIL")
        elif item.endswith("L"):
            special.add(NthWeekday((field.value(item[:-1]) - field.low) % 7, 0))
        else:
            plain.append(item)
    return _from_sunday(parse_values(",".join(plain), field, quartz), field) if plain else (), tuple(sorted(special))


@cache
def _from_sunday(values: tuple[int, ...], field: Field) -> tuple[int, ...]:
    return tuple(sorted({(value - field.low) % 7 for value in values}))
