"""Signing in and out, the first administrator, and links that set a password."""

from contextlib import suppress

from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.contrib.auth.views import LogoutView
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from schedapp.engine.access import Role
from schedapp.engine.accounts.first_admin import create_first_admin, is_setup_token
from schedapp.engine.accounts.passwords import use_link, user_for_link
from schedapp.engine.accounts.users import administrators, find_user
from schedapp.models.clock import current_time
from schedapp.spec.problems import InvalidInput, NotFound
from schedapp.web.forms.refusals import by_field
from schedapp.web.middleware.access import Request, needs
from schedapp.web.sessions import next_page, start_session

sign_out = needs(Role.NOBODY)(LogoutView.as_view())


@needs(Role.NOBODY)
@never_cache
def sign_in(request: Request) -> HttpResponse:
    name, password = request.POST.get("username", "").strip()[:150], request.POST.get("password", "")
    if name and name.isprintable() and password:
        with suppress(NotFound):
            name = find_user(name).username  # Or each spelling of one name would get its own share of guesses.
        if isinstance(user := authenticate(request, username=name, password=password), User):
            return start_session(request, user, "password", next_page(request))
    context = {
        "next": next_page(request),
        "is_refused": request.method == "POST",
        "has_oidc": bool(settings.SCHEDAPP_OIDC),
        "has_admin": administrators().exists(),
    }
    return render(request, "schedapp/accounts/login.html", context)


@needs(Role.NOBODY)
@never_cache
def setup(request: Request) -> HttpResponse:
    token, errors = request.GET.get("token", ""), {}
    if not is_setup_token(token):
        return redirect("schedapp:login")
    if request.method == "POST":
        try:
            name, password = request.POST.get("username", ""), request.POST.get("password", "")
            return start_session(request, create_first_admin(token, name, password, current_time()), "link")
        except InvalidInput as error:
            errors = by_field(error)
    return render(request, "schedapp/accounts/setup.html", {"errors": errors, "is_fresh": not errors})


@needs(Role.NOBODY)
@never_cache
def choose_password(request: Request) -> HttpResponse:
    token, errors = request.GET.get("token", ""), {}
    if not (user := user_for_link(token)):
        message = "It has been used, or is more than three days old. Ask an administrator for a new one."
        return render(
            request, "schedapp/accounts/notice.html", {"title": "This link has ended", "message": message}, status=404
        )
    if request.method == "POST":
        try:
            return start_session(request, use_link(token, request.POST.get("password", ""), current_time()), "link")
        except InvalidInput as error:
            errors = by_field(error)
    return render(request, "schedapp/accounts/password.html", {"errors": errors, "name": user.username})


@needs(Role.NOBODY)
@require_POST
def begin_oidc(request: Request) -> HttpResponse:
    _require_oidc()
    from schedapp.web.oidc import begin

    return begin(request)


@needs(Role.NOBODY)
@require_GET
def complete_oidc(request: Request) -> HttpResponse:
    _require_oidc()
    from schedapp.web.oidc import complete

    return complete(request)


def _require_oidc() -> None:
    if not settings.SCHEDAPP_OIDC:
        raise Http404("OpenID Connect is not set up")
