from datetime import datetime
from itertools import islice
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import F, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from schedapp.admin.base import Facts, choice_filter, link_to, shown_time
from schedapp.admin.definitions import DefinitionAdmin, read_version
from schedapp.admin.forms import DefinitionForm, TriggerForm
from schedapp.engine.access import Actor
from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy.changes import DeployResult
from schedapp.engine.operations.run_now import start_run
from schedapp.models import Trigger
from schedapp.models.clock import current_time
from schedapp.models.lookup import find_job
from schedapp.models.trigger_status import TriggerStatus
from schedapp.reports.catalog.revisions import as_yaml
from schedapp.reports.upcoming.fires import Pauses, coming_fires, statuses
from schedapp.spec.problems import InvalidInput, NotFound

_MISSED = {"latest": "the latest", "skip": "none", "all": "every one"}


class _StatusFilter(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(status, status.label) for status in TriggerStatus if status != TriggerStatus.DELETED]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Trigger]) -> QuerySet[Trigger]:
        if (wanted := self.value()) is None:
            return queryset
        return queryset.filter(id__any=[key for key, status in statuses(current_time()).items() if status == wanted])


class TriggerAdmin(DefinitionAdmin):
    trigger_key = "pk"
    list_display = ["full_name", "when", "status", "healthy", "next_fire"]
    list_filter = [
        _StatusFilter,
        choice_filter("health", {"failing": {"failing": True}, "flagged": {"problem__gt": ""}}),
        choice_filter("missed", {f"run {words}": {"missed": policy} for policy, words in _MISSED.items()}),
    ]
    search_fields = ["name", "job__name", "schedule__name", "schedule__search_text"]
    search_help_text = (
        "A trigger's, job's or schedule's name, an expression in quotes, a zone, or a label as key=value."
    )
    actions = ["run_now", "pause", "resume", "delete"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Trigger]:
        triggers: QuerySet[Trigger] = Trigger.objects.live().annotate(cursor=F("next_fire_at"))
        return triggers.select_related("job", "schedule").order_by("job__name", "name")

    @admin.display(description="Trigger", ordering="job__name")
    def full_name(self, trigger: Trigger) -> str:
        return str(trigger)

    def when(self, trigger: Trigger) -> str:
        if not trigger.is_readable():
            return "Its stored schedule cannot be read."
        spec = trigger.timing().spec
        return f"{spec.describe()} ({spec.timezone})"

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        changes, now = super().get_changelist_instance(request), current_time()
        pauses = Pauses(now)
        for trigger in changes.result_list:
            trigger.status = pauses.status(trigger, now)
        return changes

    def status(self, trigger: Any) -> str:
        return str(trigger.status.label)

    @admin.display(boolean=True, ordering="-failing")
    def healthy(self, trigger: Trigger) -> bool:
        return not (trigger.failing or trigger.problem)

    @admin.action(description="Run selected triggers now", permissions=["operate"])
    def run_now(self, request: HttpRequest, triggers: QuerySet[Trigger]) -> None:
        self.for_each(request, triggers, start_run, "Started")

    def dashboard_url(self, trigger: Trigger) -> str:
        return reverse("schedapp:trigger", args=[trigger.pk])

    def facts(self, trigger: Trigger, actor: Actor) -> Facts:
        now = current_time()
        pauses = Pauses(now)
        fires, status = islice(coming_fires(trigger, now, pauses), 5), pauses.status(trigger, now).label
        facts: Facts = {
            "Job": link_to(trigger.job),
            "When": self.when(trigger),
            "Status": f"{status}. {trigger.problem}" if trigger.problem else status,
            "Next fires": format_html_join("", "<div>{}</div>", ([shown_time(fire.starts)] for fire in fires)),
        }
        if not actor.can_edit:
            facts["Definition"] = format_html("<pre>{}</pre>", as_yaml(trigger.written(), reveal=False))
        return facts

    def form_for(self, trigger: Trigger | None, data: Any) -> DefinitionForm:
        if trigger is None:
            return TriggerForm(data, {}, "")
        form = TriggerForm(data, trigger.written(), str(trigger.job.version))
        del form.fields["job"]
        return form

    def save(
        self, trigger: Trigger | None, form: DefinitionForm, actor: Actor, now: datetime, confirmed: bool
    ) -> DeployResult:
        try:
            job = trigger.job if trigger else find_job(form.cleaned_data["job"])
        except NotFound as error:
            raise InvalidInput(str(error), "job") from None
        version = read_version(form) if trigger else None
        return edit.save_trigger(job, form.written(), actor, now, trigger=trigger, version=version, confirmed=confirmed)
