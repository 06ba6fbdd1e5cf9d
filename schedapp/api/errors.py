"""Every refusal has one shape: `detail` in words, and `problems` that name their fields."""

from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError, ValidationErrorContext
from ninja.parser import Parser
from pydantic import BaseModel

from schedapp.spec.base import problems_of
from schedapp.spec.problems import Conflict, InvalidInput, NeedsConfirmation, NotFound
from schedapp.spec.values import read_json

_STATUS = {Conflict: 409, NeedsConfirmation: 428, PermissionDenied: 403, NotFound: 404, InvalidInput: 422}


class ProblemOut(BaseModel):
    message: str
    path: list[str | int]
    file: str
    line: int | None


class Refusal(BaseModel):
    """Nothing was saved."""

    detail: str
    problems: list[ProblemOut]


def refusal(status: int, error: InvalidInput | str) -> HttpResponse:
    error = InvalidInput(error) if isinstance(error, str) else error
    return JsonResponse({"detail": str(error), "problems": list(map(asdict, error.problems))}, status=status)


def _as_sent(error: dict[str, Any]) -> dict[str, Any]:
    """Name a field as the caller does: Ninja puts `query`, or `body` and the route's argument, before it."""
    path = error["loc"][2 if error["loc"][0] == "body" else 1 :]
    names_its_field = isinstance(error.get("ctx", {}).get("error"), InvalidInput)
    return error | {"loc": path if path or names_its_field else error["loc"][:1]}


def _answer(request: HttpRequest, error: Any) -> HttpResponse:
    if isinstance(error, ValidationError):
        return refusal(422, InvalidInput(problems_of(map(_as_sent, error.errors))))
    if isinstance(error, AuthenticationError):
        response = refusal(401, "Send a valid token as: Authorization: Bearer TOKEN")
        response["WWW-Authenticate"] = "Bearer"
        return response
    if isinstance(error, HttpError):
        return refusal(error.status_code, f"{error}: {error.__cause__}" if error.__cause__ else str(error))
    status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
    return refusal(status, error if isinstance(error, InvalidInput) else str(error))


def _pass_on(request: HttpRequest, error: Any) -> HttpResponse:
    """With a project's DEBUG on, Ninja would answer 500 itself, even to the errors that `error_page` explains."""
    raise error


class _AsInFiles(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return read_json(request.body)


class RefusingApi(NinjaAPI):
    def __init__(self, **options: Any) -> None:
        super().__init__(parser=_AsInFiles(), **options)
        for kind in (*_STATUS, ValidationError, AuthenticationError, HttpError):
            self.add_exception_handler(kind, _answer)
        self.add_exception_handler(Exception, _pass_on)

    def validation_error_from_error_contexts(
        self, error_contexts: list[ValidationErrorContext[Any]]
    ) -> ValidationError:
        """Ninja makes text of an error's cause, which would lose the fields that ours name."""
        found = super().validation_error_from_error_contexts(error_contexts)
        originals = (error for context in error_contexts for error in context.pydantic_validation_error.errors())
        for error, original in zip(found.errors, originals, strict=True):
            error["ctx"] = original.get("ctx", {})
        return found


def refusals_as_json(respond: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """For what fails outside a route and would get a page. As middleware, it also covers unknown paths."""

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
