"""One's own account, and for administrators everybody's."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import authenticate, update_session_auth_hash
from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from schedapp.conf import app_options
from schedapp.engine.access import Role, User, given_role, require_own_accounts
from schedapp.engine.accounts import passwords
from schedapp.engine.accounts import users as accounts
from schedapp.engine.accounts.teams import memberships_by_user
from schedapp.spec.problems import InvalidInput
from schedapp.web.actions import action
from schedapp.web.forms.accounts import ChangePasswordForm, GrantForm, InvitationForm, RoleForm, UserForm
from schedapp.web.forms.base import posted_to
from schedapp.web.links import absolute_url, page_url
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.teams import has_teams
from schedapp.web.shown_once import show_once, shown_once
from schedapp.web.token_panel import page_with_tokens


@needs(Role.VIEWER)
@never_cache
def account(request: Request) -> HttpResponse:
    user, form = get_object_or_404(User, pk=request.actor.user_id), ChangePasswordForm(posted_to(request, "password"))
    if form.is_valid():
        with form.showing_refusals():
            require_own_accounts()
            # Through `authenticate`, so that guessing here is throttled too.
            if not authenticate(request, username=user.username, password=form.cleaned_data["current_password"]):
                raise InvalidInput("this is not your current password", "current_password")
            passwords.change_password(user, form.cleaned_data["new_password"], request.actor, request.now)
            update_session_auth_hash(request, user)
            messages.success(request, "Your password is changed, and your other sessions are signed out.")
            return redirect("schedapp:account")
    context = {"form": form, "standalone": app_options().standalone}
    return page_with_tokens(request, user, "schedapp/accounts/account.html", context)


@action(Role.VIEWER)
def revoke_token(request: Request, pk: int) -> str:
    return f"Revoked {accounts.revoke_token(pk, request.actor, request.now)}."


@needs(Role.ADMIN)
@never_cache
def users(request: Request) -> HttpResponse:
    standalone = app_options().standalone
    form = (InvitationForm if standalone else GrantForm).for_request(request, has_teams=has_teams(request))
    if form.is_valid():
        with form.showing_refusals():
            return (_invite if standalone else _grant)(request, **form.cleaned_data)
    people = sorted(accounts.listed_users().order_by(User.USERNAME_FIELD), key=lambda user: not user.is_active)
    teams = memberships_by_user()
    context = {
        "form": form,
        "standalone": standalone,
        "has_oidc": standalone and bool(settings.SCHEDAPP_OIDC),
        "people": [(user, given_role(user).label, accounts.account_state(user), teams[user.pk]) for user in people],
    }
    return render(request, "schedapp/accounts/users.html", context | shown_once(request))


def _invite(request: Request, name: str, role: str, email: str) -> HttpResponse:
    user = accounts.create_user(name, role, None, request.actor, request.now, email)
    link = absolute_url(request, page_url(passwords.password_path(user)))
    return show_once(request, link=link, invited=user.username)


def _grant(request: Request, name: str, role: str) -> HttpResponse:
    user = accounts.find_user(name)
    accounts.update_user(user, request.actor, request.now, role=role)
    messages.success(request, f"{user} has the {role} role.")
    return redirect("schedapp:users")


@needs(Role.ADMIN)
@never_cache
def one_user(request: Request, pk: str) -> HttpResponse:
    try:
        user = get_object_or_404(User, pk=pk)
    except (ValueError, ValidationError):  # A project's keys need not be numbers, so the route takes any text.
        raise Http404 from None
    initial = {"role": given_role(user).label, "email": accounts.email_of(user)}
    form = (UserForm if app_options().standalone else RoleForm)(
        posted_to(request, "user"), initial=initial, has_teams=has_teams(request)
    )
    context: dict[str, Any] = {"form": form, "standalone": app_options().standalone}
    if form.is_valid():
        with form.showing_refusals():
            accounts.update_user(user, request.actor, request.now, **form.cleaned_data)
            messages.success(request, f"Saved {user}.")
            has_stepped_down = user == request.user and given_role(user) < Role.ADMIN
            return redirect("schedapp:account" if has_stepped_down else "schedapp:users")
        user.refresh_from_db()  # It still holds the refused change.
    elif posted_to(request, "reset"):
        try:
            path = passwords.reset_password(user, request.actor, request.now)
            return show_once(request, link=absolute_url(request, page_url(path)))
        except InvalidInput as error:
            messages.error(request, str(error))
    context["status"] = accounts.account_state(user)
    return page_with_tokens(request, user, "schedapp/accounts/user.html", context)


@action(Role.ADMIN)
def set_active(request: Request, pk: int, active: bool) -> str:
    user = get_object_or_404(User, pk=pk)
    accounts.update_user(user, request.actor, request.now, active=active)
    return f"{user} is enabled." if active else f"{user} is disabled, and their sessions and tokens are refused."
