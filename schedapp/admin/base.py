"""What the four lists and their pages share: roles, filters, search, and actions that report the engine's answer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.forms import Script
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join

from schedapp.engine.access import Actor, Owned, Role
from schedapp.models import Job, Trigger
from schedapp.models.clock import current_time
from schedapp.models.enums import Door
from schedapp.models.fields import has_label
from schedapp.models.scope import of_teams
from schedapp.reports.catalog.revisions import as_yaml
from schedapp.spec.names import composed
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.wording import counted
from schedapp.web.middleware.stack import as_admin_page, wrapped
from schedapp.web.presenters.teams import filter_choices, narrowed_to

MOST_AT_ONCE = 1000
MOST_NAMED = 20
_Row = TypeVar("_Row", bound=Model)
Facts = dict[str, object]


def actor_of(request: HttpRequest) -> Actor:
    """Our own pages have it already. A project's admin also asks from its other pages, for the list of apps."""
    actor = getattr(request, "actor", None)  # A project may use this name for something else.
    return actor if isinstance(actor, Actor) else Actor.of(request.user, Door.ADMIN)


def shown_time(moment: datetime | None) -> str | None:
    return f"{timezone.localtime(moment):%a %Y-%m-%d %H:%M:%S %Z}" if moment else None


def shown_labels(labels: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in labels.items())


def shown_lines(lines: Iterable[object]) -> str:
    return format_html_join("", "<div>{}</div>", ([line] for line in lines))


def shown_yaml(data: dict[str, Any], actor: Actor, owner: Owned) -> str:
    return format_html("<pre>{}</pre>", as_yaml(data, reveal=actor.edits(owner)))


def link_to(row: Model) -> str:
    url = reverse(f"admin:schedapp_{row._meta.model_name}_change", args=[row.pk])
    return format_html('<a href="{}">{}</a>', url, row)


def links_to_some(triggers: QuerySet[Trigger]) -> str:
    links = [link_to(trigger) for trigger in triggers.select_related("job")[:MOST_NAMED]]
    if more := triggers.count() - len(links):
        links.append(f"and {more:,} more")
    return shown_lines(links)


def triggers_called(term: str) -> QuerySet[Trigger]:
    """Search for `JOB/NAME`, as the lists write a trigger. Either part may be incomplete."""
    job, _, name = composed(term).partition("/")
    return Trigger.objects.filter(job__name__icontains=job.strip(), name__icontains=name.strip())


def choice_filter(
    name: str, labels: Mapping[Any, Any], narrow: Callable[[QuerySet[Any], str], QuerySet[Any]], heading: str = ""
) -> type[admin.SimpleListFilter]:
    """Make a filter that offers the keys of `labels`. `narrow` keeps the rows that match the chosen key."""

    class Filter(admin.SimpleListFilter):
        title, parameter_name = heading or name, name

        def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
            return list(labels.items())

        def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
            if (choice := self.value()) is None:
                return queryset
            return narrow(queryset, choice) if choice in labels else queryset.none()

    return Filter


