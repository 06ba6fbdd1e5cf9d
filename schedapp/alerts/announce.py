"""Turns findings into messages in the outbox: one for each new trouble, a reminder now and then, a summary for many."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime

from schedapp.alerts.messages import Details, message_about, message_of, summary_of, without_cause
from schedapp.alerts.routing import Route
from schedapp.models import Alert, Incident, Run, Trigger
from schedapp.models.bulk import save_fields
from schedapp.models.enums import Occasion
from schedapp.models.fields import SECOND
from schedapp.reports.health.stalls.stall import Stall

MOST_SENT_SINGLY = 10
_DEADLINES_IN_A_ROW = 3  # Any more that a trigger misses are only reminders.
OF_DEADLINES = (Occasion.DEADLINE, Occasion.DEADLINE_AT_RISK)
_ALWAYS_NEWS = (Occasion.OUTPUT, Occasion.RECOVERED, Occasion.SUCCEEDED, Occasion.APPROVAL)
_Key = tuple[int, int, str, str]  # What makes an incident unique: job, trigger, occasion and audience.


@dataclass
class Finding:
    run: Run
    occasion: Occasion
    route: Route
    stall: Stall | None = None
    incident: Incident | None = None  # What the channel was told before.
    details: Details | None = None  # If these are given, `run` need only name the job and the trigger.
    once_since: datetime | None = None  # No alert is sent if the channel has had one since this time.

    @property
    def key(self) -> _Key:
        return self.run.job_id, self.run.trigger_id or 0, self.occasion, self.route.audience


def placeholder_run(trigger: Trigger) -> Run:
    """Return an unsaved run that names the trigger, for a finding that is about no stored run."""
    return Run(id=0, job=trigger.job, trigger=trigger, labels=trigger.labels)


def only_news(findings: list[Finding], now: datetime) -> list[Finding]:
    """Return the findings that `announce` would send an alert for, without writing anything."""
    incidents = _incidents_of(findings)
    return [found for found in findings if _is_news(found, incidents.get(found.key), now)]


def announce(findings: list[Finding], now: datetime) -> None:
    """Record the findings in incidents, and put an alert in the outbox for news. Call inside `write_transaction`."""
    incidents, changed = _incidents_of(findings), {}
    groups: dict[tuple[str, Occasion], list[Finding]] = defaultdict(list)
    for found in findings:
        is_news = True
        if found.occasion not in _ALWAYS_NEWS:
            is_news = _is_news(found, incidents.get(found.key), now)
            incidents[found.key] = changed[found.key] = _update_incident(found, incidents.get(found.key), is_news, now)
        if is_news:
            groups[found.route.audience, found.occasion].append(found)
    known = [incident for incident in changed.values() if incident.pk]
    save_fields(known, ("run_id", "opened_at", "last_at", "told_at", "count", "recovered_at", "probation"))
    Incident.objects.bulk_create(incident for incident in changed.values() if not incident.pk)
    Alert.objects.bulk_create(alert for group in groups.values() for alert in _alerts_for(group, now))


def _is_news(found: Finding, incident: Incident | None, now: datetime) -> bool:
    if incident and found.once_since and incident.told_at >= found.once_since:
        return False
    if incident is None or incident.recovered_at:
        return True
    if found.occasion in OF_DEADLINES and incident.count < _DEADLINES_IN_A_ROW:
        return True
    if found.occasion in (Occasion.LATE, Occasion.LONG) and found.run.finished_at and incident.run_id == found.run.pk:
        return False  # It was told while it was still going on.
    if found.occasion == Occasion.OUT_OF_TOUCH and found.stall and incident.run_id != found.run.pk:
        return found.stall.since > incident.told_at or _is_reminder_due(found, incident, now)
    return _is_reminder_due(found, incident, now)


def _is_reminder_due(found: Finding, incident: Incident, now: datetime) -> bool:
    return abs((now - incident.told_at).total_seconds()) >= found.route.rule.remind_every


def _update_incident(found: Finding, incident: Incident | None, is_told: bool, now: datetime) -> Incident:
    job_id, trigger_id, occasion, audience = found.key
    at = found.run.finished_at or now
    remind_every = found.route.rule.remind_every
    if incident is None or (incident.recovered_at and (at - incident.recovered_at).total_seconds() >= remind_every):
        incident = Incident(
            pk=incident.pk if incident else None,
            job_id=job_id,
            trigger_id=trigger_id,
            occasion=occasion,
            channel=found.route.channel.name,
            audience=audience,
            opened_at=at,
            last_at=at,
        )
    else:
        found.incident = incident
    if incident.recovered_at:  # It failed again soon after recovering, so the next recovery must last to count.
        incident.recovered_at, incident.probation = None, round(remind_every * SECOND)
    incident.last_at, incident.count = max(incident.last_at, at), incident.count + 1
    if is_told:
        incident.told_at, incident.run_id = now, found.run.pk
    return incident


def _incidents_of(findings: list[Finding]) -> dict[_Key, Incident]:
    incidents = Incident.objects.filter(job_id__in={found.run.job_id for found in findings})
    return {(i.job_id, i.trigger_id, i.occasion, i.audience): i for i in incidents}


def _for_its_channel(found: Finding) -> Finding:
    """A channel outside a job's team is told what happened, and nothing of why."""
    if found.run.job.team_id in (None, found.route.channel.team_id):
        return found
    return replace(found, details=without_cause(found.run, found.details))


def _alerts_for(group: list[Finding], now: datetime) -> list[Alert]:
    route, occasion = group[0].route, group[0].occasion
    group = list(map(_for_its_channel, group))
    if len(group) > MOST_SENT_SINGLY and occasion != Occasion.OUTPUT:
        alerts = [summary_of([(found.run, found.details) for found in group], occasion, now)]
        alerts[0].team_id = route.channel.team_id
    else:
        alerts = [
            message_of(found.run, occasion, found.incident, found.details)
            if found.details
            else message_about(found.run, occasion, found.stall, found.incident, now)
            for found in group
        ]
    for alert in alerts:
        alert.channel, alert.to, alert.occasion = route.channel.name, route.rule.to, occasion
        alert.created_at = alert.next_try_at = now
    return alerts
