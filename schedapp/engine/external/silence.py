"""What becomes of a run whose report does not come: it is missed, unless schedapp was not there to hear it."""

import socket
from datetime import datetime

from django.db.models import Q, QuerySet

from schedapp.engine.execution.finish import Result, record_results
from schedapp.engine.execution.propagate import drop_unstarted
from schedapp.engine.external.web_servers import reachable_since
from schedapp.engine.scheduling.fire import bring_up_to_date
from schedapp.engine.transactions import in_batches, write_transaction
from schedapp.engine.wakeups import has_died
from schedapp.models import Attempt, Process, Run, Trigger
from schedapp.models.enums import WAS_DOWN, AttemptState, PauseCause, ProcessRole, RunState, SkipCause, WaitsFor
from schedapp.models.fields import from_micros, to_micros
from schedapp.models.rows import AttemptRow
from schedapp.runner.task import Outcome, OutcomeState
from schedapp.spec.external import DEFAULT_TIMEOUT, grace_of
from schedapp.timetable.durations import format_duration


def give_up_on_reports(attempts: list[AttemptRow], now: int) -> None:
    """End these attempts, which have waited as long as they may for a start or an end."""
    if not attempts:
        return
    runs = Run.objects.filter(pk__any=[attempt.run.id for attempt in attempts])
    facts = {row[0]: row[1:] for row in runs.values_list("pk", "cause", "trigger__active")}
    unended = []
    for attempt in attempts:
        (cause, is_active), run_ids = facts[attempt.run.id], [attempt.run.id]
        if attempt.started_at and cause == SkipCause.UNKNOWN:
            unended.append(Result(attempt, Outcome(OutcomeState.SKIPPED, WAS_DOWN)))
        elif attempt.started_at:
            limit = format_duration(attempt.step.timeout or DEFAULT_TIMEOUT)
            reason = f"It reported its start, and then no end within {limit}."
            unended.append(Result(attempt, Outcome(OutcomeState.TIMED_OUT, reason)))
        elif cause == SkipCause.UNKNOWN:
            drop_unstarted(run_ids, RunState.SKIPPED, cause, WAS_DOWN, now)
        elif is_active is False:
            reason = "Its trigger was switched off before a report came."
            drop_unstarted(run_ids, RunState.SKIPPED, PauseCause.PAUSED, reason, now)
        else:
            reason = f"No report came within its grace of {format_duration(grace_of(attempt.step.external))}."
            drop_unstarted(run_ids, RunState.MISSED, SkipCause.LATE, reason, now)
    record_results(unended, now)
    runs.filter(started_at__isnull=False).update(worked=None)  # Nobody knows for how long they really ran.


def stop_expecting(job_ids: list[int], now: int) -> None:
    """Call this for jobs that have been given steps. A run that has reported its start may still report its end."""
    waiting = Attempt.objects.filter(state=AttemptState.WAITING, waits_for=WaitsFor.REPORT, started_at=None)
    run_ids = list(waiting.filter(run__job__id__any=job_ids).values_list("run", flat=True))
    drop_unstarted(run_ids, RunState.SKIPPED, SkipCause.SUPERSEDED, "The job was moved here before it reported.", now)


def note_outage(scheduler: str, now: datetime) -> None:
    """Call this as a scheduler starts or comes back. Unless another was running, any report may have been lost."""
    triggers = Trigger.objects.live().filter(job__external=True, job__ping_address__reported_at__isnull=False)
    due = list(triggers.filter(next_due_at__lte=now).values_list("pk", flat=True))
    if not (due or _awaited_runs().exists()) or _was_covered(scheduler, now):
        return
    for batch in in_batches(due):
        with write_transaction(idle_timeout=5):
            bring_up_to_date(list(batch), to_micros(now))
    with write_transaction(idle_timeout=5):
        _awaited_runs().update(cause=SkipCause.UNKNOWN)


def note_web_outage(now: datetime) -> None:
    """Excuse the silence of runs that were awaited while no web server was up."""
    if (micros := reachable_since(now)) is None:
        return
    since = from_micros(micros)
    exposed = _awaited_runs().filter(Q(started_at__lt=since) | Q(started_at=None, scheduled_for__lte=since))
    if exposed.exists():
        with write_transaction(idle_timeout=5):
            exposed.update(cause=SkipCause.UNKNOWN)


def _awaited_runs() -> QuerySet[Run]:
    """Return the runs that await a report, and whose silence is not excused yet."""
    awaited = Attempt.objects.filter(state=AttemptState.WAITING, waits_for=WaitsFor.REPORT)
    return Run.objects.filter(pk__in=awaited.values("run"), finished_at=None).exclude(cause=SkipCause.UNKNOWN)


def _was_covered(scheduler: str, now: datetime) -> bool:
    others = Process.objects.alive(now).filter(role=ProcessRole.SCHEDULER).exclude(name=scheduler)
    # One that has just been killed still has a fresh heartbeat.
    return any(host != socket.gethostname() or not has_died(name) for name, host in others.values_list("name", "host"))
