"""Forms for signing in, and for users and their tokens."""

from typing import Any

from django import forms

from schedapp.web.forms.base import Form
from schedapp.web.forms.fields import explained_choices, text_input

_ROLES = {
    "none": "Sees every job's name, schedule and state. Anything more comes from their teams.",
    "viewer": "Reads jobs, runs and logs, and previews schedules.",
    "operator": "Also runs, pauses, cancels, clears and backfills.",
    "editor": "Also changes jobs, and so can run any code as the worker's account.",
    "admin": "Also manages users, secrets, alert channels and settings.",
}
_LIFETIMES = {"30d": "In 30 days", "90d": "In 90 days", "365d": "In a year", "": "Never"}
_PASSWORD_RULE = "At least 8 characters, and not a common one."


def _password(autocomplete: str, help_text: str = "", **attrs: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete, **attrs})
    return forms.CharField(strip=False, help_text=help_text, widget=widget)


class SignInForm(Form):
    username = forms.CharField(max_length=150, widget=text_input(autocomplete="username", autofocus=True))
    password = _password("current-password")


class FirstAdminForm(Form):
    engine_names = {"name": "username"}

    username = forms.CharField(widget=text_input(autocomplete="username"))
    password = _password("new-password", _PASSWORD_RULE)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.fields["username"].widget.attrs["autofocus"] = not self.is_bound


class ChoosePasswordForm(Form):
    password = _password("new-password", _PASSWORD_RULE, autofocus=True)


class ChangePasswordForm(Form):
    engine_names = {"password": "new_password"}

    current_password = _password("current-password")
    new_password = _password("new-password", "At least 8 characters. Your other sessions are signed out.")


class TokenForm(Form):
    token_name = forms.CharField(label="Name for a new token", required=False, widget=text_input())
    expires_in = forms.CharField(
        label="Expires", required=False, initial="90d", widget=forms.Select(choices=_LIFETIMES.items())
    )


def role_field(roles: dict[str, str]) -> forms.CharField:
    return forms.CharField(initial="viewer", widget=forms.RadioSelect(choices=explained_choices(roles)))


class WithRole(Form):
    def __init__(self, *arguments: Any, has_teams: bool, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if not has_teams and self.initial.get("role") != "none":
            widget = self.fields["role"].widget
            widget.choices = [choice for choice in widget.choices if choice[0] != "none"]


class RoleForm(WithRole):
    """All that can be changed about one of a project's users."""

    role = role_field({"nobody": "Has no access to schedapp."} | _ROLES)


class GrantForm(WithRole):
    name = forms.CharField(label="User", help_text="The name with which they sign in.", widget=text_input())
    role = role_field(_ROLES)


class UserForm(WithRole):
    role = role_field(_ROLES)
    email = forms.CharField(
        label="Email address",
        required=False,
        help_text="Single sign-on first recognises them by this.",
        widget=text_input(type="email"),
    )


class InvitationForm(UserForm):
    name = forms.CharField(label="Username", widget=text_input())

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.fields["email"].help_text = "With this, they can use single sign-on instead of the link."
