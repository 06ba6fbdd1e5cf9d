"""Every refusal has one shape: `detail` in words, and `problems` that name their fields."""

from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt

from schedapp.spec.problems import InvalidInput


def refusal(status: int, error: InvalidInput | str) -> HttpResponse:
    error = InvalidInput(error) if isinstance(error, str) else error
    return JsonResponse({"detail": str(error), "problems": list(map(asdict, error.problems))}, status=status)


@csrf_exempt
def unknown_path(request: HttpRequest, rest: str) -> HttpResponse:
    """Without it, a project would answer with its own page."""
    return HttpResponse(status=404)


def refusals_as_json(respond: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """For what fails outside a route and would get a page."""

    @wraps(respond)
    def middleware(request: HttpRequest, **arguments: Any) -> HttpResponse:
        response = respond(request, **arguments)
        is_json = "json" in response.get("Content-Type", "")
        if response.status_code < 400 or is_json or not request.path.startswith(reverse("schedapp:api-root")):
            return response
        reasons = {
            404: f"The API has no {request.path}; {reverse('schedapp:api-docs')} lists its routes.",
            405: f"{request.path} takes {response.get('Allow')}, not {request.method}.",
        }
        refused = refusal(response.status_code, reasons.get(response.status_code, response.reason_phrase))
        response.content, response["Content-Type"] = refused.content, refused["Content-Type"]
        return response

    return middleware
