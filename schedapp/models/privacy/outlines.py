"""What an outsider gets of stored JSON: when things happen and in what order, but not what they do or are given.

Each function names the keys that it keeps, so a new key is private until it is listed here.
"""

from collections.abc import Callable, Collection
from typing import Any

from schedapp.spec.step_kinds import kind_of

HIDDEN = "(hidden)"
Written = dict[str, Any]
Outline = Callable[[Written], Written]

_PLACEMENT = {"queue", "priority", "interruptible"}
_STEP = _PLACEMENT | {"name", "needs", "when", "pool", "window", "sensor", "depends_on_past", "wait_for"}
_STEP |= {"on_each_worker", "max_parallel", "timeout", "retries", "retry_delay", "backoff", "external"}
_JOB = {"team", "description", "labels", "max_active_runs", "run_timeout"}
_TRIGGER = _PLACEMENT | {"name", "description", "labels", "revision", "auto_activate", "after", "deadline"}
_TRIGGER |= {"missed", "max_late", "overlap", "wait_for_interval"}
_RUN = _PLACEMENT | {"timezone", "timing", "delayed", "inherited", "from_schedule", "upstream"}


def _only(keys: Collection[str], written: Written) -> Written:
    return {key: value for key, value in written.items() if key in keys}


def _step(written: Written) -> Written:
    """It stays a valid step, so that graphs and estimates can be made from it."""
    outline, kind = _only(_STEP, written), kind_of(written)
    if kind and kind.key == "approval":
        outline["approval"] = _only({"role"}, written["approval"])
    elif kind and kind.key not in ("wait_for", "external"):
        outline["shell"] = HIDDEN
    if (source := written.get("for_each")) is not None:
        outline["for_each"] = source if source in written.get("needs", ()) else [HIDDEN]
    return outline


def steps(written: Any) -> Any:
    return list(map(_step, written))


def job(written: Written) -> Written:
    outline = _only(_JOB, written) | _step(written)
    if "steps" in written:
        outline["steps"] = steps(written["steps"])
    if "alerts" in written:  # Its own limits say when it is late.
        outline["alerts"] = [_only({"on", "late_after", "long_after"}, rule) for rule in written["alerts"]]
    return outline


def trigger(written: Written) -> Written:
    outline = _only(_TRIGGER, written) | ({"webhook": True} if written.get("webhook") else {})
    if files := written.get("files"):
        outline["files"] = _only({"stable_for"}, files) | {"pattern": HIDDEN}
    return outline


def run_settings(written: Written) -> Written:
    return _only(_RUN, written) | ({"call": {}} if "call" in written else {})


def event(written: Written) -> Written:
    """A trigger's events tell what its schedule was at any time: see reports/history/why/eras.py."""
    if "timing" not in written:
        return {}
    return {"timing": written["timing"], "definition": _only({"auto_activate"}, written.get("definition", {}))}


def broken_files(written: Written) -> Written:
    """A file that cannot be read has no team yet, and its problems may quote it."""
    return {path: ["Only an administrator can see what is wrong with it."] for path in written}
