"""Turns celery beat's entries into jobs on the Celery connector."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from unicodedata import normalize

from schedapp.importers.result import SECRET_WORD, Imported, filled
from schedapp.spec.actions import has_password
from schedapp.spec.base import Spec, Text
from schedapp.spec.names import is_mark
from schedapp.timetable.cron import fields
from schedapp.timetable.durations import format_duration

BROKER_SECRET = "celery-broker"
CRONTAB_FIELDS = ("minute", "hour", "day_of_month", "month_of_year", "day_of_week")
_OUR_FIELDS = (fields.MINUTE, fields.HOUR, fields.DAY_OF_MONTH, fields.MONTH, fields.UNIX_WEEKDAY)
_SENT_WITH = ("queue", "exchange", "routing_key", "priority", "headers", "expires")


class BeatOptions(Spec):
    broker: Text | None = None  # Unset, or with a password: jobs take it from a secret.
    default_queue: Text | None = None
    paused: bool = False


@dataclass
class Entry:
    """One periodic task, from a database or from an app. Times are ISO 8601 text."""

    name: str
    task: str
    schedule: dict[str, Any]  # `seconds`, `at`, or a crontab's fields and `timezone`; else `unknown`, in words.
    args: Any = ()
    kwargs: Any = None
    options: dict[str, Any] = field(default_factory=dict)
    description: str = ""
    enabled: bool = True
    one_off: bool = False
    start: str | None = None
    end: str | None = None
    last_run: str | None = None


def add_entries(found: Imported, entries: list[Entry], options: BeatOptions, now: datetime) -> Imported:
    is_secret = not options.broker or has_password(options.broker)
    if is_secret and entries:
        advice = f"schedapp secrets set {BROKER_SECRET}"
        found.warn("broker", f"the jobs read its address from a secret; store that with: {advice}")
    # Resuming everything after a paused import would start what beat had disabled.
    is_mixed = options.paused and not all(entry.enabled for entry in entries)
    if is_mixed:
        found.warn(
            "paused", "some were disabled; resume the others with: schedapp triggers resume --label beat=enabled"
        )
    for entry in entries:
        try:
            trigger = {"name": "beat", **_timing(found, entry, now), "overlap": "allow"}
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            found.leave_out(entry.name, str(error))
            continue
        if options.paused or not entry.enabled:
            trigger["auto_activate"] = False
        if is_mixed:
            trigger["labels"] = {"beat": "enabled" if entry.enabled else "disabled"}
        sent_with = filled({"queue": options.default_queue}) | filled(entry.options)
        if others := sorted(sent_with.keys() - _SENT_WITH):
            found.warn(entry.name, f"the Celery connector has no option {', '.join(others)}, so it is sent without")
        config = {"task": entry.task, "args": entry.args or None, "kwargs": entry.kwargs}
        config |= {key: sent_with[key] for key in _SENT_WITH if key in sent_with}
        if re.search(SECRET_WORD, json.dumps([entry.kwargs, config.get("headers")]), re.IGNORECASE):
            found.warn(entry.name, "its arguments look like they hold a password, which would be stored as plain text")
        connector = {"type": "celery", "config": filled(config | {"broker": None if is_secret else options.broker})}
        job = {
            "name": _job_name(entry.name),
            "description": entry.description,
            "connector": connector | ({"secrets": {"broker": "BROKER_URL"}} if is_secret else {}),
            "secrets": {"BROKER_URL": BROKER_SECRET} if is_secret else None,
            "triggers": [trigger],
        }
        found.add(entry.name, job)
    return found


def _timing(found: Imported, entry: Entry, now: datetime) -> dict[str, Any]:
    schedule, start, end = entry.schedule, _moment(entry.start), _moment(entry.end)
    if "unknown" in schedule:
        raise ValueError(schedule["unknown"])
    if end and end <= now:
        raise ValueError(f"it expired at {end.isoformat()}")
    if at := _moment(schedule.get("at")):
        if at <= now:
            raise ValueError(f"its one time, {at.isoformat()}, has passed")
        return {"at": at.isoformat()}
    if "seconds" in schedule:
        keys = {"every": format_duration(schedule["seconds"])}
        # A start in the past only fixes the grid, so the next run comes when beat's would have.
        start = max(filter(None, [start, _moment(entry.last_run)]), default=None)
        if start is None:
            found.warn(entry.name, "its last run is not known, so the first comes one interval after activation")
        if schedule.get("relative"):
            found.warn(entry.name, "relative=True rounded its times; here they are exactly one interval apart")
    else:
        keys = _calendar_keys(found, entry) | {"timezone": schedule["timezone"]}
    bounds = {"start": start and start.isoformat(), "end": end and end.isoformat()}
    return filled(keys | bounds | {"max_fires": 1 if entry.one_off else None})


def _calendar_keys(found: Imported, entry: Entry) -> dict[str, str]:
    """Convert a Celery crontab with Celery's own parser, since its ranges wrap and both day fields must match."""
    from celery.schedules import ParseException, crontab

    written = [str(entry.schedule[name]).replace(" ", "") for name in CRONTAB_FIELDS]
    try:
        parsed = crontab(**dict(zip(CRONTAB_FIELDS, written, strict=True)))
    except (ValueError, ParseException) as error:
        raise ValueError(f"Celery cannot read its crontab, {' '.join(written)[:100]}: {error}") from None
    values = [sorted(getattr(parsed, name)) for name in CRONTAB_FIELDS]
    texts = [_field(*each) for each in zip(written, values, _OUR_FIELDS, strict=True)]
    if texts[2][0] == "*" or texts[4][0] == "*":
        return {"cron": " ".join(texts)}
    found.warn(entry.name, "Celery needs both day fields to match, where cron takes either; an rrule keeps its meaning")
    days = [fields.WEEKDAY_NAMES[day][:2].upper() for day in values[4]]
    parts = zip(("MINUTE", "HOUR", "MONTHDAY", "MONTH", "DAY"), [*values[:4], days], texts, strict=True)
    rule = [f"BY{name}={','.join(map(str, items))}" for name, items, text in parts if (name, text) != ("MONTH", "*")]
    return {"rrule": ";".join(["FREQ=DAILY", *rule[::-1], "BYSECOND=0"])}


def _field(text: str, values: list[int], ours: fields.Field) -> str:
    """Return the field as it was written if that means the same here, or else as a list of values."""
    size = 7 if ours is fields.UNIX_WEEKDAY else ours.high + 1
    if len(values) == size - ours.low:
        return "*"
    with suppress(ValueError):
        if sorted({value % size for value in fields.parse_values(text.upper(), ours, False)}) == values:
            return text
    return ",".join(map(str, values))


def _moment(text: str | None) -> datetime | None:
    moment = datetime.fromisoformat(str(text)).replace(microsecond=0) if text else None
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


def _job_name(entry_name: str) -> str:
    kept = (sign if is_mark(sign) or re.match(r"[\w.:@+-]", sign) else " " for sign in normalize("NFC", entry_name))
    return re.sub(r"^\W+", "", "-".join("".join(kept).split()))[:190].rstrip(".:@+-") or "task"
