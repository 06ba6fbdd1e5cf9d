"""Views that change something and then return to the page that asked."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from schedapp.spec.problems import InvalidInput
from schedapp.web.middleware.access import Request


def back(request: Request, fallback: str = "/") -> HttpResponse:
    """To the form's `next` field, or else the page that it was on; never to another site."""
    places = (request.POST.get("next", ""), request.headers.get("Referer", ""))
    safe = (
        place for place in places if place.isprintable() and url_has_allowed_host_and_scheme(place, request.get_host())
    )
    target = next(safe, fallback)
    # A boosted form takes what it needs from the page that it is sent back to.
    is_fragment = request.htmx and not request.htmx.boosted
    return HttpResponseClientRedirect(target) if is_fragment else HttpResponseRedirect(target)


def action(view: Callable[..., HttpResponse | str | None]) -> Callable[..., HttpResponse]:
    """Accepts only POST. Text that the view returns, or the `InvalidInput` that it raises, shows on the page before."""

    @require_POST
    @wraps(view)
    def act(request: Request, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            outcome = view(request, *args, **kwargs)
        except InvalidInput as error:
            messages.error(request, str(error))
            return back(request)
        if isinstance(outcome, HttpResponse):
            return outcome
        if outcome:
            messages.success(request, outcome)
        return back(request)

    return act
