"""Dates, times and numbers as sentences about schedules write them."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

from schedapp.timetable.instants import to_datetime
from schedapp.timetable.zones import offset_at, wall_of

MONTH_NAMES = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
WEEKDAY_KEYS = tuple(name[:3].lower() for name in WEEKDAYS)  # As definitions write them.
_NTH = ("first", "second", "third", "fourth", "fifth")


def wall_date(wall: int) -> str:
    """`Sun 14 Mar 2027`."""
    moment = to_datetime(wall)
    return f"{moment:%a} {moment.day} {moment:%b %Y}"


def wall_clock(wall: int) -> str:
    """`02:30`, with seconds only if there are any."""
    return f"{to_datetime(wall):%H:%M:%S}".removesuffix(":00")


def utc_offset(instant: int, zone: ZoneInfo) -> str:
    """`UTC-04:00`."""
    offset = offset_at(zone, instant)
    return f"UTC{'-' if offset < 0 else '+'}{wall_clock(abs(offset))}"


def local_clock(instant: int, zone: ZoneInfo) -> str:
    """`03:00 EDT`, or with the offset where the zone has no abbreviation."""
    name = to_datetime(instant).astimezone(zone).tzname() or ""
    return f"{wall_clock(wall_of(instant, zone))} {name if name.isalpha() else utc_offset(instant, zone)}"


def local_date(instant: int, zone: ZoneInfo) -> str:
    return wall_date(wall_of(instant, zone))


def local_moment(instant: int, zone: ZoneInfo) -> str:
    """`Sun 14 Mar 2027 03:00 EDT`."""
    return f"{local_date(instant, zone)} {local_clock(instant, zone)}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join_words(words: Sequence[str], last: str = "and") -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} {last} {words[-1]}"


def consecutive(values: Sequence[int]) -> list[list[int]]:
    """Group ascending numbers into unbroken runs, so that each can be written as a range."""
    runs: list[list[int]] = []
    for value in values:
        if runs and runs[-1][-1] == value - 1:
            runs[-1].append(value)
        else:
            runs.append([value])
    return runs


def ordinal(number: int) -> str:
    suffix = "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def listed_times(hours: Sequence[int], minutes: Sequence[int], seconds: Sequence[int]) -> str:
    tails = [""] if seconds == (0,) else [f":{second:02}" for second in seconds]
    times = [f"{hour:02}:{minute:02}{tail}" for hour in hours for minute in minutes for tail in tails]
    return f"at {join_words(times)}"


def position_words(positions: Sequence[int]) -> str:
    """`the first, second-to-last and last`."""

    def word(position: int) -> str:
        nth = _NTH[abs(position) - 1] if abs(position) <= len(_NTH) else ordinal(abs(position))
        return nth if position > 0 else "last" if position == -1 else f"{nth}-to-last"

    return f"the {join_words([word(position) for position in sorted(positions, key=lambda n: (n < 0, n))])}"
