from datetime import datetime
from typing import Any

from django.contrib import admin
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from schedapp.admin.base import Facts, choice_filter, links_to_some, shown_time
from schedapp.admin.definitions import DefinitionAdmin
from schedapp.admin.forms import DefinitionForm, ScheduleForm
from schedapp.engine.access import Actor
from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy.changes import DeployResult
from schedapp.models import Schedule, Trigger
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleSpec
from schedapp.web.editor.definition_form import opened_version

_KINDS = {"shared": "Shared", "private": "Private"}


class ScheduleAdmin(DefinitionAdmin):
    trigger_key = "schedule_id"
    has_labels = False
    dashboard_route, dashboard_key = "schedapp:schedule-edit", "uuid"
    list_display = ["title", "when", "trigger_count", "next_fire"]
    list_filter = [
        choice_filter("kind", _KINDS, lambda schedules, kind: schedules.filter(name__isnull=kind == "private"))
    ]
    search_fields = ["name", "description", "search_text"]
    search_help_text = "A name, a description, a zone, or an expression in quotes."
    actions = ["pause", "resume", "delete"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Schedule]:
        live = Trigger.objects.live()
        own = live.filter(schedule=OuterRef("pk"))
        schedules: QuerySet[Schedule] = (
            Schedule.objects.filter(Q(name__isnull=False) | Q(pk__in=live.values("schedule")))
            .annotate(
                live_triggers=Subquery(own.values("schedule").annotate(count=Count("pk")).values("count")),
                owner_job=Subquery(own.values("job__name")[:1]),
                owner=Subquery(own.values("name")[:1]),
            )
            .order_by("-pk")
        )
        return schedules

    @admin.display(description="Schedule", ordering="name")
    def title(self, schedule: Any) -> str:
        return schedule.name or f"Private to {schedule.owner_job}/{schedule.owner}"

    def when(self, schedule: Schedule) -> str:
        try:
            spec = ScheduleSpec.parse(schedule.definition)
        except InvalidInput:
            return "It cannot be read."
        return f"{spec.describe()} ({spec.timezone})"

    @admin.display(description="Triggers", ordering="live_triggers")
    def trigger_count(self, schedule: Any) -> int:
        return schedule.live_triggers or 0

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        if object_id and (schedule := self.find(request, object_id)).name is None:
            return redirect("admin:schedapp_trigger_change", schedule.triggers.get(deleted_at=None).pk)
        return super().changeform_view(request, object_id)

    def facts(self, schedule: Schedule, actor: Actor) -> Facts:
        return {
            "Id": schedule.uuid,
            "Source": schedule.source,
            "When": self.when(schedule),
            "Next fire": shown_time(self.next_fires([schedule.pk]).get(schedule.pk)),
            "Triggers": links_to_some(schedule.triggers.filter(deleted_at=None)),
        }

    def form_for(self, schedule: Schedule | None, data: Any, actor: Actor) -> DefinitionForm:
        if schedule is None:
            return ScheduleForm(data, {})
        return ScheduleForm(data, schedule.written(), schedule.version)

    def save(
        self, schedule: Schedule | None, form: DefinitionForm, actor: Actor, now: datetime, confirmed: bool
    ) -> DeployResult:
        old_name, version = (schedule.name, opened_version(form.data)) if schedule else (None, None)
        data = form.written()
        return edit.save_shared("schedules", data, actor, now, old_name=old_name, version=version, confirmed=confirmed)
