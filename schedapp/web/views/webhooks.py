"""The address that a webhook's sender calls. It is its own credential, so no session, role or CSRF token applies."""

import logging
import re
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from schedapp.engine.isolation import is_outage
from schedapp.engine.webhooks.deliveries import Refused, deliver
from schedapp.models.clock import current_time
from schedapp.models.enums import RunState, SkipCause
from schedapp.spec.problems import NotFound

log = logging.getLogger(__name__)

_SECRET_IN_PATH = re.compile(r"(?<=/hooks/)[0-9a-f]{32,}|(?<=/ping/)[0-9a-fA-F-]{32,}")


def _masked(text: str) -> str:
    return _SECRET_IN_PATH.sub("(hidden)", text)


def _mask_record(record: logging.LogRecord) -> bool:
    if isinstance(record.args, tuple):
        record.args = tuple(_masked(each) if isinstance(each, str) else each for each in record.args)
    return True


# These log the paths of requests, including any that never reach the view.
for _name in ("django.request", "django.server", "waitress", "uvicorn.access"):
    logging.getLogger(_name).addFilter(_mask_record)


def hide_secret(request: HttpRequest) -> None:
    # Django's error mails and gunicorn's access log read these afterwards.
    request.path, request.path_info = _masked(request.path), _masked(request.path_info)
    for key in request.META.keys() & {"PATH_INFO", "REQUEST_URI", "RAW_URI"}:
        request.META[key] = _masked(request.META[key])


@csrf_exempt
@sensitive_post_parameters()
@sensitive_variables()
def receive(request: HttpRequest, secret: str) -> HttpResponse:
    hide_secret(request)
    if request.method != "POST":  # A chat program fetches any address that is pasted into it.
        return _refusal(HTTPStatus.METHOD_NOT_ALLOWED, "Send a POST.", {"Allow": "POST"})
    try:
        fired = deliver(secret, request.headers, request.read, current_time())
    except NotFound as error:
        return _refusal(HTTPStatus.NOT_FOUND, str(error))
    except Refused as refused:
        is_flood = refused.status == HTTPStatus.TOO_MANY_REQUESTS
        return _refusal(refused.status, str(refused), {"Retry-After": "60"} if is_flood else None)
    except Exception as error:  # Not left to Django, whose report would show the view's arguments.
        log.error("A webhook's delivery could not be stored: %s", error, exc_info=not is_outage(error))
        status = HTTPStatus.SERVICE_UNAVAILABLE if is_outage(error) else HTTPStatus.INTERNAL_SERVER_ERROR
        return _refusal(status, "The event could not be stored. Send it again.")
    if fired is None:
        return JsonResponse({"detail": "The webhook works. A ping starts no run."})
    run = fired.run
    skipped = (run.state == RunState.SKIPPED and run.cause) or None  # A run that timed out has a cause too.
    reply = {"run": run.pk, "repeat": fired.is_repeat, "skipped": skipped}
    if run.cause == SkipCause.UNFIT:
        return JsonResponse(reply | {"detail": run.reason}, status=HTTPStatus.UNPROCESSABLE_ENTITY)
    return JsonResponse(reply, status=HTTPStatus.OK if fired.is_repeat else HTTPStatus.ACCEPTED)


def _refusal(status: HTTPStatus, detail: str, headers: dict[str, str] | None = None) -> HttpResponse:
    return JsonResponse({"detail": detail}, status=status, headers=headers)
