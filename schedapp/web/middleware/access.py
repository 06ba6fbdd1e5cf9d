"""Every page names the role that it needs. One that names none is refused to everybody."""

from collections.abc import Callable
from datetime import datetime
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from schedapp.engine.access import Actor, Role
from schedapp.models.clock import current_time
from schedapp.models.enums import Door
from schedapp.sign_in import sign_in_url
from schedapp.web.sessions import finish_signing_in
from schedapp.web.submissions import answer_once

View = Callable[..., Any]
_METHODS = ("GET", "HEAD", "POST", "OPTIONS")  # Or a DELETE would get a page, and seem to have worked.


class Request(HttpRequest):
    """A request as pages get it."""

    actor: Actor
    htmx: HtmxDetails
    now: datetime  # Read once, since on PostgreSQL each reading of the clock is a query.


class _NotSignedIn(Exception):
    """Raised in place of a redirect, which `answer_once` would store as the answer to a form that had acted."""


def needs(role: Role, door: Door = Door.PAGE) -> Callable[[View], View]:
    """Make a view a page for `role`, whose forms act once. `Role.NOBODY` makes it public."""

    def decorate(view: View) -> View:
        @wraps(view)
        def page(request: Request, *args: Any, **kwargs: Any) -> HttpResponse:
            # A repeat is answered before the role is checked, since the first request may have replaced the session.
            try:
                return answer_once(request, lambda: _admit(request, role, door) or view(request, *args, **kwargs))
            except _NotSignedIn:
                return _to_sign_in(request)

        page.role = role  # type: ignore[attr-defined]
        return page

    return decorate


def _admit(request: Request, role: Role, door: Door) -> HttpResponse | None:
    """Prepare the request for its view, or return the answer that turns it away."""
    request.htmx, request.actor = HtmxDetails(request), Actor.of(request.user, door)
    request.actor.start_reading()
    if role and not request.user.is_authenticated:
        raise _NotSignedIn
    request.actor.require_anywhere(role)
    request.now = current_time()
    finish_signing_in(request)
    return None if request.method in _METHODS else HttpResponseNotAllowed(_METHODS)


def _to_sign_in(request: Request) -> HttpResponse:
    if request.htmx:  # Or the login form would be swapped into a corner of the page.
        page = request.htmx.current_url_abs_path or reverse("schedapp:overview")
        return HttpResponseClientRedirect(redirect_to_login(page, sign_in_url()).url)
    return redirect_to_login(request.get_full_path(), sign_in_url())
