"""The address that an external job reports to, in Healthchecks' protocol. As a webhook's, it is its own credential."""

import logging
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from schedapp.engine.external.pings import Report, Signal, record_report
from schedapp.engine.isolation import is_outage
from schedapp.engine.webhooks.deliveries import Refused
from schedapp.models.clock import current_time
from schedapp.spec.base import MAX_VALUE_BYTES
from schedapp.spec.problems import NotFound
from schedapp.web.views.webhooks import hide_secret

log = logging.getLogger(__name__)

_METHODS = ("HEAD", "GET", "POST", "PUT")
_SIGNALS = {"": Signal.SUCCESS, "start": Signal.START, "fail": Signal.FAIL, "log": Signal.LOG}
_EXIT_CODES = {str(code): code for code in range(256)}
_LONGEST_RID = 100
_HEADERS = {
    "Allow": ", ".join(_METHODS),
    "Access-Control-Allow-Origin": "*",
    "Cache-Control": "no-store",  # A project may cache its whole site, and a cached answer would record nothing.
    "Ping-Body-Limit": str(MAX_VALUE_BYTES),
}


@csrf_exempt
@sensitive_post_parameters()
@sensitive_variables()
def receive(request: HttpRequest, address: str) -> HttpResponse:
    hide_secret(request)
    secret, _, signal = address.lower().rstrip("/").partition("/")
    try:
        record_report(secret, _read(request, signal), current_time())
    except NotFound as error:
        return _answer(str(error), HTTPStatus.NOT_FOUND)
    except Refused as refused:
        return _answer(str(refused), refused.status)
    except Exception as error:  # Not left to Django, whose report would show the view's arguments.
        log.error("A report could not be stored: %s", error, exc_info=not is_outage(error))
        status = HTTPStatus.SERVICE_UNAVAILABLE if is_outage(error) else HTTPStatus.INTERNAL_SERVER_ERROR
        return _answer("The report could not be stored. Send it again.", status)
    return _answer("OK")


def _read(request: HttpRequest, signal: str) -> Report:
    if request.method not in _METHODS:
        raise Refused(HTTPStatus.METHOD_NOT_ALLOWED, "Send a HEAD, a GET or a POST.")
    exit_code, rid = _EXIT_CODES.get(signal), request.GET.get("rid", "")
    if exit_code is None and signal not in _SIGNALS:
        raise Refused(HTTPStatus.BAD_REQUEST, "End the address with /start, /fail, /log or an exit status up to /255.")
    if len(rid) > _LONGEST_RID or not rid.isprintable():
        raise Refused(HTTPStatus.BAD_REQUEST, f"A rid is up to {_LONGEST_RID} printable characters, such as a UUID.")
    body = request.read(MAX_VALUE_BYTES + 1)
    if len(body) > MAX_VALUE_BYTES:  # Refusing it would lose the result too.
        body = body[:MAX_VALUE_BYTES] + b"\n[schedapp keeps only the first 1 MB of a report.]"
    return Report(Signal.FAIL if exit_code else _SIGNALS.get(signal, Signal.SUCCESS), exit_code, rid, body)


def _answer(text: str, status: HTTPStatus = HTTPStatus.OK) -> HttpResponse:
    headers = _HEADERS | {"Content-Length": str(len(text))}
    return HttpResponse(text, content_type="text/plain; charset=utf-8", status=status, headers=headers)
