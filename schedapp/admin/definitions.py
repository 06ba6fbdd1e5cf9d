"""Adding, editing, deleting, pausing and resuming, for whatever has triggers or is one."""

from datetime import datetime
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from schedapp.admin.base import EngineAdmin, actor_of, shown_time
from schedapp.admin.forms import DefinitionForm
from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy.changes import DeployResult
from schedapp.engine.operations.run_now import start_run
from schedapp.engine.scheduling.pause import pause_triggers, resume_triggers
from schedapp.models import Job, Trigger
from schedapp.models.clock import current_time
from schedapp.models.job import WITHOUT_FILE
from schedapp.reports.upcoming.chains.impact import impact_of_pausing
from schedapp.reports.upcoming.fires import Pauses
from schedapp.reports.upcoming.soonest import soonest_fires
from schedapp.spec.problems import InvalidInput, NeedsConfirmation
from schedapp.timetable.wording import counted


class DefinitionAdmin(EngineAdmin):
    def form_for(self, row: Any, data: Any, actor: Actor) -> DefinitionForm:
        raise NotImplementedError

    def save(self, row: Any, form: DefinitionForm, actor: Actor, now: datetime, confirmed: bool) -> DeployResult:
        raise NotImplementedError

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        actor = actor_of(request)
        if obj is None:
            return actor.can_edit_some
        return actor.edits(obj) if isinstance(obj, Job | Trigger) else actor.can_edit  # A schedule has no team.

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        page = super().get_changelist_instance(request)
        column, direction = next(iter(page.get_ordering_field_columns().items()), (None, ""))
        if column == page.list_display.index("next_fire"):
            self._sort_by_next_fire(page, descending=direction == "desc")
        fires = self.next_fires([row.pk for row in page.result_list])
        for row in page.result_list:
            row.soonest = fires.get(row.pk)
        return page

    def _sort_by_next_fire(self, page: ChangeList, *, descending: bool) -> None:
        """The database cannot do this, since a next fire depends on pauses. Rows without one come last."""
        keys = list(page.queryset.values_list("pk", flat=True))
        fires = self.next_fires(keys)
        keys = sorted(fires, key=fires.__getitem__, reverse=descending) + [key for key in keys if key not in fires]
        if not (page.show_all and page.can_show_all):
            keys = list(Paginator(keys, page.list_per_page).get_page(page.page_num))
        rows = page.queryset.in_bulk(keys)
        page.result_list = [rows[key] for key in keys]

    def triggers_of(self, rows: QuerySet[Any] | list[int]) -> QuerySet[Trigger]:
        return Trigger.objects.live().filter(**{f"{self.trigger_key}__in": rows})

    def next_fires(self, rows: list[int]) -> dict[int, datetime]:
        """Return each row's soonest fire that no pause will skip, by the row's key."""
        now = current_time()
        return soonest_fires(self.triggers_of(rows), self.trigger_key, now, Pauses(now))

    @admin.display(ordering="pk")  # Only so that Django offers to sort by it: see `_sort_by_next_fire`.
    def next_fire(self, row: Any) -> str | None:
        return shown_time(row.soonest)

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        actor, is_post = actor_of(request), request.method == "POST"
        if is_post or object_id is None:
            actor.require_anywhere(Role.EDITOR)
        row = self.find(request, object_id) if object_id else None
        if not self.has_change_permission(request, row):
            if is_post:
                raise PermissionDenied(f"This needs the editor role over {row}. Ask an administrator for it.")
            return self.record_page(request, row)
        form = self.form_for(row, request.POST if is_post else None, actor)
        if form.is_valid():
            try:
                result = self.save(row, form, actor, current_time(), "confirmed" in request.POST)
            except NeedsConfirmation as error:
                return self.ask_first(request, "Start these runs?", str(error))
            except InvalidInput as error:
                form.refuse(error)
            else:
                messages.success(request, _saved(form.cleaned_data["name"], result))
                return redirect(f"admin:schedapp_{self.opts.model_name}_changelist")
        return self.record_page(request, row, form=form, from_file=row and row.source not in WITHOUT_FILE)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        actor_of(request).require_anywhere(Role.EDITOR)
        rows = self.model.objects.filter(pk=self.find(request, object_id).pk)
        return self.delete(request, rows) or redirect(f"admin:schedapp_{self.opts.model_name}_changelist")

    @admin.action(description="Delete selected %(verbose_name_plural)s", permissions=["delete"])
    def delete(self, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse | None:
        if "confirmed" in request.POST:
            self.for_each(request, rows, edit.delete, "Deleted")
            return None
        triggers = self.triggers_of(rows).order_by("job__name", "name")
        count = rows.count()
        subject = rows.get() if count == 1 else f"{count:,} {self.opts.verbose_name_plural}"
        warning = "Run history stays."
        if names := [f"{job}/{name}" for job, name in triggers.values_list("job__name", "name")]:
            warning += " These triggers are deleted, and their unstarted runs cancelled:"
        return self.ask_first(request, f"Delete {subject}?", warning, names)

    @admin.action(description="Run selected %(verbose_name_plural)s now", permissions=["operate"])
    def run_now(self, request: HttpRequest, rows: QuerySet[Any]) -> None:
        self.for_each(request, rows, start_run, "Started")

    @admin.action(description="Pause selected %(verbose_name_plural)s", permissions=["operate"])
    def pause(self, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse | None:
        triggers, now = self.triggers_of(rows).only("pk"), current_time()
        ids = triggers.values_list("pk", flat=True)
        if "confirmed" not in request.POST and (hits := impact_of_pausing(dict.fromkeys(ids), now)):
            effects = [f"{hit.trigger}: {hit.effect}" for hit in hits]
            return self.ask_first(request, "Pause anyway?", "This would hit:", effects)
        messages.success(request, f"Paused {counted(pause_triggers(triggers, actor_of(request), now), 'trigger')}.")
        return None

    @admin.action(description="Resume selected %(verbose_name_plural)s", permissions=["operate"])
    def resume(self, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse | None:
        triggers, confirmed = self.triggers_of(rows).only("pk"), "confirmed" in request.POST
        try:
            count = resume_triggers(triggers, actor_of(request), current_time(), confirmed=confirmed)
        except NeedsConfirmation as error:
            return self.ask_first(request, "Start these runs?", str(error))
        messages.success(request, f"Resumed {counted(count, 'trigger')}. Paused time is not replayed.")
        return None


def _saved(name: str, result: DeployResult) -> str:
    if not result.changes:
        return f"Nothing changed in {name}."
    words = " ".join([f"Saved {name}.", *result.notices])
    if count := result.starts_at_once:
        words += f" {count:,} {'run starts' if count == 1 else 'runs start'} at once."
    fires = [change.next_run_at for change in result.changes if change.next_run_at]
    return f"{words} Next fire: {shown_time(min(fires))}." if fires else words
