"""Advice on a key that is misspelt, is in the wrong part of a job, or is another scheduler's word."""

from schedapp.spec.base import Spec, keys_of
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import did_you_mean
from schedapp.spec.step import StepSpec
from schedapp.spec.trigger import TriggerSpec

_PARTS: dict[type[Spec], str] = {JobSpec: "the job", TriggerSpec: "a trigger", StepSpec: "a step"}
_SYNONYMS = {
    **dict.fromkeys(["after", "needs", "depends_on", "requires", "upstream"], ("after", "needs")),
    **dict.fromkeys(["command", "cmd", "run", "script", "bash_command"], ("shell",)),
    **dict.fromkeys(["env", "environment"], ("env_vars",)),
    "catchup": ("missed",),
    "schedule_interval": ("cron",),
    "sla": ("deadline",),
    "tags": ("labels",),
    "tasks": ("steps",),
    "trigger_rule": ("when",),
}


def advice_on(key: str, spec: type[Spec]) -> str:
    """Return a clause to append to "unknown key", or nothing."""
    if spec in _PARTS:
        meant = _SYNONYMS.get(key, (key,))
        if own := [name for name in meant if name in keys_of(spec)]:
            return f"; did you mean {own[0]!r}?"
        for part, noun in _PARTS.items():
            if meant[0] in keys_of(part):
                return f"; put {meant[0]!r} on {noun}"
    return did_you_mean(key, sorted(keys_of(spec)))
