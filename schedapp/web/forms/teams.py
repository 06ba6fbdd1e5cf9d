"""Forms for teams and their members."""

from django import forms

from schedapp.web.forms.accounts import role_field
from schedapp.web.forms.base import Form
from schedapp.web.forms.fields import text_input

_ROLES = {
    "viewer": "Reads its commands, inputs, outputs and logs.",
    "operator": "Also runs, pauses, cancels, clears and backfills its jobs.",
    "editor": "Also changes its jobs, and manages its secrets, channels, workers and tokens.",
}


class TeamForm(Form):
    name = forms.CharField(help_text="What jobs call it under team. It cannot be changed.", widget=text_input())


class MemberForm(Form):
    user = forms.CharField(required=False, help_text="The name with which they sign in.", widget=text_input())
    group = forms.CharField(
        label="Or a group",
        required=False,
        help_text="As the single sign-on provider names it. Everybody in it can then sign in.",
        widget=text_input(),
    )
    role = role_field(_ROLES)
