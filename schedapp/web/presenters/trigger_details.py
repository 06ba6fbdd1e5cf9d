"""What a trigger's own page shows."""

from datetime import datetime
from itertools import islice
from typing import Any

from schedapp.engine.access import Actor
from schedapp.models import Trigger
from schedapp.models.enums import MISSED_LABELS, PauseCause
from schedapp.models.job import WITHOUT_FILE
from schedapp.models.queries.estimates import pool_users
from schedapp.models.trigger_status import TriggerStatus, has_ended
from schedapp.reports.catalog.redact import hidden
from schedapp.reports.health.waiting import Waits
from schedapp.reports.health.watches import watch_of
from schedapp.reports.history.backfill_progress import progress_of
from schedapp.reports.history.lineage import followed_jobs
from schedapp.reports.history.paused_span import paused_span
from schedapp.reports.history.runs import RunFilter, list_runs
from schedapp.reports.history.usual_times import usual_duration
from schedapp.reports.history.work_so_far import add_work_so_far
from schedapp.reports.upcoming.chains.estimate import estimate
from schedapp.reports.upcoming.chains.links import Links
from schedapp.reports.upcoming.fires import Pauses, coming_fires, coming_timetable
from schedapp.spec.events import AFTER, BY_HAND, BY_SCHEDULE, EVENT_KEYS, FILES, WEBHOOK
from schedapp.spec.parameters import as_text
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.lint import lint
from schedapp.timetable.table import Timetable
from schedapp.timetable.walk import Fire
from schedapp.web.links import backfill_url
from schedapp.web.middleware.display_zone import shown_zone
from schedapp.web.presenters.trigger_rows import trigger_rows
from schedapp.web.presenters.webhook import webhook_panel

_FIRES, _RUNS, _BACKFILLS = 8, 10, 5
_EXISTING_FILES = 10
_LEAST_ESTIMATED_SECONDS = 60  # A quicker job gets an estimate only if it has a chain or a deadline.
_OVERLAP = {
    "skip": "Skip the new run",
    "queue": "Queue the new run, up to 10",
    "replace": "Replace the old run",
    "allow": "Run both",
    "wait": "The new run waits its turn",
}
# Every other key of a trigger's definition is listed as an override.
_NOT_OVERRIDES = (
    *("name", "description", "missed", "overlap", "max_late", "revision", "labels", "auto_activate", "deadline"),
    *EVENT_KEYS,
)


def trigger_details(trigger: Trigger, actor: Actor, now: datetime) -> dict[str, Any]:
    """Return the context for triggers/trigger.html."""
    pauses, runs = Pauses(now), list_runs(RunFilter(trigger=trigger), _RUNS).runs
    fires = list(islice(coming_fires(trigger, now, pauses, skipped_too=True), _FIRES))
    add_work_so_far(runs, now)
    reasons, span = Waits(now).reasons(runs), paused_span(trigger, now) if trigger.active else None
    definition = trigger.definition if actor.edits(trigger) else hidden(trigger.definition)
    context: dict[str, Any] = {
        "trigger": trigger,
        "row": trigger_rows([trigger.pk], now, pauses)[0],
        "is_operable": actor.operates(trigger) and not trigger.deleted_at,
        "can_fire": trigger.anchor is not None and trigger.automation != BY_HAND and not has_ended(trigger),
        "own_pause": next((pause for pause in pauses.of_trigger(trigger) if pause.cause == PauseCause.PAUSED), None),
        "is_from_file": trigger.source not in WITHOUT_FILE,
        "span": span,
        "span_backfill": span and backfill_url(trigger.pk, span.first, span.last),
        "backfills": progress_of(trigger.backfills.order_by("-pk")[:_BACKFILLS]),
        "runs": [(run, reasons[run.pk]) for run in runs],
        "missed": MISSED_LABELS[trigger.missed],
        "overlap": _OVERLAP[trigger.overlap],
        "overrides": [(key, _lines(value)) for key, value in definition.items() if key not in _NOT_OVERRIDES],
    }
    if trigger.deleted_at:
        return context
    if trigger.automation == AFTER:
        context["followed"] = followed_jobs(trigger)
    if trigger.has_clock and trigger.is_readable():
        timing, usual = trigger.timing(to_instant(now)), usual_duration(trigger.job)
        findings = lint(coming_timetable(trigger, now, pauses), timing.spec.own_schedule(), to_instant(now), usual)
        context["coming"] = _coming(fires, timing.table, now)
        context["fetches_estimate"] = trigger.active and (usual or 0) >= _LEAST_ESTIMATED_SECONDS
        context["findings"] = [] if context["row"].status == TriggerStatus.ENDED else findings
    if trigger.automation == WEBHOOK:
        context["webhook"] = webhook_panel(trigger, actor)
    if trigger.automation == FILES:
        context["watch"], context["existing_files"] = watch_of(trigger, now, _EXISTING_FILES)
    if context["can_fire"] and trigger.automation in (BY_SCHEDULE, AFTER):
        links = Links()
        context["is_linked"] = trigger.job_id in links.job_ids
        if context["is_linked"] or trigger.deadline:
            upstream = links.with_upstream([trigger.job_id])
            if any(users & upstream for users in pool_users().values()):
                context["fetches_estimate"] = True  # Simulating a busy pool's other jobs can take a second.
            else:
                context["estimate"] = estimate(trigger, now, shown_zone(), links)
    return context


def _coming(fires: list[Fire], table: Timetable, now: datetime) -> list[tuple[datetime, Fire | None, str]]:
    """List the fires in order of time, and between them the days that a calendar excludes, each with its reason."""
    excluded = islice(table.excluded(to_instant(now), to_instant(fires[-1].due)), _FIRES) if fires else ()
    rows: list[tuple[datetime, Fire | None, str]] = [(f.due, f, f.pause.reason if f.pause else "") for f in fires]
    rows += [
        (to_datetime(day.at), None, f"{'Moved' if day.moved_to else 'Excluded'}: {day.reason}") for day in excluded
    ]
    return sorted(rows, key=lambda row: row[0])


def _lines(value: object) -> list[str]:
    if isinstance(value, dict):
        return [f"{key}: {as_text(item)}" for key, item in value.items()]
    return [as_text(value)]
