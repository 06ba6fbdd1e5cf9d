"""Tells of missed and unlikely deadlines. `DeadlineWatch` stores how far they were judged, so none is told twice."""

from datetime import UTC, datetime

from schedapp.alerts.announce import OF_DEADLINES, Finding, announce, only_news, placeholder_run
from schedapp.alerts.messages import Details, local_time
from schedapp.alerts.routing import Router
from schedapp.engine.transactions import write_transaction
from schedapp.models import DeadlineWatch, Incident, Run
from schedapp.models.bulk import save_fields
from schedapp.models.enums import Occasion
from schedapp.models.pauses import SMALL_SETBACK
from schedapp.reports.health.deadline_risks import deadline_risks, explain_risks
from schedapp.reports.health.deadlines import Deadlines, Miss, deadline_watches, explain
from schedapp.reports.health.waiting import Waits
from schedapp.timetable.wording import counted

_BATCH = 500
_MOST_DUE_TIMES = 2000


def tell_of_deadlines(router: Router, now: datetime) -> None:
    while due := list(deadline_watches().filter(next_at__lte=now).order_by("next_at")[:_BATCH]):
        deadlines = Deadlines([watch.trigger for watch in due], now, _MOST_DUE_TIMES)
        read = {watch.pk: watch.judged_until for watch in due}
        missed, met = [], set()
        for watch in due:
            misses, was_met = deadlines.judge(watch.trigger, watch.judged_until)
            missed += [misses] if misses else []
            met |= {watch.trigger_id} if was_met else set()
            watch.judged_until, watch.next_at = now, deadlines.next_deadline(watch.trigger)
        findings = _findings(router, missed, now)
        with write_transaction():
            # Another scheduler may have been quicker, or a deploy may have changed the deadline.
            stored = DeadlineWatch.objects.filter(pk__any=list(read)).values_list("pk", "trigger", "judged_until")
            ours = {trigger_id for key, trigger_id, until in stored if until == read[key]}
            save_fields([watch for watch in due if watch.trigger_id in ours], ("judged_until", "next_at"))
            incidents = Incident.objects.filter(occasion__in=OF_DEADLINES, recovered_at=None)
            incidents.filter(trigger_id__any=list(met & ours)).update(recovered_at=now, count=0)
            announce([found for found in findings if found.run.trigger_id in ours], now)


def follow_clock_back(now: datetime) -> None:
    """A clock that was far ahead must not silence every deadline until that time comes again."""
    ahead = DeadlineWatch.objects.filter(judged_until__gt=now + SMALL_SETBACK)
    ahead.filter(since__gt=now).update(since=now)
    ahead.update(judged_until=now, next_at=now)


def warn_of_deadlines(router: Router, now: datetime) -> None:
    """Tell once of each deadline that has become unlikely."""
    if DeadlineWatch.objects.exists() and (news := {found.key for found in only_news(_warnings(router, now), now)}):
        # A run that ends between two queries can seem to have vanished, so a warning must be found twice.
        confirmed = [found for found in _warnings(router, now) if found.key in news]
        with write_transaction():
            announce(only_news(confirmed, now), now)


def _warnings(router: Router, now: datetime) -> list[Finding]:
    findings = []
    if risks := deadline_risks(now):
        for risk, (cause, path) in zip(risks, explain_risks(risks, Waits(now, UTC), now), strict=True):
            run, occasion = placeholder_run(risk.miss.trigger), Occasion.DEADLINE_AT_RISK
            details = Details(f"{cause}\n{_times(run, risk.miss)}", path)
            for route in router.of_run(run, occasion):
                findings.append(Finding(run, occasion, route, details=details, once_since=risk.miss.due.at))
    return findings


def _times(run: Run, miss: Miss) -> str:
    return f"Due {local_time(run, miss.due.at)}, to succeed by {local_time(run, miss.deadline)}."


def _findings(router: Router, missed: list[list[Miss]], now: datetime) -> list[Finding]:
    """Deadlines of one trigger that are found together, as after an outage, make one alert about the latest."""
    findings = []
    for misses, cause in zip(missed, explain([misses[-1] for misses in missed], Waits(now, UTC)), strict=True):
        miss, run = misses[-1], placeholder_run(misses[-1].trigger)
        times = _times(run, miss)
        if len(misses) > 1:
            times += f" {counted(len(misses) - 1, 'earlier due time')} also missed the deadline."
        details = Details(f"{cause}\n{times}", miss.path)
        routes = [route for route in router.of_run(run, Occasion.DEADLINE) if miss.deadline >= route.channel.created_at]
        findings += [Finding(run, Occasion.DEADLINE, route, details=details) for route in routes]
    return findings
