"""Every page names the role that it needs. One that names none is refused to everybody."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from schedapp.engine.access import Actor, Role
from schedapp.models.clock import current_time
from schedapp.models.enums import Door

View = TypeVar("View", bound=Callable[..., Any])
_METHODS = ("GET", "HEAD", "POST", "OPTIONS")  # Or a DELETE would get a page, and seem to have worked.


class Request(HttpRequest):
    """A request as pages get it."""

    actor: Actor
    htmx: HtmxDetails
    now: datetime  # Read once, since on PostgreSQL each reading of the clock is a query.


def needs(role: Role) -> Callable[[View], View]:
    """Mark a view with the role that it needs. `Role.NOBODY` makes it public."""

    def mark(view: View) -> View:
        view.role = role  # type: ignore[attr-defined]
        return view

    return mark


class AccessMiddleware(MiddlewareMixin):
    def process_view(self, request: Request, view: Callable[..., Any], *_: object) -> HttpResponse | None:
        namespace = request.resolver_match.namespace if request.resolver_match else ""
        if namespace == "schedapp:api":
            return None  # It has tokens of its own, and asks the same `Actor.require`.
        role = Role.VIEWER if namespace == "admin" else getattr(view, "role", None)
        if role is None:
            raise PermissionDenied("This page names no role.")
        request.actor = Actor.of(request.user, Door.ADMIN if namespace == "admin" else Door.PAGE)
        if role and not request.user.is_authenticated:
            if request.htmx:  # Or the login form would be swapped into a corner of the page.
                page = request.htmx.current_url_abs_path or reverse("schedapp:overview")
                return HttpResponseClientRedirect(redirect_to_login(page).url)
            return redirect_to_login(request.get_full_path())
        request.actor.require(role)
        request.now = current_time()
        return None if request.method in _METHODS else HttpResponseNotAllowed(_METHODS)
