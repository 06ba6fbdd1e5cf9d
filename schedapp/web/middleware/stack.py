"""Wraps each of our views in what it needs, so that a project lists no middleware and its own pages get none."""

from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial, wraps
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.core.handlers.asgi import ASGIRequest
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver
from django.utils import timezone, translation
from django.utils.cache import patch_vary_headers
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from schedapp.engine.access import Role
from schedapp.models import sql
from schedapp.models.enums import Door
from schedapp.models.privacy.reader import ANYBODY, read_as, read_later
from schedapp.web.middleware.access import Request, View, needs
from schedapp.web.middleware.display_zone import chosen_zone
from schedapp.web.middleware.errors import error_page
from schedapp.web.middleware.long_forms import reading_long_forms
from schedapp.web.middleware.security import add_policy

Pattern = TypeVar("Pattern", bound=URLPattern | URLResolver)


def wrapped(patterns: list[Pattern], wrap: Callable[[View], View]) -> list[Pattern]:
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            wrapped(pattern.url_patterns, wrap)
        else:
            pattern.callback = wrap(pattern.callback)
    return patterns


def as_page(view: View) -> View:
    serve = _served(reading_long_forms(csrf_protect(view if hasattr(view, "role") else _without_a_role)))

    @csrf_exempt  # The check is made above. The project's middleware would read the form first, under its own limit.
    @wraps(serve)
    def page(request: Request, **arguments: Any) -> Any:
        with translation.override(None):  # A locale's decimal comma would end up in charts and links.
            response = serve(request, **arguments)
        add_policy(response)
        return response

    return page


def as_admin_page(view: View) -> View:
    """These keep the site's language and security policy, since they are drawn in its frame."""
    return _served(csrf_protect(needs(Role.VIEWER, Door.ADMIN)(view)))


def as_api_route(view: View) -> View:
    """The API has tokens of its own, and asks the same `Actor.require`."""
    return _served(view)


def as_public(view: View) -> View:
    """Exempt a view from the project's `LoginRequiredMiddleware` and ATOMIC_REQUESTS.

    We check access ourselves, and a transaction as long as the request would hold up the scheduler.
    """
    view.login_required = False  # type: ignore[attr-defined]
    view._non_atomic_requests = set(settings.DATABASES)  # type: ignore[attr-defined]
    return view


def _without_a_role(request: Request, **_: object) -> None:
    raise PermissionDenied("This page names no role.")


def _served(view: View) -> View:
    # Forms and definitions hold secrets, and Django mails a report of each error to a project's ADMINS.
    @sensitive_post_parameters()
    @sensitive_variables()
    @wraps(view)
    def serve(request: Request, **arguments: Any) -> Any:
        with timezone.override(chosen_zone(request)), sql.reading():
            read_as(ANYBODY)  # Until the view's role check has found who is asking.
            try:
                response = view(request, **arguments)
                if isinstance(response, TemplateResponse):
                    response = response.render()  # While the zone is in force.
            except Exception as error:
                if (response := error_page(request, error)) is None:
                    raise
            if response.streaming and sql.reader.get():
                response.streaming_content = read_later(response.streaming_content)
        patch_vary_headers(response, ["HX-Request"])
        response.headers.setdefault("Cache-Control", "private")  # A project may cache its whole site.
        if response.streaming and isinstance(request, ASGIRequest):
            response.streaming_content = _in_a_thread(response.streaming_content)
        return response

    return as_public(serve)


async def _in_a_thread(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django would read a whole log into memory before it sent any."""
    while (chunk := await sync_to_async(partial(next, chunks, None))()) is not None:
        yield chunk
