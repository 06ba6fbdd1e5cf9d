"""What can start a trigger other than a clock."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from schedapp.spec.base import AnyCase, Count, Name, OneOrMany, PositiveDuration, Spec, Text, shorthand, variable_name
from schedapp.spec.problems import InvalidInput
from schedapp.spec.values import read_switch
from schedapp.timetable.wording import join_words

# A trigger's automation is one of these two, or the key of its event.
BY_SCHEDULE, BY_HAND = "schedule", "none"
AFTER, WEBHOOK, FILES = "after", "webhook", "files"
EVENT_KEYS = (AFTER, WEBHOOK, FILES)
EVENT_INPUTS = {WEBHOOK: "event", FILES: "file"}  # The input that each of these events arrives in.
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


def _not_a_trigger(name: object) -> object:
    if isinstance(name, str) and "/" in name:
        raise ValueError(f"a trigger follows a job, whatever started it; write {name.partition('/')[0][:200]!r}")
    return name


_Followed = Annotated[Name, BeforeValidator(_not_a_trigger)]


class AfterSpec(Spec):
    jobs: Annotated[
        list[_Followed], Field(min_length=1, max_length=MOST_FOLLOWED), OneOrMany, AfterValidator(_distinct_jobs)
    ]
    state: Annotated[Literal["succeeded", "failed", "any"], AnyCase] = "succeeded"


After = Annotated[
    AfterSpec,
    BeforeValidator(
        lambda value: value if isinstance(value, dict | AfterSpec) else {"jobs": value},
        json_schema_input_type=AfterSpec | str | list[str],
    ),
]


class WebhookSpec(Spec):
    signature: Annotated[Literal["github", "standard"], AnyCase] | None = None
    secret: Name | None = None
    per_minute: Count = 600

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.signature and not self.secret:
            raise InvalidInput("name the stored secret that the sender signs with", "secret")
        if self.secret and not self.signature:
            raise InvalidInput("say how the sender signs with that secret: github or standard", "signature")
        if self.secret and self.secret.startswith("whsec_"):
            raise InvalidInput(
                "give a secret's name, not its value; store it with: schedapp secrets set NAME", "secret"
            )
        return self

    @classmethod
    def of(cls, trigger: dict[str, Any]) -> Self:
        return cls.parse({} if trigger[WEBHOOK] is True else trigger[WEBHOOK])


def _webhook(value: Any) -> Any:
    """Decide between the two forms here, since a union would report the faults of both."""
    if isinstance(value, dict):
        return spec if (spec := WebhookSpec.parse(value)) != WebhookSpec() else True
    if isinstance(value, WebhookSpec):
        return value
    if (switch := read_switch(value)) is None:
        raise ValueError("give true, or keys such as signature and secret; schedapp makes the address")
    return switch


Webhook = Annotated[bool | WebhookSpec, BeforeValidator(_webhook)]


def _file_pattern(text: str) -> str:
    if (pattern := text.strip()).rpartition("/")[2] in ("", ".", "..") or pattern == "~":
        raise ValueError("end it with the files to watch, as in incoming/*.csv")
    if re.search(r"\{.*,.*\}|\$[{A-Z]|\\|://|\n", pattern):
        raise ValueError("give one path on the worker, with / between folders; it may hold *, ?, [abc] and **")
    return pattern


class FilesSpec(Spec):
    pattern: Annotated[Text, Field(max_length=1000), AfterValidator(_file_pattern)]
    stable_for: PositiveDuration = 5


Files = Annotated[FilesSpec, shorthand("pattern", FilesSpec)]


def output_parameters(jobs: Iterable[str]) -> dict[str, str]:
    """Return the parameter that takes each job's output: `etl.load-all` gives `load_all`, unless two would share it."""
    short = {job: job.rpartition(".")[2] for job in jobs}
    uses = Counter(map(_identifier, short.values()))
    return {job: _identifier(name if uses[_identifier(name)] == 1 else job) for job, name in short.items()}


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name)


def supplied_parameters(trigger: dict[str, Any]) -> set[str]:
    """Return the parameters that each of this trigger's events fills, so that its `inputs` need not."""
    if trigger.get(AFTER):
        return set(output_parameters(trigger[AFTER]["jobs"]).values())
    return {name for key, name in EVENT_INPUTS.items() if trigger.get(key)}


def describe_automation(automation: str, trigger: dict[str, Any]) -> str:
    """Say in a sentence what starts a trigger that has no schedule, given its stored definition."""
    if automation == AFTER:
        jobs, ending = trigger[AFTER]["jobs"], ENDINGS[trigger[AFTER].get("state", "succeeded")]
        return f"After {join_words(jobs)} {'has' if len(jobs) == 1 else 'have each'} {ending}"
    if automation == WEBHOOK:
        signer = {"github": " by GitHub", "standard": " with a signature", None: ""}[WebhookSpec.of(trigger).signature]
        return f"When its webhook is called{signer}"
    if automation == FILES:
        return f"When a file arrives at {trigger[FILES]['pattern']}"
    return "Only when started by hand"
