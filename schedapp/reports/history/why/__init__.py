"""Why did it not run? What became of a trigger on some day or at some time, in a sentence."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import pairwise
from zoneinfo import ZoneInfo

from schedapp.models import PingAddress, Trigger
from schedapp.models.fields import SECOND
from schedapp.models.pauses import spans_by_trigger
from schedapp.models.timing import Timing
from schedapp.reports.history.why.answer import Answer, AnswerCode, clause
from schedapp.reports.history.why.eras import Era, eras_of
from schedapp.reports.history.why.events import no_event
from schedapp.reports.history.why.question import Question, read_question
from schedapp.reports.history.why.records import recorded, recorded_events
from schedapp.reports.history.why.unrecorded import excluded_times, passed_without_record, unreached_times
from schedapp.timetable.instants import END_OF_TIME, to_datetime, to_instant
from schedapp.timetable.walk import PausedSpan
from schedapp.timetable.wording import join_words, local_moment, wall_clock, wall_date
from schedapp.timetable.zones import get_zone

_NEAR_SECONDS = 12 * 3600
_AS_PLANNED = ("succeeded", "running", "planned")


@dataclass(frozen=True)
class Explanation:
    code: AnswerCode  # That of its answers, or `mixed`.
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
    if question.missing_wall is not None and not any(answer.code == AnswerCode.DST_GAP for answer in answers):
        skipped = "that whole day" if question.is_day else wall_clock(question.missing_wall)
        sentence = f"The clocks went forward past {skipped} on {wall_date(question.missing_wall)}, so it never came."
        answers.insert(0, Answer(AnswerCode.DST_GAP, to_datetime(first - 1), sentence, state="warning"))
    if answers:
        lead, answers = _choose_lead(answers, question, "scheduled times" if trigger.has_clock else "events")
    elif (timing := touched[-1].timing) and not (timing.spec.has_clock or trigger.has_clock):
        answers = no_event(trigger, question, zone, now)
        lead = answers[0]
    else:
        lead = _never_due(touched, question, zone, now)
        answers = [lead, *inquiry.nearest(touched[-1], question)]
    clocked = [era for era in touched if not era.timing or era.timing.spec.has_clock]
    schedule = _schedules(clocked, zone, lambda timing: clause(timing.spec.describe()))
    schedule = schedule[:1].upper() + schedule[1:]
    words = question.words.split(" ", 1)[1]
    return Explanation(lead.code, lead.sentence, lead.state, words, question.day, str(zone.key), schedule, answers)


@dataclass
class _Inquiry:
    trigger: Trigger
    eras: list[Era]
    zone: ZoneInfo
    now: datetime

    @cached_property
    def has_reported(self) -> bool:
        """Whether its job is or was external, and so may have runs that are for no due time."""
        return PingAddress.objects.filter(job=self.trigger.job_id, reported_at__isnull=False).exists()

    def about(self, first: int, last: int) -> list[Answer]:
        pauses = spans_by_trigger([self.trigger], to_datetime(first))[self.trigger.pk]
        records = list(recorded(self.trigger, first, last, self.zone, pauses, self.now))
        others = [answer for era in self.eras for answer in self._unrecorded(era, first, last, records, pauses)]
        had_no_clock = any(era.timing and not era.timing.spec.has_clock for era in self.eras)
        if had_no_clock or not self.trigger.has_clock or self.has_reported:
            others += recorded_events(self.trigger, first, last, self.zone, self.now)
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
        yield from excluded_times(timing.table, first, last, zone)
        passed = last
        if is_current:
            cursor = trigger.next_due_at or trigger.previous_due_at
            passed = min(last, to_instant(cursor) - (trigger.next_due_at is not None)) if cursor else first - 1
            # A backfill can be ahead of the cursor.
            newest = max((to_instant(record.at) for record in records if record.at <= self.now), default=0)
            yield from unreached_times(trigger, max(first, passed + 1, newest + 1), last, zone, pauses, self.now)
        if timing.spec.counts_from_activation and self.has_reported:
            return  # Each report moved its due times, so only the records tell what they were.
        # Pruning takes the oldest first, so what is missing lies before the first record.
        oldest = min((to_instant(record.at) for record in records), default=END_OF_TIME)
        yield from passed_without_record(trigger, timing, first, min(passed, oldest - 1), zone, pauses)


def _choose_lead(answers: list[Answer], question: Question, noun: str) -> tuple[Answer, list[Answer]]:
    """Return the answer to lead with, and the list. A clock change that only moved a fire gives way to any mishap."""
    dues = [answer for answer in answers if answer.count]
    if not answers[0].count and all(answer.state in _AS_PLANNED for answer in dues):
        return answers[0], answers
    remarks = [answer for answer in answers if not answer.count]
    return dues[0] if len(dues) == 1 else _summary(dues, question, noun), dues + remarks


def _schedules(eras: list[Era], zone: ZoneInfo, words: Callable[[Timing], str]) -> str:
    """Put the schedules that stood in these eras in words, each but the last with the time at which it was changed."""
    standing = [(words(era.timing), era.last) for era in eras if era.timing]
    changed = [f"{old} until {local_moment(last, zone)}" for (old, last), (new, _) in pairwise(standing) if old != new]
    return ", and then ".join([*changed, standing[-1][0]]) if standing else ""


def _never_due(eras: list[Era], question: Question, zone: ZoneInfo, now: datetime) -> Answer:
    """`eras` are those that the question touches."""
    at, era = to_datetime(question.spans[0][0]), next((era for era in reversed(eras) if era.timing), eras[-1])
    causes = []
    for each in eras:
        if not each.timing:
            causes.append(_out_of_service(each, zone))
        elif each is era:
            stood = "is" if len(eras) == 1 and era.last == END_OF_TIME else "then was"
            quoted = _schedules(
                eras, zone, lambda timing: f"“{clause(timing.spec.describe())}” in {timing.spec.timezone}"
            )
            causes.append(f"its schedule {stood} {quoted}")
    sentence = f"It {'is' if at > now else 'was'} not due {question.words}: {', and '.join(causes)}."
    return Answer(era.code, at, sentence, state="info")


def _out_of_service(era: Era, zone: ZoneInfo) -> str:
    until = f"until {local_moment(era.last, zone)}" if era.last < END_OF_TIME else ""
    if era.is_with_beat:
        return f"the trigger was switched back to Celery beat on {local_moment(era.first - 1, zone)}"
    activated = f"was not activated {until}" if until else "has never been activated"
    return {
        AnswerCode.NOT_CREATED: f"the trigger was not created {until}",
        AnswerCode.NOT_ACTIVATED: f"the trigger was created switched off, and {activated}",
        AnswerCode.DELETED: f"the trigger was deleted on {local_moment(max(era.first - 1, 0), zone)}",
        AnswerCode.BROKEN: "its stored schedule cannot be read",
    }[era.code]


def _summary(answers: list[Answer], question: Question, noun: str) -> Answer:
    tallies: Counter[str] = Counter()
    for answer in answers:
        tallies[answer.tally] += answer.count
    tallies, codes, states = +tallies, {answer.code for answer in answers}, [answer.state for answer in answers]
    outcomes = [f"{count:,} {tally}" for tally, count in tallies.most_common()]
    words = f"all {next(iter(tallies))}" if len(tallies) == 1 else join_words(outcomes)
    sentence = f"Of {tallies.total():,} {noun} {question.words}: {words}."
    worst = next((state for state in ("failed", "missed", "late", "paused", "skipped") if state in states), states[0])
    return Answer(codes.pop() if len(codes) == 1 else AnswerCode.MIXED, answers[0].at, sentence, state=worst)
