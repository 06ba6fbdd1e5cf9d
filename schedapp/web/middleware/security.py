"""The content security policy."""

from collections.abc import Callable
from functools import cache
from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.templatetags.static import static

_POLICY = "default-src {own}; img-src {own} data:; object-src 'none'; base-uri 'none'; frame-ancestors 'none'"


def add_policy(response: HttpResponseBase) -> None:
    if "Content-Security-Policy" not in response:
        response["Content-Security-Policy"] = _policy()


@cache
def _policy() -> str:
    static_host = urlsplit(static("schedapp/app.js")).netloc  # A project may serve its static files from a CDN.
    return _POLICY.format(own=f"'self' {static_host}".strip())


def content_security_policy(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        add_policy(response := respond(request))
        return response

    return middleware
