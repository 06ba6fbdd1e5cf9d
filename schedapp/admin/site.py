"""The admin site of a standalone installation."""

from django.contrib.admin.sites import AdminSite
from django.http import HttpRequest
from django.urls import URLPattern, URLResolver, path
from django.views.generic import RedirectView

from schedapp.admin import register
from schedapp.admin.base import actor_of
from schedapp.engine.access import Role
from schedapp.web.middleware.stack import as_admin_page, wrapped


class Site(AdminSite):
    """The default site would collect users, groups and other tables that roles and the audit log must guard."""

    site_header = site_title = "schedapp admin"
    index_title = "Jobs, schedules, triggers and runs"
    index_template = "schedapp/admin/home.html"

    def has_permission(self, request: HttpRequest) -> bool:
        return actor_of(request).role >= Role.NONE

    def get_urls(self) -> list[URLResolver | URLPattern]:
        urls = super().get_urls()
        # Signing out and changing a password belong to the dashboard, which audits them.
        own = [url for url in urls if isinstance(url, URLPattern) and url.name in ("index", "app_list", "jsi18n")]
        own.append(path("login/", RedirectView.as_view(pattern_name="admin:index"), name="login"))
        return [*wrapped(own, as_admin_page), *(url for url in urls if isinstance(url, URLResolver))]


site = Site("admin")
register(site)
