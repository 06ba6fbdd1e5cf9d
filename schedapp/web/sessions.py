"""Starts a user's session, however they proved who they are."""

from django.contrib.auth import login
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse

from schedapp.engine.accounts.passwords import note_sign_in
from schedapp.models.clock import current_time
from schedapp.web.links import first_own_url
from schedapp.web.middleware.security import client_address


def start_session(request: HttpRequest, user: User, method: str, then: str = "") -> HttpResponse:
    login(request, user, "django.contrib.auth.backends.ModelBackend")
    note_sign_in(user, method, client_address(request), current_time())
    return HttpResponseRedirect(then or reverse("schedapp:overview"))


def next_page(request: HttpRequest) -> str:
    """Return the page that the visitor was going to before signing in."""
    return first_own_url([request.POST.get("next") or request.GET.get("next", "")])
