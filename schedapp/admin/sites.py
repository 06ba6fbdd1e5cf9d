"""A site of our own: the default one collects users, groups and other tables that roles and audit must guard."""

from typing import Any

from django.contrib.admin.sites import AdminSite
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, URLResolver, path

from schedapp.engine.access import Actor, Role


def actor_of(request: HttpRequest) -> Actor:
    """The access middleware has set it, and has already sent anybody who is not signed in to the login page."""
    actor: Actor = request.actor  # type: ignore[attr-defined]
    return actor


class Site(AdminSite):
    site_header = site_title = "schedapp admin"
    index_title = "Jobs, schedules, triggers and runs"
    index_template = "schedapp/admin/home.html"

    def __init__(self) -> None:
        super().__init__("admin")
        self.disable_action("delete_selected")  # It would delete rows behind the engine's back.

    def has_permission(self, request: HttpRequest) -> bool:
        return actor_of(request).role >= Role.VIEWER

    def get_urls(self) -> list[URLResolver | URLPattern]:
        # Signing out and changing a password belong to the dashboard, which audits them.
        kept = [
            url
            for url in super().get_urls()
            if isinstance(url, URLResolver) or url.name in ("index", "app_list", "jsi18n")
        ]
        return [path("login/", self.login, name="login"), *kept]

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return redirect("admin:index")
