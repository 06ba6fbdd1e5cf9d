"""Views that change something and then return to the page that asked."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from schedapp.engine.access import Role
from schedapp.spec.problems import InvalidInput
from schedapp.web.links import first_own_url
from schedapp.web.middleware.access import Request, needs

Action = Callable[..., HttpResponse | str | None]


def origin_of(request: Request) -> str:
    """Return the form's `next` field, or else the page that it was on; never another site."""
    return first_own_url((request.POST.get("next", ""), request.headers.get("Referer", "")), request.get_host())


def back(request: Request) -> HttpResponse:
    target = origin_of(request)
    # A boosted form takes what it needs from the page that it is sent back to.
    is_fragment = request.htmx and not request.htmx.boosted
    return HttpResponseClientRedirect(target) if is_fragment else HttpResponseRedirect(target)


def action(role: Role) -> Callable[[Action], Callable[..., HttpResponse]]:
    """Accept only a POST by `role`. Show the text that the view returns, or its refusal, on the page that asked."""

    def decorate(view: Action) -> Callable[..., HttpResponse]:
        @wraps(view)
        def act(request: Request, **parameters: Any) -> HttpResponse:
            try:
                outcome = view(request, **parameters)
            except InvalidInput as error:
                messages.error(request, str(error))
                return back(request)
            if isinstance(outcome, HttpResponse):
                return outcome
            if outcome:
                messages.success(request, outcome)
            return back(request)

        return needs(role)(require_POST(act))

    return decorate
