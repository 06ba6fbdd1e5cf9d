"""One reason, for one or more due times."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from schedapp.models import Pause
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.wording import local_clock, local_moment


@dataclass(frozen=True)
class Answer:
    code: str  # Listed in docs/planning.md.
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

    def paused(self, cause: str, reason: str, pause: Pause | None, verb: str = "was") -> Answer:
        reason = reason.rstrip(".")
        if cause == "skipped_by_hand":
            return self.answer(cause, f"{verb} skipped by {reason.removeprefix('Skipped by ')}", "skipped by hand")
        since = f" on {local_moment(to_instant(pause.start), self.zone)}" if pause else ""
        rest = {
            "paused": f"because the trigger was {clause(reason)}{since}",
            "maintenance": f"during a {clause(reason)}",
        }.get(cause, f"because it was suspended: {clause(reason)}")
        tally = "skipped for maintenance" if cause == "maintenance" else f"skipped while {cause}"
        return self.answer(cause, f"{verb} skipped {rest}", tally, "paused")


def clause(sentence: str) -> str:
    """A stored reason, made fit to continue a sentence."""
    first, _, rest = sentence.rstrip(".").partition(" ")
    return f"{first.lower() if first.istitle() and first.isalpha() else first} {rest}".strip()
