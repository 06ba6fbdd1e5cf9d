"""A CronJob's `schedule`, read as robfig/cron reads it, which is the library in Kubernetes' controller."""

import re
from typing import Any

from schedapp.timetable.cron import fields
from schedapp.timetable.cron.pattern import MAX_EXPRESSION_LENGTH, PRESETS, parse_cron
from schedapp.timetable.durations import format_duration
from schedapp.timetable.foreign.time_spans import parse_time_span
from schedapp.timetable.zones import get_zone

_WEEKDAY = fields.Field("day-of-week", 0, 6, fields.WEEKDAY_NAMES)  # It has no 7.
_FIELDS = (fields.MINUTE, fields.HOUR, fields.DAY_OF_MONTH, fields.MONTH, _WEEKDAY)
# It follows the clock: a time that is skipped never comes, and one that is repeated comes twice.
_CLOCK_RULE = {"on_gap": "skip", "on_repeat": "both"}


def schedule_keys(text: str, zone: str) -> dict[str, Any]:
    """Raise `ValueError` for a schedule that Kubernetes would refuse."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"a schedule can be at most {MAX_EXPRESSION_LENGTH:,} characters")
    parts = text.split()
    if parts and (prefix := re.fullmatch(r"(?:CRON_)?TZ=(.*)", parts[0])):
        zone, parts = prefix[1], parts[1:]
    keys = {"timezone": get_zone(zone).key}
    if parts[:1] == ["@every"]:
        return {"every": format_duration(max(int(parse_time_span(" ".join(parts[1:]))), 1))} | keys
    if len(parts) == 1 and parts[0] in PRESETS:
        return {"cron": parts[0]} | keys | _CLOCK_RULE
    if len(parts) != 5:
        raise ValueError("Kubernetes takes a schedule of five fields, or a preset in small letters such as @daily")
    parse_cron(expression := _as_vixie([part.replace("?", "*") for part in parts]))
    return {"cron": expression} | keys | _CLOCK_RULE


def _as_vixie(parts: list[str]) -> str:
    """Both day fields must match if either is a star. To Vixie `*/2` is a star too, and `1,*` is not."""
    values = [fields.parse_values(part.upper(), field, False) for part, field in zip(parts, _FIELDS, strict=True)]
    for index in (2, 4):
        if any(item in ("*", "*/1") for item in parts[index].split(",")):
            parts[index] = "*"
    if re.search(r"(?:^|,)\w+/", parts[4]):  # Ours would run on to 7, which is Sunday again.
        parts[4] = ",".join(map(str, values[4]))
    if "*" not in (parts[2], parts[4]):
        for index in (2, 4):
            parts[index] = parts[index].replace("*", f"{_FIELDS[index].low}-{_FIELDS[index].high}")
    return " ".join(parts)
