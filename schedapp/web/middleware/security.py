"""What guards every request: the content security policy and the throttling of sign-ins."""

from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from schedapp.web.notices import notice

POLICY = "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; frame-ancestors 'none'"


def content_security_policy(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return middleware


def client_address(request: HttpRequest) -> str | None:
    """Return the client's address. Behind a proxy that is the last forwarded one: a client can forge the others."""
    peer: str | None = request.META.get("REMOTE_ADDR")
    if settings.SCHEDAPP_PUBLIC_URL:
        with suppress(ValueError):
            source = ip_address(peer or "")
            # This server speaks no TLS, so an https address means that there is a proxy.
            if source.is_loopback or (source.is_private and settings.SCHEDAPP_PUBLIC_URL.startswith("https:")):
                return str(ip_address(request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()))
    return peer


def locked_out(request: HttpRequest, *_: object) -> HttpResponse:
    seconds = settings.AXES_COOLOFF_TIME.seconds
    message = f"Too many wrong passwords. Try again in {seconds // 60} minutes, or ask an administrator for a reset."
    response = notice(request, "Wait a while", message, 429)
    response["Retry-After"] = seconds
    return response
