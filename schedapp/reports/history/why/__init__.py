"""Why did it not run? What became of a trigger on some day or at some time, in a sentence."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

from django.db.models import Q

from schedapp.models import Pause, Trigger
from schedapp.models.fields import SECOND
from schedapp.models.pauses import as_span
from schedapp.reports.history.why.answer import Answer, clause
from schedapp.reports.history.why.eras import Era, eras_of
from schedapp.reports.history.why.question import Question, read_question
from schedapp.reports.history.why.records import recorded
from schedapp.reports.history.why.unrecorded import forgotten, left_out, without_record
from schedapp.reports.upcoming.fires import applies
from schedapp.timetable.instants import END_OF_TIME, to_datetime, to_instant
from schedapp.timetable.walk import PausedSpan
from schedapp.timetable.wording import join_words, local_moment, wall_clock, wall_date
from schedapp.timetable.zones import get_zone

_NEAR_SECONDS = 12 * 3600


@dataclass(frozen=True)
class Explanation:
    code: str  # That of its answers, or `mixed`.
    sentence: str
    state: str
    asked: str
    day: date
    timezone: str
    schedule: str  # In words, as it then stood.
    answers: list[Answer]


def zone_of(trigger: Trigger) -> ZoneInfo:
    return trigger.timing().table.zone if trigger.is_readable() else get_zone("UTC")


def explain(trigger: Trigger, at: str, now: datetime) -> Explanation:
    """`at` is a day or a time, read in the schedule's zone unless it has an offset."""
    zone = zone_of(trigger)
    question, eras = read_question(at, zone, now), eras_of(trigger)
    inquiry = _Inquiry(trigger, eras, zone, now)
    answers = [answer for first, last in question.spans for answer in inquiry.about(first, last)]
    first, last = question.spans[0]
    touched = [era for era in eras if era.first <= max(first, last) and era.last >= first]
    era = next((era for era in reversed(touched) if era.timing), touched[-1])
    if question.missing_wall is not None and not any(answer.code == "dst_gap" for answer in answers):
        skipped = "that whole day" if question.is_day else wall_clock(question.missing_wall)
        sentence = f"The clocks went forward past {skipped} on {wall_date(question.missing_wall)}, so it never came."
        answers.insert(0, Answer("dst_gap", to_datetime(first - 1), sentence, state="warning"))
    if not answers:
        answers = [_never_due(era, question, zone, now), *inquiry.nearest(era, question)]
    lead = answers[0] if len(answers) == 1 or not answers[0].count else _summary(answers, question)
    schedule = era.timing.spec.describe() if era.timing else ""
    words = question.words.split(" ", 1)[1]
    return Explanation(lead.code, lead.sentence, lead.state, words, question.day, str(zone.key), schedule, answers)


@dataclass
class _Inquiry:
    trigger: Trigger
    eras: list[Era]
    zone: ZoneInfo
    now: datetime

    def about(self, first: int, last: int) -> list[Answer]:
        pauses = self._pauses(first)
        records = list(recorded(self.trigger, first, last, self.zone, pauses, self.now))
        others = [answer for era in self.eras for answer in self._unrecorded(era, first, last, records, pauses)]
        return sorted([*records, *others], key=lambda answer: answer.at)

    def nearest(self, era: Era, question: Question) -> list[Answer]:
        """Explain the fire whose due time or start is closest, since people misremember."""
        if question.is_day or not era.timing:
            return []
        instant, table = question.spans[0][0], era.timing.table
        distances: dict[int, int] = {}
        for asked in (instant, instant - self.trigger.jitter // SECOND):
            for due in (table.last_until(asked), table.next_after(asked)):
                if due and era.first <= due <= era.last and abs(due - asked) <= distances.get(due, _NEAR_SECONDS):
                    distances[due] = abs(due - asked)
        closest = min(distances, key=distances.__getitem__, default=None)
        return self.about(closest, closest) if closest else []

    def _unrecorded(
        self, era: Era, first: int, last: int, records: list[Answer], pauses: list[PausedSpan]
    ) -> Iterator[Answer]:
        trigger, zone, timing = self.trigger, self.zone, era.timing
        is_current = era.last == END_OF_TIME
        # A catch-up can owe due times from before the trigger was created.
        owed_from = to_instant(trigger.next_due_at) if is_current and trigger.next_due_at else era.first
        first, last = max(first, min(era.first, owed_from)), min(last, era.last)
        if timing is None or first > last:
            return
        yield from left_out(timing.table, first, last, zone)
        passed = last
        if is_current:
            cursor = trigger.next_due_at or trigger.previous_due_at
            passed = min(last, to_instant(cursor) - (trigger.next_due_at is not None)) if cursor else first - 1
            # A backfill can be ahead of the cursor.
            newest = max((to_instant(record.at) for record in records), default=0)
            yield from without_record(trigger, max(first, passed + 1, newest + 1), last, zone, pauses, self.now)
        # Pruning takes the oldest first, so what is missing lies before the first record.
        oldest = min((to_instant(record.at) for record in records), default=END_OF_TIME)
        yield from forgotten(trigger, timing, first, min(passed, oldest - 1), zone, pauses)

    def _pauses(self, since: int) -> list[PausedSpan]:
        trigger = self.trigger
        moment = min(to_datetime(since), trigger.next_due_at or self.now)
        theirs = Q(trigger=trigger) | Q(job_id=trigger.job_id) | Q(trigger=None, job=None)
        pauses = Pause.objects.filter(theirs, Q(end=None) | Q(end__gt=moment))
        return [as_span(pause, trigger.jitter // SECOND) for pause in pauses if applies(pause, trigger)]


def _never_due(era: Era, question: Question, zone: ZoneInfo, now: datetime) -> Answer:
    at = to_datetime(question.spans[0][0])
    opening = f"It {'is' if at > now else 'was'} not due {question.words}"
    if era.timing:
        stood = "is" if era.last == END_OF_TIME else "then was"
        sentence = (
            f"{opening}: its schedule {stood} “{clause(era.timing.spec.describe())}” in {era.timing.spec.timezone}."
        )
        return Answer("not_due", at, sentence, state="info")
    until = f"until {local_moment(era.last, zone)}" if era.last < END_OF_TIME else ""
    activated = f"was not activated {until}" if until else "has never been activated"
    cause = {
        "not_created": f"the trigger was not created {until}",
        "not_activated": f"the trigger was created switched off, and {activated}",
        "deleted": f"the trigger was deleted on {local_moment(max(era.first - 1, 0), zone)}",
        "broken": "its stored schedule cannot be read",
    }[era.state]
    return Answer(era.state, at, f"{opening}: {cause}.", state="info")


def _summary(answers: list[Answer], question: Question) -> Answer:
    tallies: Counter[str] = Counter()
    for answer in answers:
        tallies[answer.tally] += answer.count
    tallies, codes, states = +tallies, {answer.code for answer in answers}, [answer.state for answer in answers]
    outcomes = [f"{count:,} {tally}" for tally, count in tallies.most_common()]
    words = f"all {next(iter(tallies))}" if len(tallies) == 1 else join_words(outcomes)
    sentence = f"Of {tallies.total():,} scheduled times {question.words}: {words}."
    worst = next((state for state in ("failed", "missed", "late", "paused", "skipped") if state in states), states[0])
    return Answer(codes.pop() if len(codes) == 1 else "mixed", answers[0].at, sentence, state=worst)
