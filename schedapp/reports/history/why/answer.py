"""One reason, for one or more due times."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from schedapp.models.enums import PauseCause
from schedapp.timetable.instants import to_datetime
from schedapp.timetable.table import Timetable
from schedapp.timetable.walk import PausedSpan
from schedapp.timetable.wording import local_clock, local_moment


@dataclass(frozen=True)
class Answer:
    code: str  # Listed in docs/reference/planning.md.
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

    def answer(self, code: str, rest: str, tally: str, state: str = "skipped", **runs: int | None) -> Answer:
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
        reason = reason.rstrip(".")
        if cause == PauseCause.SKIPPED_BY_HAND:
            return self.answer(cause, f"{verb} skipped by {reason.removeprefix('Skipped by ')}", "skipped by hand")
        since = f" on {local_moment(pause.began, self.zone)}" if pause else ""
        if cause == PauseCause.MAINTENANCE:
            rest, tally = f"during a {clause(reason)}", "skipped for maintenance"
        elif cause == PauseCause.PAUSED:
            rest, tally = f"because the trigger was {clause(reason)}{since}", "skipped while paused"
        else:
            rest, tally = f"because it was suspended: {clause(reason)}", "skipped while suspended"
        return self.answer(cause, f"{verb} skipped {rest}", tally, "paused")


def clause(sentence: str) -> str:
    """A stored reason, made fit to continue a sentence."""
    first, _, rest = sentence.rstrip(".").partition(" ")
    return f"{first.lower() if first.istitle() and first.isalpha() else first} {rest}".strip()
