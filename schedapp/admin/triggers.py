from datetime import datetime
from itertools import islice
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from schedapp.admin.base import Facts, TeamFilter, choice_filter, link_to, shown_lines, shown_time, shown_yaml
from schedapp.admin.definitions import DefinitionAdmin
from schedapp.admin.forms import DefinitionForm, TriggerForm
from schedapp.engine.access import Actor
from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy.changes import DeployResult
from schedapp.models import Trigger
from schedapp.models.clock import current_time
from schedapp.models.enums import MISSED_LABELS
from schedapp.models.lookup import find_job
from schedapp.models.trigger_status import TriggerStatus
from schedapp.reports.upcoming.fires import Pauses, coming_fires, statuses
from schedapp.spec.problems import InvalidInput, NotFound
from schedapp.web.editor.definition_form import opened_version

_STATUSES = {status.value: status.label for status in TriggerStatus if status != TriggerStatus.DELETED}
_HEALTH = {"failing": Q(failing=True), "flagged": Q(problem__gt="")}


def _with_status(triggers: QuerySet[Trigger], wanted: str) -> QuerySet[Trigger]:
    return triggers.filter(id__any=[key for key, status in statuses(current_time()).items() if status == wanted])


class TriggerAdmin(DefinitionAdmin):
    trigger_key = "pk"
    dashboard_route = "schedapp:trigger"
    list_display = ["full_name", "when", "status", "healthy", "next_fire"]
    list_filter = [
        TeamFilter,
        choice_filter("status", _STATUSES, _with_status),
        choice_filter("health", {key: key.title() for key in _HEALTH}, lambda rows, key: rows.filter(_HEALTH[key])),
        choice_filter("missed", MISSED_LABELS, lambda triggers, policy: triggers.filter(missed=policy)),
    ]
    search_fields = ["name", "job__name", "schedule__name", "schedule__search_text"]
    search_help_text = (
        "A trigger's, job's or schedule's name, an expression in quotes, a zone, or a label as key=value."
    )
    actions = ["run_now", "pause", "resume", "delete"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Trigger]:
        triggers: QuerySet[Trigger] = Trigger.objects.live()
        return triggers.select_related("job", "schedule").order_by("job__name", "name")

    @admin.display(description="Trigger", ordering="job__name")
    def full_name(self, trigger: Trigger) -> str:
        return str(trigger)

    def when(self, trigger: Trigger) -> str:
        if not trigger.is_readable():
            return "Its stored schedule cannot be read."
        return f"{trigger.describe()} ({trigger.schedule.timezone})" if trigger.has_clock else trigger.describe()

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

    def facts(self, trigger: Trigger, actor: Actor) -> Facts:
        now = current_time()
        pauses = Pauses(now)
        fires, status = islice(coming_fires(trigger, now, pauses), 5), pauses.status(trigger, now).label
        facts: Facts = {
            "Job": link_to(trigger.job),
            "When": self.when(trigger),
            "Status": f"{status}. {trigger.problem}" if trigger.problem else status,
            "Next fires": shown_lines(shown_time(fire.starts) for fire in fires),
        }
        if not actor.edits(trigger):
            facts["Definition"] = shown_yaml(trigger.written(), actor, trigger)
        return facts

    def form_for(self, trigger: Trigger | None, data: Any, actor: Actor) -> DefinitionForm:
        if trigger is None:
            return TriggerForm(data, {})
        form = TriggerForm(data, trigger.written(), trigger.version)
        del form.fields["job"]
        return form

    def save(
        self, trigger: Trigger | None, form: DefinitionForm, actor: Actor, now: datetime, confirmed: bool
    ) -> DeployResult:
        try:
            job = trigger.job if trigger else find_job(form.cleaned_data["job"])
        except NotFound as error:
            raise InvalidInput(str(error), "job") from None
        version = opened_version(form.data) if trigger else None
        return edit.save_trigger(job, form.written(), actor, now, trigger=trigger, version=version, confirmed=confirmed)
