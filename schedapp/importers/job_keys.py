"""Parts of a job, as plain data, that every reader builds in the same way."""

import re
from typing import Any
from unicodedata import normalize

from schedapp.spec.external import IDLE_TRIGGER_KEYS
from schedapp.timetable.durations import format_duration


def named_triggers(name: str, schedules: list[dict[str, Any]], *, paused: bool) -> list[dict[str, Any]]:
    state = {"auto_activate": False} if paused else {}
    return [{"name": f"{name}-{n}" if n > 1 else name, **keys, **state} for n, keys in enumerate(schedules, 1)]


def external_job(job: dict[str, Any], grace: float | None = None) -> dict[str, Any]:
    """Return the job as one that is only watched. It keeps its names, so that it can later be given its steps."""
    return {
        **{key: job.get(key) for key in ("name", "description", "labels")},
        "external": {"grace": format_duration(grace)} if grace else True,
        "triggers": [{k: v for k, v in each.items() if k not in IDLE_TRIGGER_KEYS} for each in job["triggers"]],
    }


def steps_or_one(steps: list[dict[str, Any]]) -> dict[str, Any]:
    """A job with one step holds that step's keys itself."""
    return {"steps": steps} if len(steps) != 1 else {key: value for key, value in steps[0].items() if key != "name"}


def duration(seconds: float | None) -> str | None:
    return format_duration(seconds) if seconds else None


def is_variable_name(name: str) -> bool:
    return name.isidentifier() and name.isascii()


def slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", normalize("NFC", text).lower()))[:60].strip("-")
