"""Which deadlines are unlikely to be met, before they pass. The overview and alerts both ask here, so they agree."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q

from schedapp import page_paths
from schedapp.models import Run
from schedapp.models.fields import SECOND, to_micros
from schedapp.reports.health.deadlines import STAND_INS, Deadlines, Miss, deadline_watches, explain
from schedapp.reports.health.finished_chains import caught_up
from schedapp.reports.health.waiting import Waits
from schedapp.reports.upcoming.chains.chain import Chain
from schedapp.reports.upcoming.chains.links import Links
from schedapp.reports.upcoming.chains.runs import ExpectedRun
from schedapp.reports.upcoming.chains.simulation import Simulation
from schedapp.reports.upcoming.chains.wording import clock, what_it_does
from schedapp.timetable.zones import get_zone

_MOST_DUE_TIMES = 20


@dataclass(frozen=True)
class Risk:
    miss: Miss  # As it would be.
    run: ExpectedRun | None  # The one that comes nearest to meeting it.


def deadline_risks(now: datetime) -> list[Risk]:
    """Return each trigger's first deadline whose due time has come, and that runs of the usual length would miss."""
    links = Links()
    under_way = Run.objects.filter(finished_at=None).values("trigger")
    followers = list({link.trigger_id for link in links.follows}.difference(caught_up(links, now)))
    chosen = deadline_watches().filter(Q(trigger__id__any=followers) | Q(trigger__in=under_way), trigger__active=True)
    triggers = [watch.trigger for watch in chosen]
    deadlines = Deadlines(triggers, now, _MOST_DUE_TIMES)
    if not (pending := [misses for trigger in triggers if (misses := deadlines.pending(trigger))]):
        return []
    chain = Chain({misses[0].trigger.job_id for misses in pending}, links, now)
    simulation = Simulation(chain, to_micros(now), to_micros(max(misses[-1].deadline for misses in pending)))
    by_trigger = defaultdict(list)
    for run in simulation.runs:
        by_trigger[run.trigger.pk if run.trigger else None].append(run)
    risks = []
    for misses in pending:
        trigger = misses[0].trigger
        if chain.crowded.isdisjoint(links.with_upstream([trigger.job_id])):
            found = (_risk(miss, by_trigger[trigger.pk]) for miss in misses)
            risks += list(filter(None, found))[:1]
    return sorted(risks, key=lambda risk: (risk.miss.deadline, risk.miss.trigger.pk))


def _risk(miss: Miss, runs: list[ExpectedRun]) -> Risk | None:
    due, deadline = to_micros(miss.due.at), to_micros(miss.deadline)
    kinds = STAND_INS.get(miss.trigger.automation, ())
    counting = [run for run in runs if run.due == due or (due < run.due <= deadline and run.kind in kinds)]
    if any(run.done and run.done <= deadline for run in counting):
        return None
    return Risk(miss, min(counting, key=lambda run: (run.done is None, run.done or 0), default=None))


def explain_risks(risks: list[Risk], waits: Waits, now: datetime) -> list[tuple[str, str]]:
    """Return, for each, the cause in words and the path of the page to look at."""
    as_things_stand = explain([risk.miss for risk in risks], waits)
    return [
        _explain_delay(risk.miss, risk.run, to_micros(now)) if risk.run and risk.run.done else (cause, risk.miss.path)
        for risk, cause in zip(risks, as_things_stand, strict=True)
    ]


def _explain_delay(miss: Miss, run: ExpectedRun, now: int) -> tuple[str, str]:
    """Name a step that will have to wait, or else the one that the rest are now waiting for."""
    zone, path = get_zone(miss.trigger.timezone), run.critical_path()
    current = next((step for step in reversed(path) if (step.end or 0) >= now), path[0])
    step = next((each for each in path if each.hold and (each.start or 0) > now), current)
    if step.start and step.start < now:
        doing = "waiting for approval" if step.spec.approval else "running"
        cause = f"has been {doing} since {clock(step.start // SECOND * SECOND, now, zone)}"
    elif step.hold:
        cause = what_it_does(step, zone)
    else:
        cause = "is only now starting" if (step.start or 0) - now < 60 * SECOND else "has yet to start"
    done, deadline = (clock(moment, now, zone) for moment in (run.rounded(run.done or 0), to_micros(miss.deadline)))
    stored = step.run.stored or current.run.stored
    link = page_paths.run(stored.pk) if stored else miss.path
    return f"It is expected by {done}, not {deadline}, as {step} {cause}.", link
