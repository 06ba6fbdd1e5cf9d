"""Dates and times as sentences about schedules write them."""

from zoneinfo import ZoneInfo

from schedapp.timetable.instants import to_datetime
from schedapp.timetable.zones import offset_at


def wall_date(wall: int) -> str:
    """`Sun 14 Mar 2027`."""
    moment = to_datetime(wall)
    return f"{moment:%a} {moment.day} {moment:%b %Y}"


def wall_clock(wall: int) -> str:
    """`02:30`, with seconds only if there are any."""
    return f"{to_datetime(wall):%H:%M:%S}".removesuffix(":00")


def wall_of(instant: int, zone: ZoneInfo) -> int:
    return instant + offset_at(zone, instant)


def utc_offset(instant: int, zone: ZoneInfo) -> str:
    """`UTC-04:00`."""
    offset = offset_at(zone, instant)
    return f"UTC{'-' if offset < 0 else '+'}{wall_clock(abs(offset))}"


def zone_label(instant: int, zone: ZoneInfo) -> str:
    """`EDT`, or the offset where the zone has no abbreviation."""
    name = to_datetime(instant).astimezone(zone).tzname() or ""
    return name if name.isalpha() else utc_offset(instant, zone)


def local_clock(instant: int, zone: ZoneInfo) -> str:
    """`03:00 EDT`."""
    return f"{wall_clock(wall_of(instant, zone))} {zone_label(instant, zone)}"


def local_date(instant: int, zone: ZoneInfo) -> str:
    return wall_date(wall_of(instant, zone))


def local_moment(instant: int, zone: ZoneInfo) -> str:
    """`Sun 14 Mar 2027 03:00 EDT`."""
    return f"{local_date(instant, zone)} {local_clock(instant, zone)}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
