"""One reason, for one or more due times."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto
from zoneinfo import ZoneInfo

from schedapp.models.enums import PauseCause
from schedapp.timetable.instants import to_datetime
from schedapp.timetable.table import Timetable
from schedapp.timetable.walk import PausedSpan
from schedapp.timetable.wording import local_clock, local_moment


class AnswerCode(StrEnum):
    """Each is described in docs/reference/planning.md. A pause has the code of its `PauseCause`."""

    RAN = auto()
    WAITING = auto()
    CANCELLED = auto()
    SKIPPED = auto()
    PAUSED = auto()
    MAINTENANCE = auto()
    SKIPPED_BY_HAND = auto()
    SUSPENDED = auto()
    ALREADY_RAN = auto()
    OVERLAP = auto()
    SUPERSEDED = auto()
    MISSED = auto()
    NOT_CONNECTED = auto()
    UNKNOWN = auto()
    PENDING = auto()
    PLANNED = auto()
    EXCLUDED = auto()
    DST_GAP = auto()
    NOT_DUE = auto()
    NO_EVENT = auto()
    UNFIT = auto()
    FAULT = auto()
    ENDED = auto()
    NOT_CREATED = auto()
    NOT_ACTIVATED = auto()
    DELETED = auto()
    BROKEN = auto()
    PRUNED = auto()
    NO_RECORD = auto()
    MIXED = auto()


PAUSE_TALLIES: dict[str, str] = {
    PauseCause.PAUSED: "skipped while paused",
    PauseCause.SKIPPED_BY_HAND: "skipped by hand",
    PauseCause.MAINTENANCE: "skipped for maintenance",
    PauseCause.SUSPENDED: "skipped while suspended",
    PauseCause.ALREADY_RAN: "not run twice",
}


@dataclass(frozen=True)
class Answer:
    code: AnswerCode
    at: datetime
    sentence: str
    count: int = 0  # How many due times it accounts for.
    tally: str = ""  # What became of them, to follow a number: `succeeded`, `skipped while paused`.
    state: str = "skipped"  # The mark to show.
    run_id: int | None = None
    other_run_id: int | None = None


@dataclass(frozen=True)
class Times:
    """Some due times in a row, as the subject of a sentence."""

    first: int
    last: int
    count: int
    zone: ZoneInfo

    @classmethod
    def within(cls, table: Timetable, first: int, last: int, zone: ZoneInfo) -> "Times | None":
        if not (count := table.count(first, last)):
            return None
        return cls(table.next_after(first - 1) or first, table.last_until(last) or last, count, zone)

    def answer(self, code: AnswerCode, rest: str, tally: str, state: str = "skipped", **runs: int | None) -> Answer:
        """In `rest`, a leading `was` or `is` agrees with the number of times."""
        subject = f"The {local_clock(self.first, self.zone)} run"
        if self.count > 1:
            span = f"from {local_clock(self.first, self.zone)} to {local_clock(self.last, self.zone)}"
            verb, _, tail = rest.partition(" ")
            plural = {"was": "were", "is": "are", "has": "have"}.get(verb, verb)
            subject, rest = f"{self.count:,} runs {span}", f"{plural} {tail}".strip()
        sentence = f"{subject} {rest.rstrip('.')}."
        return Answer(code, to_datetime(self.first), sentence, self.count, tally, state, **runs)

    def paused(self, cause: str, reason: str, pause: PausedSpan | None, verb: str = "was") -> Answer:
        code, tally, reason = AnswerCode(cause), PAUSE_TALLIES[cause], reason.rstrip(".")
        if cause == PauseCause.SKIPPED_BY_HAND:
            return self.answer(code, f"{verb} skipped by {reason.removeprefix('Skipped by ')}", tally)
        since = f" on {local_moment(pause.began, self.zone)}" if pause else ""
        if cause == PauseCause.MAINTENANCE:
            rest = f"during a {clause(reason)}"
        elif cause == PauseCause.PAUSED:
            rest = f"because the trigger was {clause(reason)}{since}"
        elif cause == PauseCause.SUSPENDED:
            rest = f"because it was suspended: {clause(reason)}"
        else:
            rest = f"because {clause(reason)}"
        return self.answer(code, f"{verb} skipped {rest}", tally, "paused")


def clause(sentence: str) -> str:
    """A stored reason, made fit to continue a sentence."""
    first, _, rest = sentence.rstrip(".").partition(" ")
    return f"{first.lower() if first.istitle() and first.isalpha() else first} {rest}".strip()
