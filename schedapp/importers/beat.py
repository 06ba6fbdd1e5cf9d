"""Turns celery beat's entries into jobs on the Celery connector."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any
from unicodedata import normalize

from schedapp.importers.job_keys import external_job
from schedapp.importers.options import ImportOptions
from schedapp.importers.passwords import SECRET_WORD
from schedapp.importers.result import Imported, filled
from schedapp.spec.actions import has_password
from schedapp.spec.names import is_mark
from schedapp.spec.schedule import ONCE
from schedapp.timetable.clock_effects import coming_changes
from schedapp.timetable.cron import fields
from schedapp.timetable.durations import format_duration
from schedapp.timetable.instants import to_instant
from schedapp.timetable.zones import get_zone

CRONTAB_FIELDS = ("minute", "hour", "day_of_month", "month_of_year", "day_of_week")
_OUR_FIELDS = (fields.MINUTE, fields.HOUR, fields.DAY_OF_MONTH, fields.MONTH, fields.UNIX_WEEKDAY)
_SENT_WITH = (
    "queue", "exchange", "routing_key", "priority", "headers", "expires", "countdown", "time_limit", "soft_time_limit",
)  # fmt: skip
_FOLLOW_SECONDS = 86_400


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
    has_result: bool = False  # The task is known to store one.


def add_entries(found: Imported, entries: list[Entry], options: ImportOptions, now: datetime) -> Imported:
    """Make a job of each entry, for an installation that is outside the app's project."""
    if options.external:
        for entry in entries:
            if timing := timing_of(found, entry, now):
                trigger = {"name": "beat", **as_beat_sends(timing, now)}
                names = {"name": name_of(entry.name), "description": entry.description}
                found.add(
                    entry.name, external_job(names | {"triggers": [trigger | policies_of(entry, options.paused)]})
                )
        return found
    addresses = {"broker": options.broker, "backend": options.backend}
    in_secrets = ["broker"] if not options.broker or has_password(options.broker) else []
    if has_password(options.backend or "") and any(entry.has_result for entry in entries):
        in_secrets.append("backend")
    for key in in_secrets if entries else ():
        found.warn(key, f"the jobs read its address from a secret; store that with: schedapp secrets set celery-{key}")
    # Resuming everything after a paused import would start what beat had disabled.
    if options.paused and not all(entry.enabled for entry in entries):
        found.warn(
            "paused", "some were disabled; resume the others with: schedapp triggers resume --label beat=enabled"
        )
    for entry in entries:
        if not (timing := timing_of(found, entry, now)):
            continue
        config = config_of(found, entry)
        config.setdefault("queue", options.default_queue)
        follows = bool(options.backend) and entry.has_result
        needed = ["broker", "backend"] if follows else ["broker"]
        config |= {key: addresses[key] for key in needed if key not in in_secrets} | {"follow": follows or None}
        variables = {key: f"{key.upper()}_URL" for key in needed if key in in_secrets}
        job = {
            "name": name_of(entry.name),
            "description": entry.description,
            "connector": filled({"type": "celery", "config": filled(config), "secrets": variables}),
            "secrets": {variable: f"celery-{key}" for key, variable in variables.items()},
            "timeout": _follow_limit(config) if follows else None,
            "triggers": [{"name": "beat", **timing, **policies_of(entry, options.paused)}],
        }
        found.add(entry.name, job)
    return found


def as_beat_sends(timing: dict[str, Any], now: datetime) -> dict[str, Any]:
    """Return the keys with beat's own rule for clock changes. It never repeats an hour, as a frequent cron would."""
    if "cron" not in timing:
        return timing
    minute, hour, days = timing["cron"].split(" ", 2)
    if not coming_changes(get_zone(timing["timezone"]), to_instant(now)):
        return timing
    fixed = {"cron": " ".join([minute.replace("*", "0-59"), hour.replace("*", "0-23"), days])}
    if hour == "*":  # The skipped hour's times come an hour late, together with the next hour's own.
        return timing | fixed | {"on_gap": "skip"}
    return timing | fixed | {"on_gap": "delay"}


