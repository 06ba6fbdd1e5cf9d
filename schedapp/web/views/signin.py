"""Signing in and out, the first administrator, and links that set a password."""

from contextlib import suppress

from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.views import LogoutView
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from schedapp.engine.access import Role, User
from schedapp.engine.accounts.first_admin import create_first_admin, is_setup_token
from schedapp.engine.accounts.passwords import use_link, user_for_link
from schedapp.engine.accounts.users import administrators, find_user
from schedapp.spec.problems import NotFound
from schedapp.web.forms.accounts import ChoosePasswordForm, FirstAdminForm, SignInForm
from schedapp.web.middleware.access import Request, needs
from schedapp.web.sessions import next_page, notice, start_session

sign_out = needs(Role.NOBODY)(LogoutView.as_view(next_page=settings.LOGOUT_REDIRECT_URL or "schedapp:overview"))


@needs(Role.NOBODY)
@never_cache
def sign_in(request: Request) -> HttpResponse:
    form = SignInForm.for_request(request)
    if form.is_valid() and (name := form.cleaned_data["username"]).isprintable():
        with suppress(NotFound):
            name = find_user(name).username  # Or each spelling of one name would get its own share of guesses.
        if isinstance(user := authenticate(request, username=name, password=form.cleaned_data["password"]), User):
            return start_session(request, user, "password", next_page(request))
    context = {
        "next": next_page(request),
        "form": form,
        "has_oidc": bool(settings.SCHEDAPP_OIDC),
        "has_admin": administrators().exists(),
    }
    return render(request, "schedapp/accounts/login.html", context)


@needs(Role.NOBODY)
@never_cache
def setup(request: Request) -> HttpResponse:
    token, form = request.GET.get("token", ""), FirstAdminForm.for_request(request)
    if not is_setup_token(token):
        return redirect("schedapp:login")
    if form.is_valid():
        name, password = form.cleaned_data["username"], form.cleaned_data["password"]
        with form.showing_refusals():
            return start_session(request, create_first_admin(token, name, password, request.now), "link")
    return render(request, "schedapp/accounts/setup.html", {"form": form})


@needs(Role.NOBODY)
@never_cache
def choose_password(request: Request) -> HttpResponse:
    token, form = request.GET.get("token", ""), ChoosePasswordForm.for_request(request)
    if not (user := user_for_link(token)):
        message = (
            "It has been used or replaced, it is more than three days old, or its account is disabled. "
            "Ask an administrator for a new one."
        )
        return notice(request, "This link has ended", message, 404)
    if form.is_valid():
        with form.showing_refusals():
            return start_session(request, use_link(token, form.cleaned_data["password"], request.now), "link")
    return render(request, "schedapp/accounts/password.html", {"form": form, "name": user.username})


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
