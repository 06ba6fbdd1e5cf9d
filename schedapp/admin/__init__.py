"""Django's admin. Like the dashboard, it parses, calls `engine` or `reports`, and renders. It saves no model itself."""

from django.contrib.admin.sites import AdminSite
from django.http import HttpRequest
from django.urls import URLPattern, URLResolver, path
from django.views.generic import RedirectView

from schedapp.admin.base import actor_of
from schedapp.admin.jobs import JobAdmin
from schedapp.admin.runs import RunAdmin
from schedapp.admin.schedules import ScheduleAdmin
from schedapp.admin.triggers import TriggerAdmin
from schedapp.engine.access import Role
from schedapp.models import Job, Run, Schedule, Trigger
from schedapp.models.enums import Door
from schedapp.web.middleware.access import View, needs


class Site(AdminSite):
    """The default site would collect users, groups and other tables that roles and the audit log must guard."""

    site_header = site_title = "schedapp admin"
    index_title = "Jobs, schedules, triggers and runs"
    index_template = "schedapp/admin/home.html"

    def __init__(self) -> None:
        super().__init__("admin")
        self.disable_action("delete_selected")  # It would delete rows behind the engine's back.

    def has_permission(self, request: HttpRequest) -> bool:
        return actor_of(request).role >= Role.VIEWER

    def admin_view(self, view: View, cacheable: bool = False) -> View:  # type: ignore[override]
        return needs(Role.VIEWER, Door.ADMIN)(super().admin_view(view, cacheable))

    def get_urls(self) -> list[URLResolver | URLPattern]:
        # Signing out and changing a password belong to the dashboard, which audits them.
        kept = [
            url
            for url in super().get_urls()
            if isinstance(url, URLResolver) or url.name in ("index", "app_list", "jsi18n")
        ]
        to_index = self.admin_view(RedirectView.as_view(pattern_name="admin:index"))
        return [path("login/", to_index, name="login"), *kept]


site = Site()
site.register(Job, JobAdmin)
site.register(Schedule, ScheduleAdmin)
site.register(Trigger, TriggerAdmin)
site.register(Run, RunAdmin)