def _follow_limit(config: dict[str, Any]) -> str:
    """Return a time-out for following the task, since a backend shows a lost one as pending for ever."""
    own = (config.get(key) for key in ("countdown", "time_limit"))
    return format_duration(_FOLLOW_SECONDS + sum(seconds for seconds in own if isinstance(seconds, int | float)))


def policies_of(entry: Entry, paused: bool) -> dict[str, Any]:
    keys: dict[str, Any] = {"overlap": "allow"}
    if paused or not entry.enabled:
        keys["auto_activate"] = False
    if paused:
        keys["labels"] = {"beat": "enabled" if entry.enabled else "disabled"}
    return keys


def config_of(found: Imported, entry: Entry) -> dict[str, Any]:
    """Return the connector's `config`, without any addresses."""
    sent_with = filled(entry.options)
    if others := sorted(sent_with.keys() - _SENT_WITH):
        found.warn(entry.name, f"the Celery connector has no option {', '.join(others)}, so it is sent without")
    if re.search(SECRET_WORD, json.dumps([entry.kwargs, sent_with.get("headers")]), re.IGNORECASE):
        found.warn(entry.name, "its arguments look like they hold a password, which would be stored as plain text")
    config = {"task": entry.task, "args": entry.args or None, "kwargs": entry.kwargs}
    return filled(config | {key: sent_with.get(key) for key in _SENT_WITH})


def timing_of(found: Imported, entry: Entry, now: datetime, *, catching_up: bool = False) -> dict[str, Any] | None:
    """Return the keys of the entry's schedule, or leave it out. `catching_up` keeps one time that beat still owes."""
    try:
        return _timing(found, entry, now, catching_up)
    except (ValueError, TypeError, LookupError, OverflowError) as error:
        found.leave_out(entry.name, str(error))
        return None


def _timing(found: Imported, entry: Entry, now: datetime, catching_up: bool) -> dict[str, Any]:
    schedule, start, end, last_run = entry.schedule, *map(moment_of, (entry.start, entry.end, entry.last_run))
    if "unknown" in schedule:
        raise ValueError(schedule["unknown"])
    if end and end <= now:
        raise ValueError(f"it expired at {end.isoformat()}")
    if at := moment_of(schedule.get("at")):
        at = max(at, start or at)
        if end and end <= at:
            raise ValueError(f"it expires at {end.isoformat()}, before its one time")
        if at > now:
            return {"at": at.isoformat()}
        if catching_up and entry.enabled:
            return {"cron": ONCE}
        raise ValueError(f"its one time, {at.isoformat()}, has passed")
    if "seconds" in schedule:
        keys = {"every": format_duration(schedule["seconds"])}
        # A start in the past only fixes the grid, so the next run comes when beat's would have.
        if last_run and not (start and start > last_run + timedelta(seconds=schedule["seconds"])):
            start = last_run
        if start is None:
            found.warn(entry.name, "its last run is not known, so the first comes one interval after activation")
        if schedule.get("relative"):
            found.warn(entry.name, "relative=True rounded its times; here they are exactly one interval apart")
    else:
        keys = _calendar_keys(found, entry) | {"timezone": schedule["timezone"]}
    # Beat sends nothing at the moment of expiry, and `end` is included.
    bounds = {"start": start and start.isoformat(), "end": end and (end - timedelta(seconds=1)).isoformat()}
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


def moment_of(text: str | None) -> datetime | None:
    moment = datetime.fromisoformat(str(text)).replace(microsecond=0) if text else None
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


def name_of(entry_name: str) -> str:
    kept = (sign if is_mark(sign) or re.match(r"[\w.:@+-]", sign) else " " for sign in normalize("NFC", entry_name))
    return re.sub(r"^\W+", "", "-".join("".join(kept).split()))[:190].rstrip(".:@+-") or "task"
