"""A job that runs elsewhere, and only reports here."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from schedapp.spec.base import PositiveDuration, Spec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.values import read_switch

EXTERNAL = "external"
DEFAULT_GRACE = 600
DEFAULT_TIMEOUT = 24 * 3600  # For a run that reports its start, and then no end.
FURTHEST_MATCH = 15 * 3600  # No mistake about zones puts a report further than this from its due time.
# The command in the lines that users paste to make a job report. An import finds those lines by it, to remove them.
REPORT_COMMAND = "curl -fsS -m 10 --retry 3 --retry-connrefused -o /dev/null"
# A trigger's keys that say how schedapp starts a run, which for such a job it never does.
IDLE_TRIGGER_KEYS = frozenset({
    "after", "webhook", "files", "missed", "overlap", "max_late", "wait_for_interval", "revision", "inputs",
    "trigger_time_input_key", "env_vars", "queue", "interruptible", "overwrite_cache", "custom_context",
})  # fmt: skip
HAS_NO_EFFECT = "this has no effect on an external job, which schedapp does not start; remove it"


class ExternalSpec(Spec):
    grace: PositiveDuration = DEFAULT_GRACE


def _external(value: Any) -> Any:
    """Decide between the two forms here, since a union would report the faults of both."""
    if isinstance(value, dict):
        return ExternalSpec.parse(value) if any(each is not None for each in value.values()) else True
    if isinstance(value, ExternalSpec):
        return value
    if (switch := read_switch(value)) is None:
        raise ValueError("give true, or how long to wait for a report, as in {grace: 10m}")
    return switch or None


External = Annotated[bool | ExternalSpec | None, BeforeValidator(_external)]


def is_external(job: dict[str, Any]) -> bool:
    """Return whether a job, which need not have been validated, runs elsewhere."""
    return (value := job.get(EXTERNAL)) is not None and read_switch(value) is not False


def grace_of(external: bool | ExternalSpec | None) -> float:
    return external.grace if isinstance(external, ExternalSpec) else DEFAULT_GRACE


def refuse_idle_keys(trigger: dict[str, Any], *path: str | int) -> None:
    """Refuse the keys that an external job's trigger has no use for. `trigger` holds none that is at its default."""
    if idle := sorted(trigger.keys() & IDLE_TRIGGER_KEYS):
        raise InvalidInput(HAS_NO_EFFECT, *path, idle[0])
