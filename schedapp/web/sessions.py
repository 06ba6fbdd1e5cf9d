"""Signing in: starting a user's session, however they proved who they are, or saying why not."""

from contextlib import suppress
from ipaddress import ip_address

from django.conf import settings
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import get_token, rotate_token
from django.shortcuts import render
from django.urls import reverse

from schedapp.conf import app_options
from schedapp.engine.access import User
from schedapp.engine.accounts.passwords import note_sign_in
from schedapp.models.account import credential_digest
from schedapp.models.clock import current_time
from schedapp.web.links import first_own_url

_OLD_CSRF_DIGEST = "schedapp_old_csrf_digest"


def start_session(request: HttpRequest, user: User, method: str, then: str = "") -> HttpResponse:
    get_token(request)
    secret = request.META["CSRF_COOKIE"]
    login(request, user, "django.contrib.auth.backends.ModelBackend")
    # The form can be sent again until the next page arrives, and Django's new secret would have that refused.
    request.META["CSRF_COOKIE"], request.session[_OLD_CSRF_DIGEST] = secret, credential_digest(secret)
    note_sign_in(user, method, client_address(request), current_time())
    return HttpResponseRedirect(then or reverse("schedapp:overview"))


def finish_signing_in(request: HttpRequest) -> None:
    """Replace the CSRF secret with the first page of a session."""
    digest = credential_digest(request.META.get("CSRF_COOKIE", ""))
    if request.method == "GET" and request.session.get(_OLD_CSRF_DIGEST) == digest:
        rotate_token(request)


def next_page(request: HttpRequest) -> str:
    """Return the page that the visitor was going to before signing in."""
    return first_own_url([request.POST.get("next") or request.GET.get("next", "")])


def notice(request: HttpRequest, title: str, message: str, status: int) -> HttpResponse:
    """Tell somebody why they were not signed in."""
    return render(request, "schedapp/accounts/notice.html", {"title": title, "message": message}, status=status)


def client_address(request: HttpRequest) -> str | None:
    """Return the client's address. Behind a proxy that is the last forwarded one: a client can forge the others."""
    peer: str | None = request.META.get("REMOTE_ADDR")
    if app_options().public_url:
        with suppress(ValueError):
            source = ip_address(peer or "")
            # This server speaks no TLS, so an https address means that there is a proxy.
            if source.is_loopback or (source.is_private and app_options().public_url.startswith("https:")):
                return str(ip_address(request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()))
    return peer


def locked_out(request: HttpRequest, *_: object) -> HttpResponse:
    seconds = settings.AXES_COOLOFF_TIME.seconds
    message = f"Too many wrong passwords. Try again in {seconds // 60} minutes, or ask an administrator for a reset."
    response = notice(request, "Wait a while", message, 429)
    response["Retry-After"] = seconds
    return response
