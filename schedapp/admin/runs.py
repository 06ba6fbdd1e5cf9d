from datetime import timedelta
from functools import partial
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html_join
from django.utils.text import Truncator

from schedapp.admin.base import (
    MOST_AT_ONCE,
    EngineAdmin,
    Facts,
    TeamFilter,
    choice_filter,
    shown_labels,
    shown_time,
    shown_yaml,
    triggers_called,
)
from schedapp.engine.access import Actor
from schedapp.engine.operations.cancel import cancel_run, give_up_run
from schedapp.engine.operations.clear import clear_run
from schedapp.models import Run
from schedapp.models.clock import current_time
from schedapp.models.enums import RunKind, RunState
from schedapp.reports.health.waiting import Waits
from schedapp.reports.history.runs import RunFilter, of_jobs_containing
from schedapp.spec.problems import GIVE_UP_RISK
from schedapp.timetable.durations import format_duration

_NEWEST_FIRST = ("-scheduled_for", "-pk")
_AGES = {"an hour": 1 / 24, "a day": 1, "a week": 7, "a month": 30, "a year": 365}


def _older_than(runs: QuerySet[Run], age: str) -> QuerySet[Run]:
    return runs.filter(scheduled_for__lt=current_time() - timedelta(_AGES[age]))


class _Newest(ChangeList):
    """Only the newest matches, so that counting, sorting and "select all" never walk the whole of history."""

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Run]:
        matches = super().get_queryset(request, exclude_parameters)
        keys = list(matches.order_by(*_NEWEST_FIRST).values_list("pk", flat=True)[:MOST_AT_ONCE])
        newest = Run.objects.filter(pk__any=keys).prefetch_related("job", "trigger")
        return newest.order_by(*matches.query.order_by)


class RunAdmin(EngineAdmin):
    dashboard_route = "schedapp:run"
    list_display = ["id", "job__name", "trigger__name", "shown_state", "kind", "due", "took", "why"]
    list_filter = [
        TeamFilter,
        choice_filter("state", dict(RunState.choices), lambda runs, state: runs & RunFilter(state=state).runs()),
        choice_filter("kind", dict(RunKind.choices), lambda runs, kind: runs.filter(kind=kind)),
        choice_filter("older", {age: f"Over {age} ago" for age in _AGES}, _older_than, "due time"),
    ]
    search_fields = ["job__name"]
    search_help_text = (
        f"A run's id, JOB, JOB/TRIGGER, or a label as key=value. The newest {MOST_AT_ONCE:,} matches are listed."
    )
    ordering = _NEWEST_FIRST
    actions = ["cancel", "give_up", "clear", "clear_failed"]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return _Newest

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Run], search_term: str
    ) -> tuple[QuerySet[Run], bool]:
        term = search_term.strip()
        if not term or "=" in term:
            return super().get_search_results(request, queryset, term)
        if term.isdecimal() and len(term) < 19 and (run := queryset.filter(pk=int(term))).exists():
            return run, False
        if "/" in term:
            return queryset.filter(
                trigger__id__any=list(triggers_called(term).values_list("pk", flat=True)[:MOST_AT_ONCE])
            ), False
        return of_jobs_containing(queryset, term), False

    @admin.display(description="State", ordering="state")
    def shown_state(self, run: Run) -> str:
        return f"{run.state} ×{run.count:,}" if run.count > 1 else run.outcome

    @admin.display(ordering="scheduled_for")
    def due(self, run: Run) -> str | None:
        return shown_time(run.scheduled_for)

    def took(self, run: Run) -> str | None:
        return None if run.duration is None else format_duration(run.duration.total_seconds())

    @admin.display(description="Reason")
    def why(self, run: Run) -> str:
        return Truncator(run.reason).chars(120)

    @admin.action(description="Cancel selected runs", permissions=["operate"])
    def cancel(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        self.for_each(request, runs, cancel_run, "Cancelled")

    @admin.action(description="Give up selected runs that are out of touch", permissions=["operate"])
    def give_up(self, request: HttpRequest, runs: QuerySet[Run]) -> HttpResponse | None:
        if "confirmed" not in request.POST:
            return self.ask_first(request, "Give up what is out of touch in these runs?", GIVE_UP_RISK, list(runs))
        self.for_each(request, runs, give_up_run, "Gave up")
        return None

    @admin.action(description="Clear selected runs: run every step again", permissions=["operate"])
    def clear(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        self.for_each(request, runs, clear_run, "Cleared")

    @admin.action(description="Clear selected runs: run failed steps again", permissions=["operate"])
    def clear_failed(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        self.for_each(request, runs, partial(clear_run, failed_only=True), "Cleared")

    def facts(self, run: Run, actor: Actor) -> Facts:
        attempts = (
            run.attempts.of_steps().order_by("id").values_list("step", "number", "state", "reason")[:MOST_AT_ONCE]
        )
        return {
            "Job": run.job,
            "Trigger": run.trigger and run.trigger.name,
            "State": self.shown_state(run),
            "Reason": Waits(current_time()).reasons([run])[run.pk],
            "Kind": run.kind,
            "Revision": run.revision.number,
            "Due": self.due(run),
            "Interval": f"{shown_time(run.interval_start)} to {shown_time(run.interval_end)}",
            "Started": shown_time(run.started_at),
            "Finished": shown_time(run.finished_at),
            "Labels": shown_labels(run.labels),
            "Settings": run.settings and shown_yaml(run.settings, actor, run),
            "Attempts": format_html_join("", "<div>{}, attempt {}: {}. {}</div>", attempts),
        }
