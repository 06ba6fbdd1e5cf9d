"""What can start a trigger other than a clock."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from schedapp.spec.base import AnyCase, Name, OneOrMany, Spec, variable_name
from schedapp.timetable.wording import join_words

# A trigger's automation is one of these two, or the key of its event.
BY_SCHEDULE, BY_HAND = "schedule", "none"
AFTER = "after"
EVENT_KEYS = (AFTER,)
# The keys of schedules and policies that mean something without a clock.
KEYS_BY_HAND = frozenset({"timezone"})
KEYS_OF_EVENTS = KEYS_BY_HAND | {"max_fires", "max_late", "overlap"}
EVENT_OVERLAPS = ("queue", "allow")
MOST_FOLLOWED = 100
ENDINGS = {"succeeded": "succeeded", "failed": "failed", "any": "ended"}  # Each `state`, as a sentence has it.


def _distinct_jobs(names: list[str]) -> list[str]:
    owners: dict[str, str] = {}
    for name in dict.fromkeys(names):
        if name.isascii() and (other := owners.setdefault(variable_name(name), name)) != name:
            raise ValueError(f"{other!r} and {name!r} would share SCHEDAPP_OUTPUT_{variable_name(name)}; rename one")
    return list(dict.fromkeys(names))


class AfterSpec(Spec):
    jobs: Annotated[
        list[Name], Field(min_length=1, max_length=MOST_FOLLOWED), OneOrMany, AfterValidator(_distinct_jobs)
    ]
    state: Annotated[Literal["succeeded", "failed", "any"], AnyCase] = "succeeded"


After = Annotated[
    AfterSpec,
    BeforeValidator(
        lambda value: value if isinstance(value, dict | AfterSpec) else {"jobs": value},
        json_schema_input_type=AfterSpec | str | list[str],
    ),
]


def output_parameters(jobs: Iterable[str]) -> dict[str, str]:
    """Return the parameter that takes each job's output: `etl.load-all` gives `load_all`, unless two would share it."""
    short = {job: job.rpartition(".")[2] for job in jobs}
    uses = Counter(map(_identifier, short.values()))
    return {job: _identifier(name if uses[_identifier(name)] == 1 else job) for job, name in short.items()}


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name)


def supplied_parameters(trigger: dict[str, Any]) -> set[str]:
    """Return the parameters that each of this trigger's events fills, so that its `inputs` need not."""
    return set(output_parameters(trigger[AFTER]["jobs"]).values()) if trigger.get(AFTER) else set()


def describe_automation(automation: str, trigger: dict[str, Any]) -> str:
    """Say in a sentence what starts a trigger that has no schedule, given its stored definition."""
    if automation == AFTER:
        jobs, ending = trigger[AFTER]["jobs"], ENDINGS[trigger[AFTER].get("state", "succeeded")]
        return f"After {join_words(jobs)} {'has' if len(jobs) == 1 else 'have each'} {ending}"
    return "Only when started by hand"
