"""What the dashboard's forms share: how they are drawn, and how they show the engine's refusals."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from django import forms
from django.forms.renderers import DjangoTemplates
from django.http import HttpRequest, QueryDict

from schedapp.spec.problems import InvalidInput, Problem


class _Renderer(DjangoTemplates):
    form_template_name = "schedapp/forms/form.html"
    field_template_name = "schedapp/forms/field.html"


class Form(forms.Form):
    """A form turns text into values. Whether those are allowed is decided by the engine, for every interface."""

    default_renderer = _Renderer()
    engine_names: dict[str, str] = {}  # The field for each thing that the engine calls by another name.

    @classmethod
    def for_request(cls, request: HttpRequest, **options: Any) -> Self:
        return cls(data=request.POST if request.method == "POST" else None, **options)

    @classmethod
    def lenient(cls, query: QueryDict) -> dict[str, Any]:
        """Read the values of a link, with None for any that cannot be read, so that the page shows its default."""
        form = cls(query)
        form.full_clean()
        return {name: form.cleaned_data.get(name) for name in form.fields}

    def offer_teams(self, teams: Iterable[object], help_text: str = "", *, none: str = "") -> None:
        """Add the field `team`, unless there is none to choose. `none` is the label of the choice of no team."""
        if names := [(str(team), str(team)) for team in teams]:
            widget = forms.Select(choices=[("", none), *names] if none else names)
            self.fields["team"] = forms.CharField(required=False, empty_value=None, help_text=help_text, widget=widget)

    def values(self) -> dict[str, Any]:
        """Return the cleaned values or raise `InvalidInput`, for a page that shows errors as one message."""
        if not self.is_valid():
            errors = self.errors.items()
            raise InvalidInput(
                [Problem(str(found[0]), (name,) if name in self.fields else ()) for name, found in errors]
            )
        return self.cleaned_data

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """Catch the engine's `InvalidInput`, and show each of its problems beside the field that it is about."""
        try:
            yield
        except InvalidInput as error:
            for problem in error.problems:
                self.add_problem(problem)

    def add_problem(self, problem: Problem) -> None:
        name = str(problem.path[0]) if problem.path else ""
        name = self.engine_names.get(name, name)
        self.add_error(name if name in self.fields else None, problem.message)

    def add_error(self, field: str | None, error: Any) -> None:
        super().add_error(field, error)
        if field:
            self.fields[field].widget.attrs["autofocus"] = True


def posted_to(request: HttpRequest, form_name: str) -> QueryDict | None:
    """Return the data for one of a page's several forms, each of which sends its name as `form`."""
    return request.POST if request.POST.get("form") == form_name else None
