"""Starts a user's session, however they proved who they are."""

from django.contrib.auth import login
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.http import url_has_allowed_host_and_scheme

from schedapp.engine.accounts.passwords import note_sign_in
from schedapp.models.clock import current_time
from schedapp.web.middleware.security import client_address


def start_session(request: HttpRequest, user: User, method: str, then: str = "/") -> HttpResponse:
    login(request, user, "django.contrib.auth.backends.ModelBackend")
    note_sign_in(user, method, client_address(request), current_time())
    return HttpResponseRedirect(then)


def next_page(request: HttpRequest) -> str:
    """Where the visitor was going, if that is on this site."""
    place = request.POST.get("next") or request.GET.get("next", "")
    is_ours = place.startswith("/") and place.isprintable() and url_has_allowed_host_and_scheme(place, None)
    return place if is_ours else "/"