class TeamFilter(admin.SimpleListFilter):
    """Django leaves out a filter that has no choices."""

    title = parameter_name = "team"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return [choice for choice in filter_choices(request).items() if choice[0]]

    def queryset(self, request: Any, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(of_teams(narrowed_to(request), "team" if queryset.model is Job else "job__team"))


class EngineAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """Read-only as far as Django knows. Whatever changes something is an action or a form that calls the engine."""

    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False
    list_per_page = 50
    has_labels = True
    trigger_key: str  # The field of a trigger that points at one of this list's rows.
    dashboard_route: str  # A row's page in the dashboard.
    dashboard_key = "pk"  # The field of the row that this route takes.

    class Media:
        css = {"all": ["schedapp/admin.css"]}
        js = [Script("schedapp/forms.js", defer=True)]

    def facts(self, row: Any, actor: Actor) -> Facts:
        raise NotImplementedError

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return actor_of(request).role >= Role.NONE

    def has_operate_permission(self, request: HttpRequest) -> bool:
        return actor_of(request).can_operate_some

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_change_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_change_permission(request)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Django would allow `?definition__contains=`, with which a viewer could spell out hidden values."""
        return any(lookup == getattr(known, "parameter_name", None) for known in self.list_filter)

    def get_urls(self) -> list[URLPattern]:
        # Django's history is its own log, which stays empty: ours is the audit log.
        urls = [url for url in super().get_urls() if url.name and not url.name.endswith("_history")]
        return wrapped(urls, as_admin_page)

    def get_actions(self, request: HttpRequest, action_location: Any = None) -> dict[str, Any]:
        since_django_6_1 = [action_location] if action_location else []
        # The site's own actions, such as `delete_selected`, would change rows behind the engine's back.
        actions = super().get_actions(request, *since_django_6_1)
        return {name: action for name, action in actions.items() if name in (self.actions or ())}

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        if self.has_labels and "=" in search_term:
            return queryset.filter(has_label(search_term.strip())), False
        found, may_repeat = super().get_search_results(request, queryset, search_term)
        if "/" in search_term:  # It may also be a zone or an expression, so this adds to what was found.
            found |= queryset.filter(pk__in=triggers_called(search_term).values(self.trigger_key))
        return found, may_repeat

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        if request.method == "POST" or object_id is None:
            return HttpResponse("History is read-only.", status=403, content_type="text/plain")
        return self.record_page(request, self.find(request, object_id))

    def find(self, request: HttpRequest, object_id: str) -> Any:
        row = self.get_object(request, object_id)
        if row is None:
            raise Http404(f"there is no such {self.opts.verbose_name}")
        return row

    def record_page(self, request: HttpRequest, row: Any, **context: Any) -> HttpResponse:
        if row is not None:
            dashboard = reverse(self.dashboard_route, args=[getattr(row, self.dashboard_key)])
            context |= {"row": row, "facts": self.facts(row, actor_of(request)), "dashboard": dashboard}
        return self.page(request, "schedapp/admin/record.html", str(row or f"Add {self.opts.verbose_name}"), **context)

    def page(self, request: HttpRequest, template: str, title: str, **context: Any) -> HttpResponse:
        request.current_app = self.admin_site.name
        return TemplateResponse(
            request, template, self.admin_site.each_context(request) | {"opts": self.opts, "title": title} | context
        )

    def ask_first(
        self, request: HttpRequest, title: str, warning: str, affected: Sequence[object] = ()
    ) -> HttpResponse:
        """Return a page that sends the same request again, with `confirmed`."""
        again = [(name, value) for name, values in request.POST.lists() for value in values if "csrf" not in name]
        context = {"warning": warning, "affected": affected[:MOST_NAMED], "more": len(affected[MOST_NAMED:])}
        return self.page(request, "schedapp/admin/confirm.html", title, again=again, **context)

    def for_each(
        self, request: HttpRequest, rows: Iterable[_Row], change: Callable[[_Row, Actor, datetime], object], verb: str
    ) -> None:
        """Apply `change` to each row, and report. A row that the engine refuses does not stop the others."""
        rows = list(rows)
        if len(rows) > MOST_AT_ONCE:
            messages.error(request, f"Choose at most {MOST_AT_ONCE:,} at once. Nothing was changed.")
            return
        refusals = []
        for row in rows:
            try:
                change(row, actor_of(request), current_time())
            except (InvalidInput, PermissionDenied) as error:
                refusals.append(f"{row}: {error}")
        if done := len(rows) - len(refusals):
            messages.success(request, f"{verb} {counted(done, str(self.opts.verbose_name))}.")
        for refusal in refusals[:5]:
            messages.error(request, refusal)
        if refusals[5:]:
            messages.error(request, f"{len(refusals[5:]):,} more were refused.")
