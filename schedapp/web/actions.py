"""Views that change something and then return to the page that asked."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from schedapp.spec.problems import InvalidInput
from schedapp.web.links import first_own_url
from schedapp.web.middleware.access import Request


def back(request: Request) -> HttpResponse:
    """Redirect to the form's `next` field, or else to the page that it was on; never to another site."""
    urls = (request.POST.get("next", ""), request.headers.get("Referer", ""))
    target = first_own_url(urls, request.get_host())
    # A boosted form takes what it needs from the page that it is sent back to.
    is_fragment = request.htmx and not request.htmx.boosted
    return HttpResponseClientRedirect(target) if is_fragment else HttpResponseRedirect(target)


def action(view: Callable[..., HttpResponse | str | None]) -> Callable[..., HttpResponse]:
    """Accept only POST, and show the text that the view returns, or its `InvalidInput`, on the page that asked."""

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
