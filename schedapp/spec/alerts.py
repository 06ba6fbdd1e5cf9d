"""Whom a job tells when something goes wrong."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from schedapp.spec.base import AnyCase, ListedName, Name, OneOrMany, PositiveDuration, Spec, Text, matching
from schedapp.spec.digest import DigestTime
from schedapp.spec.problems import InvalidInput

Occasion = Literal[
    "failed", "recovered", "late", "long", "missed", "skipped", "deadline", "approval", "succeeded", "output"
]
OCCASIONS: tuple[Occasion, ...] = get_args(Occasion)
ROUTINE = frozenset({"succeeded", "output"})  # These are not problems, so they are sent only on request.
TROUBLE: list[Occasion] = [occasion for occasion in OCCASIONS if occasion not in ROUTINE]
LATE_AFTER = 300
SKIPS_IN_A_ROW = 3  # So many make a trigger a problem, both for alerts and on the overview.

Occasions = Annotated[list[Annotated[Occasion, AnyCase]], OneOrMany]
Label = Annotated[Text, matching(r"\w[\w./-]{0,199}(=.{0,1000})?", "write a label as key=value, or a bare key")]
Address = Annotated[Text, matching(r"[\w.+'=-]+@[\w-]+(\.[\w-]+)*", "write one email address, such as ops@example.com")]


class AlertSpec(Spec):
    channels: Annotated[list[Name], OneOrMany] = []  # Empty: those that the job's labels choose, or else the defaults.
    on: Occasions = TROUBLE
    to: Annotated[list[Address], OneOrMany] = Field([], max_length=50)  # Instead of an email channel's own recipients.
    late_after: PositiveDuration = LATE_AFTER
    long_after: PositiveDuration | None = None  # Unset: see reports/health/stalls/long.py.
    remind_every: PositiveDuration = 6 * 3600

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.to and not self.channels:
            raise InvalidInput("name the email channel that sends to these addresses", "channels")
        for key, occasion in (("late_after", "late"), ("long_after", "long")):
            if key in self.model_fields_set and occasion not in self.on:
                raise InvalidInput(f"this has no effect unless {occasion} is listed under on", key)
        return self


class ChannelSettings(Spec):
    """A place to send alerts. `labels`, `default` and `on` concern jobs that name no channel themselves."""

    url: Annotated[Text, Field(max_length=4000, repr=False)] = ""  # In Apprise's form. Empty keeps the stored one.
    labels: Annotated[list[Label], OneOrMany] = Field([], max_length=100)
    digest: DigestTime = Field("", description="When it gets a weekly digest, as `Monday 09:00 UTC`; or `off`.")
    default: bool = False  # A team's first channel is one, unless this says otherwise.
    team: Name | None = None  # It then hears only of that team's jobs. A channel cannot change its team.
    on: Occasions = TROUBLE


class ChannelSpec(ChannelSettings):
    name: ListedName
