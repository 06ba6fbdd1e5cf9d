"""One trigger: when it fires, what it does when things go wrong, and how it has fared."""

from datetime import datetime
from itertools import islice
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from schedapp.engine.access import Role
from schedapp.engine.definitions import edit
from schedapp.engine.scheduling.flags import dismiss_flag
from schedapp.models.clock import current_time
from schedapp.models.enums import PauseCause
from schedapp.models.trigger_status import TriggerStatus
from schedapp.reports.catalog.redact import hidden
from schedapp.reports.health.waiting import Waits
from schedapp.reports.history.backfill_progress import progress_of
from schedapp.reports.history.paused_span import paused_span
from schedapp.reports.history.runs import RunFilter, list_runs
from schedapp.reports.history.usual_times import usual_times
from schedapp.reports.upcoming.fires import Pauses, coming_fires, coming_timetable
from schedapp.spec.parameters import as_text
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.lint import lint
from schedapp.timetable.table import Timetable
from schedapp.timetable.walk import Fire
from schedapp.web.actions import action
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.backfill_links import backfill_url
from schedapp.web.presenters.trigger_rows import trigger_rows
from schedapp.web.views.lookup import trigger_or_404

_FIRES, _RUNS, _BACKFILLS = 8, 10, 5
_MISSED = {
    "latest": "Run the latest",
    "skip": "Run none",
    "all": "Run every one, oldest first",
}
_OVERLAP = {
    "skip": "Skip the new run",
    "queue": "Queue the new run, up to 10",
    "replace": "Replace the old run",
    "allow": "Run both",
    "wait": "The new run waits its turn",
}
_NOT_OVERRIDES = ("name", "description", "missed", "overlap", "max_late", "revision", "labels", "auto_activate")


def _coming(fires: list[Fire], table: Timetable, now: datetime) -> list[tuple[datetime, Fire | None, str]]:
    """List the fires in order of time, and between them the days that a calendar excludes, each with its reason."""
    excluded = islice(table.excluded(to_instant(now), to_instant(fires[-1].due)), _FIRES) if fires else ()
    rows: list[tuple[datetime, Fire | None, str]] = [(f.shown_at, f, f.pause.reason if f.pause else "") for f in fires]
    rows += [
        (to_datetime(day.at), None, f"{'Moved' if day.moved_to else 'Excluded'}: {day.reason}") for day in excluded
    ]
    return sorted(rows, key=lambda row: row[0])


def _lines(value: object) -> list[str]:
    if isinstance(value, dict):
        return [f"{key}: {as_text(item)}" for key, item in value.items()]
    return [as_text(value)]


@needs(Role.VIEWER)
def trigger_page(request: Request, pk: int) -> HttpResponse:
    trigger, now = trigger_or_404(pk, deleted_too=True), current_time()
    pauses, runs = Pauses(now), list_runs(RunFilter(trigger=trigger), _RUNS).runs
    fires = list(islice(coming_fires(trigger, now, pauses, skipped_too=True), _FIRES))
    reasons, span = Waits(now).reasons(runs), paused_span(trigger, now) if trigger.active else None
    definition = trigger.definition if request.actor.can_edit else hidden(trigger.definition)
    context: dict[str, Any] = {
        "now": now,
        "trigger": trigger,
        "row": trigger_rows([pk], now, pauses)[0],
        "is_operable": request.actor.can_operate and not trigger.deleted_at,
        "own_pause": next((pause for pause in pauses.of_trigger(trigger) if pause.cause == PauseCause.PAUSED), None),
        "span": span,
        "span_backfill": span and backfill_url(pk, span.first, span.last),
        "backfills": progress_of(trigger.backfills.order_by("-pk")[:_BACKFILLS]),
        "runs": [(run, reasons[run.pk]) for run in runs],
        "missed": _MISSED[trigger.missed],
        "overlap": _OVERLAP[trigger.overlap],
        "overrides": [(key, _lines(value)) for key, value in definition.items() if key not in _NOT_OVERRIDES],
    }
    if trigger.is_readable() and not trigger.deleted_at:
        timing, usual = trigger.timing(to_instant(now)), usual_times(trigger.job, steps_too=False).run
        findings = lint(coming_timetable(trigger, now, pauses), timing.spec.own_schedule(), to_instant(now), usual)
        context["coming"] = _coming(fires, timing.table, now)
        context["findings"] = [] if context["row"].status == TriggerStatus.ENDED else findings
    return render(request, "schedapp/triggers/trigger.html", context)


@needs(Role.EDITOR)
@action
def delete(request: Request, pk: int) -> HttpResponse:
    trigger = trigger_or_404(pk, deleted_too=True)
    edit.delete(trigger, request.actor, current_time())
    messages.success(request, f"Deleted {trigger}. Its runs are kept.")
    return redirect("schedapp:triggers")


@needs(Role.OPERATOR)
@action
def dismiss(request: Request, pk: int) -> None:
    dismiss_flag(trigger_or_404(pk, deleted_too=True), request.actor, current_time())
