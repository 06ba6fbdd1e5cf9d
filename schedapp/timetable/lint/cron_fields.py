"""Reads and replaces the fields of a schedule's cron expression, in the same way for both dialects."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

from schedapp.timetable.cron.pattern import CronPattern, parse_cron


class Position(IntEnum):
    """A field's place in a Quartz expression. A Unix one starts at `MINUTE`."""

    SECOND = 0
    MINUTE = 1
    HOUR = 2
    DAY = 3
    MONTH = 4
    WEEKDAY = 5


def cron_of(written: Mapping[str, Any]) -> CronPattern | None:
    """Return the pattern of a schedule's `cron` key, if it has one."""
    return None if written.get("cron") in (None, "@once") else parse_cron(written["cron"])


def field_of(pattern: CronPattern, position: int) -> str:
    """Return the text of the field at this `Position`."""
    fields = pattern.fields if len(pattern.fields) > 5 else ["0", *pattern.fields]
    return fields[position]


def with_fields(pattern: CronPattern, changed: dict[int, str]) -> dict[str, Any]:
    """Return the change to a schedule that replaces the fields at these positions."""
    first = Position.SECOND if len(pattern.fields) > 5 else Position.MINUTE
    return {"cron": " ".join(changed.get(position, text) for position, text in enumerate(pattern.fields, first))}
