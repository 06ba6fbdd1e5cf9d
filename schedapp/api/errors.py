"""Every refusal has one shape: `detail` in words, and `problems` that name their fields."""

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, ValidationError

from schedapp.spec.base import problems_of
from schedapp.spec.problems import Conflict, InvalidInput, NeedsConfirmation

_STATUS = {Conflict: 409, NeedsConfirmation: 428}


def _refusal(status: int, error: InvalidInput) -> HttpResponse:
    problems = [{"message": p.message, "path": p.path, "file": p.file, "line": p.line} for p in error.problems]
    return JsonResponse({"detail": str(error), "problems": problems}, status=status)


def _answer(request: HttpRequest, error: object) -> HttpResponse:
    if isinstance(error, InvalidInput):
        return _refusal(_STATUS.get(type(error), 422), error)
    if isinstance(error, ValidationError):
        return _refusal(422, InvalidInput(problems_of(error.errors)))
    if isinstance(error, AuthenticationError):
        return _refusal(401, InvalidInput("Send a valid token as: Authorization: Bearer TOKEN"))
    return _refusal(403 if isinstance(error, PermissionDenied) else 404, InvalidInput(str(error)))


def handle_errors(api: NinjaAPI) -> None:
    for kind in (InvalidInput, ValidationError, AuthenticationError, PermissionDenied, Http404):
        api.add_exception_handler(kind, _answer)
