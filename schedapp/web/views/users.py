"""One's own account, and for administrators everybody's."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import authenticate, update_session_auth_hash
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from schedapp.engine.access import Role, given_role
from schedapp.engine.accounts import passwords
from schedapp.engine.accounts import users as accounts
from schedapp.models.clock import current_time
from schedapp.spec.problems import InvalidInput
from schedapp.web.actions import action
from schedapp.web.forms.refusals import by_field
from schedapp.web.links import absolute_url, page_url
from schedapp.web.middleware.access import Request, needs

ROLE_HINTS = {
    "viewer": "Reads everything, and previews schedules.",
    "operator": "Also runs, pauses, cancels, clears and backfills.",
    "editor": "Also changes jobs, and so can run any code as the worker's account.",
    "admin": "Also manages users, secrets, alert channels and settings.",
}
LIFETIMES = {"30d": "In 30 days", "90d": "In 90 days", "365d": "In a year", "": "Never"}


@needs(Role.VIEWER)
@never_cache
def account(request: Request) -> HttpResponse:
    user = accounts.find_user(request.actor.name)
    context: dict[str, Any] = {}
    if request.POST.get("form") == "password":
        try:
            _change_own_password(request, user)
            messages.success(request, "Your password is changed, and your other sessions are signed out.")
            return redirect("schedapp:account")
        except InvalidInput as error:
            context["errors"] = by_field(error)
    return render(request, "schedapp/accounts/account.html", context | _tokens(request, user))


def _change_own_password(request: Request, user: User) -> None:
    # Through `authenticate`, so that guessing here is throttled too.
    if not authenticate(request, username=user.username, password=request.POST.get("current_password", "")):
        raise InvalidInput("this is not your current password", "current_password")
    passwords.change_password(user, request.POST.get("new_password", ""), request.actor, current_time())
    update_session_auth_hash(request, user)


def _tokens(request: Request, user: User) -> dict[str, Any]:
    """What the panel of tokens shows, after making one if that was asked for."""
    now = current_time()
    context: dict[str, Any] = {"person": user, "lifetimes": LIFETIMES}
    if request.POST.get("form") == "token":
        name, lifetime = request.POST.get("token_name", ""), request.POST.get("expires_in", "")
        try:
            context["new_token"] = accounts.create_token(user, request.actor, now, name, lifetime)
        except InvalidInput as error:
            context["token_error"] = " ".join(by_field(error).values())
    tokens = accounts.tokens_of(request.actor).filter(user=user, revoked_at=None).order_by("-id")
    return context | {"tokens": [(token, token.state(now)) for token in tokens]}


@needs(Role.VIEWER)
@action
def revoke_token(request: Request, pk: int) -> str:
    return f"Revoked {accounts.revoke_token(pk, request.actor, current_time())}."


@needs(Role.ADMIN)
@never_cache
def users(request: Request) -> HttpResponse:
    context: dict[str, Any] = {"role": request.POST.get("role", "viewer"), "typed": request.POST}
    if request.method == "POST":
        name, email = request.POST.get("name", ""), request.POST.get("email", "")
        try:
            user = accounts.create_user(name, context["role"], None, request.actor, current_time(), email)
            context = {"role": "viewer", "person": user, "link": _link(request, passwords.password_path(user))}
        except InvalidInput as error:
            context["errors"] = by_field(error)
    people = User.objects.prefetch_related("groups", "identities").order_by("-is_active", "username")
    rows = [(user, given_role(user).label, accounts.standing(user)) for user in people]
    context |= {"people": rows, "roles": ROLE_HINTS, "has_oidc": bool(settings.SCHEDAPP_OIDC)}
    return render(request, "schedapp/accounts/users.html", context)


@needs(Role.ADMIN)
@never_cache
def one_user(request: Request, pk: int) -> HttpResponse:
    user, form = get_object_or_404(User, pk=pk), request.POST.get("form")
    context: dict[str, Any] = {"role": request.POST.get("role", given_role(user).label), "roles": ROLE_HINTS}
    context["email"] = request.POST.get("email", user.email)
    try:
        if form == "user":
            accounts.update_user(user, request.actor, current_time(), role=context["role"], email=context["email"])
            messages.success(request, f"Saved {user}.")
            return redirect("schedapp:account" if user == request.user and not user.is_superuser else "schedapp:users")
        if form == "reset":
            context["link"] = _link(request, passwords.reset_password(user, request.actor, current_time()))
    except InvalidInput as error:
        context["errors"] = by_field(error)
        user.refresh_from_db()
    context["standing"] = accounts.standing(user)
    return render(request, "schedapp/accounts/user.html", context | _tokens(request, user))


@needs(Role.ADMIN)
@action
def set_active(request: Request, pk: int, active: bool) -> str:
    user = get_object_or_404(User, pk=pk)
    accounts.update_user(user, request.actor, current_time(), active=active)
    return f"{user} is enabled." if active else f"{user} is disabled, and their sessions and tokens are refused."


def _link(request: Request, page: str) -> str:
    return absolute_url(request, page_url(page))
