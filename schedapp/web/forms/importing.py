"""The Import page's form."""

from django import forms

from schedapp.importers.files import InputFile
from schedapp.importers.options import ImportOptions
from schedapp.web.forms.base import Form
from schedapp.web.forms.fields import code_input, explained, text_input

_EXAMPLE = "# Nightly database dump\n30 2 * * * pg_dump shop > /var/backups/shop.sql"
_MODES = [
    ("external", explained("Only watch them", "They go on running where they are, and report here.")),
    ("paused", explained("Run them here, paused at first", "Nothing runs twice while you switch over.")),
    ("active", explained("Run them here at once", "For jobs that no longer run anywhere else.")),
]


class ImportForm(Form):
    text = forms.CharField(
        label="What to import", strip=False, widget=code_input(rows=14, wrap="off", placeholder=_EXAMPLE)
    )
    mode = forms.ChoiceField(
        label="What to do with the jobs", choices=_MODES, initial="paused", required=False, widget=forms.RadioSelect
    )
    timezone = forms.CharField(
        label="Time zone of its machine",
        required=False,
        empty_value=None,
        help_text="If blank, this server's. For Kubernetes, UTC.",
        widget=text_input(list="zones"),
    )
    user = forms.CharField(
        label="Run as",
        required=False,
        empty_value=None,
        help_text="Whose crontab or user timer it is.",
        widget=text_input(),
    )
    queue = forms.CharField(
        required=False,
        empty_value=None,
        help_text="To keep it on one machine.",
        widget=text_input(placeholder="default"),
    )
    system = forms.BooleanField(label="Each line names a user, as in /etc/crontab", required=False)
    save = forms.CharField(required=False)  # The digest of the preview whose button was pressed.

    def options(self) -> ImportOptions:
        given = {name: self.cleaned_data.get(name) for name in ("timezone", "user", "queue", "team", "system")}
        mode = self.cleaned_data["mode"] or "paused"
        source = InputFile.pasted(self.cleaned_data["text"]).source
        # The other choices are about running jobs here, and a paused job would not be watched.
        external = mode == "external" or bool(source and source.is_always_external)
        return ImportOptions.parse(given | {"external": external, "paused": mode == "paused" and not external})
