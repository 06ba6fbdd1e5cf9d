"""Tells of triggers that cannot see their files. Those make no run, so no run would ever be late."""

from datetime import datetime

from schedapp import page_paths
from schedapp.alerts.announce import Finding, announce, only_news, placeholder_run
from schedapp.alerts.messages import Details, local_time
from schedapp.alerts.routing import Router
from schedapp.engine.transactions import write_transaction
from schedapp.models import Incident, Watch
from schedapp.models.enums import Occasion, PauseCause
from schedapp.models.pauses import current_pauses
from schedapp.reports.health.watches import watch_statuses


def tell_of_unwatched_files(router: Router, now: datetime) -> None:
    """Alert the channels that hear of late runs, once the problem has lasted their `late_after` outside maintenance."""
    if not (stored := dict(Watch.objects.values_list("pk", "failing_since"))):
        return
    pauses = list(current_pauses(now).filter(cause=PauseCause.MAINTENANCE, start__lte=now))
    failing, findings = [], []
    for status in watch_statuses(now, trigger__active=True):
        trigger = status.trigger
        if not status.problem or any(pause.applies_to(trigger.pk, trigger.job_id, trigger.labels) for pause in pauses):
            continue
        failing.append(trigger.pk)
        since, run = stored.get(trigger.pk) or now, placeholder_run(trigger)
        body = f"{status.problem}\nNoticed at {local_time(run, since)}."
        details = Details(body, page_paths.trigger(trigger.pk))
        for route in router.of_run(run, Occasion.LATE):
            if abs(now - since).total_seconds() > route.rule.late_after:
                findings.append(Finding(run, Occasion.UNWATCHED, route, details=details))
    with write_transaction():
        Watch.objects.filter(trigger__id__any=failing, failing_since=None).update(failing_since=now)
        Watch.objects.filter(failing_since__isnull=False).exclude(pk__in=failing).update(failing_since=None)
        Incident.objects.filter(occasion=Occasion.UNWATCHED).exclude(trigger_id__in=failing).delete()
        announce(only_news(findings, now), now)
