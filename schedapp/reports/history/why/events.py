"""Answers about a trigger's events: what became of each, and for `after`, why an upstream run was not one."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from django.db.models import Q

from schedapp.models import Handover, Run, Trigger
from schedapp.models.chains import Follow, counts_as, jobs_followed_by
from schedapp.models.enums import Downstream, RunKind
from schedapp.reports.health.watches import watch_of
from schedapp.reports.history.lineage import followed_jobs
from schedapp.reports.history.why.answer import Answer, AnswerCode
from schedapp.reports.history.why.question import Question
from schedapp.spec.events import AFTER, BY_HAND, ENDINGS, FILES
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.wording import counted, join_words, local_moment

_MOST_RUNS = 3  # Of each job.
_MOST_JOBS = 20
_MOST_IN_LEAD = 3  # Further causes are listed one by one.


def no_event(trigger: Trigger, question: Question, zone: ZoneInfo, now: datetime) -> list[Answer]:
    """Explain a time at which a trigger without a clock got no event. The first answer is the one to lead with."""
    at, last = to_datetime(question.spans[0][0]), to_datetime(question.spans[-1][1] + 1)
    if trigger.automation == BY_HAND:
        return [Answer(AnswerCode.NOT_DUE, at, "It has no schedule, and runs only when started by hand.", state="info")]
    causes = list(_upstream(trigger, at, last, zone, set())) if at <= now else []
    verb, rule = "has come" if last > now else "came", trigger.describe()
    sentence = f"No event {verb} {question.words}: it runs {rule[0].lower()}{rule[1:]}."
    if trigger.automation == FILES and not trigger.deleted_at:
        watch, _ = watch_of(trigger, now, 0)
        existing = watch.existing and f"It found {counted(watch.existing, 'file')} already there, to run or ignore."
        sentence = " ".join(filter(None, [sentence, watch.problem, existing or ""]))
    if 0 < len(causes) <= _MOST_IN_LEAD and not any(cause.run_id for cause in causes[:-1]):
        sentence = " ".join([sentence, *(cause.sentence for cause in causes)])
        return [Answer(AnswerCode.NO_EVENT, at, sentence, state="info", run_id=causes[-1].run_id)]
    return [Answer(AnswerCode.NO_EVENT, at, sentence, state="info"), *causes]


def _upstream(trigger: Trigger, first: datetime, last: datetime, zone: ZoneInfo, seen: set[int]) -> Iterator[Answer]:
    """Where a job that it follows had no run either, go on up the chain to the job at which that stopped."""
    then = Q(scheduled_for__gte=first, scheduled_for__lt=last) | Q(finished_at__gte=first, finished_at__lt=last)
    for link in jobs_followed_by([trigger.pk]).get(trigger.pk, []):
        if link.job_id in seen:
            continue
        seen.add(link.job_id)
        runs = Run.objects.history().filter(then, job=link.job_id).order_by("-scheduled_for")[:_MOST_RUNS]
        for run in runs:
            sentence = f"Run {run.pk} of {link.job} {_what_became_of(run, trigger, link, zone)}."
            yield Answer(AnswerCode.NO_EVENT, run.scheduled_for, sentence, state=run.state, run_id=run.pk)
        if not runs:
            yield Answer(AnswerCode.NO_EVENT, first, f"No run of {link.job} was due or ended then.", state="info")
            if len(seen) < _MOST_JOBS:
                for other in Trigger.objects.live().filter(job=link.job_id, automation=AFTER)[:_MOST_JOBS]:
                    yield from _upstream(other, first, last, zone, seen)


def _what_became_of(run: Run, trigger: Trigger, link: Follow, zone: ZoneInfo) -> str:
    if handover := Handover.objects.filter(upstream=run, trigger=trigger).select_related("run").order_by("id").last():
        if handover.run:
            return f"counted towards run {handover.run.pk}, on {local_moment(to_instant(handover.run.queued_at), zone)}"
        missing = join_words([job.name for job, ended in followed_jobs(trigger) if not ended] or ["the next end"])
        return f"has {ENDINGS[link.state]}, and the trigger still waits for {missing}"
    if not run.finished_at:
        return "has not ended yet"
    if run.kind == RunKind.SKIP or not counts_as(link.state, run.state, run.started_at is not None):
        verb = run.state if run.state in ("succeeded", "failed") else f"was {run.state}"
        return f"{verb}, which does not count" + (f" ({run.reason.rstrip('.')[:200]})" if run.reason else "")
    if run.downstream == Downstream.WITHHELD or (run.backfill and not run.backfill.downstream and not run.downstream):
        return f"was {'backfilled' if run.backfill else 'cleared or marked'}, which starts nothing unless asked"
    return "ended before the trigger followed its job"
