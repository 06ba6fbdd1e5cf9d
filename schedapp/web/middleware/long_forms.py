"""Lets the editor post a long job in a project, whose limit is 1,000 fields by default."""

from functools import wraps
from typing import Any
from urllib.parse import parse_qsl

from django.core.exceptions import TooManyFieldsSent
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

from schedapp.engine.access import role_of
from schedapp.web import MAX_FORM_FIELDS
from schedapp.web.middleware.access import Request, View


def reading_long_forms(view: View) -> View:
    """Allow `MAX_FORM_FIELDS` to people who have a role. Everybody else stays under the project's limit."""

    @wraps(view)
    def read(request: Request, **arguments: Any) -> Any:
        try:
            request.POST  # noqa: B018
        except TooManyFieldsSent:
            is_plain = request.content_type == "application/x-www-form-urlencoded"
            if not is_plain or not role_of(request.user) or request.body.count(b"&") >= MAX_FORM_FIELDS:
                raise
            fields = QueryDict(mutable=True)
            for name, value in parse_qsl(request.body.decode(errors="replace"), keep_blank_values=True):
                fields.appendlist(name, value)
            # Without `_files`, a look at `request.FILES` would parse the form again.
            vars(request).update(_post=fields, _files=MultiValueDict())
        return view(request, **arguments)

    return read
