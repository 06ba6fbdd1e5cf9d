"""Turns Ninja's errors and the engine's into refusals."""

from datetime import datetime
from typing import Any

from django.core.exceptions import PermissionDenied
from django.core.serializers.json import DjangoJSONEncoder
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError, ValidationErrorContext
from ninja.parser import Parser
from ninja.renderers import JSONRenderer
from ninja.responses import NinjaJSONEncoder
from pydantic import BaseModel

from schedapp.api.refusals import refusal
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


class _Encoder(NinjaJSONEncoder):
    def default(self, o: Any) -> Any:
        """Nearly all that gets here is a time, which Ninja would try last."""
        return DjangoJSONEncoder.default(self, o) if type(o) is datetime else super().default(o)


class _Renderer(JSONRenderer):
    encoder_class = _Encoder


class RefusingApi(NinjaAPI):
    def __init__(self, **options: Any) -> None:
        super().__init__(parser=_AsInFiles(), renderer=_Renderer(), **options)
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
