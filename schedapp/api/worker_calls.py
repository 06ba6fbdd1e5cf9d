"""The routes that token workers call. A worker's token opens these and no others, and a user's opens none of them."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables
from pydantic import ValidationError

from schedapp.api import MAX_REQUEST_BYTES
from schedapp.conf import app_options
from schedapp.engine.isolation import describe_fault, is_outage
from schedapp.engine.token_workers import worker_for_token
from schedapp.models import Process, TokenWorker
from schedapp.models.clock import current_time
from schedapp.models.sql import connection
from schedapp.release import release
from schedapp.runner.reasons import tidy
from schedapp.services.worker.direct import profile_of
from schedapp.services.worker.remote import server
from schedapp.services.worker.remote.news import Listener, News, news_for
from schedapp.services.worker.remote.protocol import (
    PROTOCOL,
    PROTOCOL_HEADER,
    VERSION_HEADER,
    Call,
    Exchange,
    Reconcile,
)
from schedapp.services.worker.transport import Dismissed, Unreachable
from schedapp.spec.problems import Conflict, InvalidInput, NotFound

log = logging.getLogger(__name__)

HOLDING_SERVER = "schedapp"  # The name of our own web server, which holds requests for news until there is some.
_LEAST_POLL_SECONDS = 0.5
_MOST_POLLS_A_SECOND = 40  # From all workers together, under any other web server.
_STATUS: dict[type[Exception], int] = {PermissionDenied: 403, NotFound: 404, Conflict: 409, InvalidInput: 422}


@csrf_exempt
@sensitive_post_parameters()
@sensitive_variables()
def answer(request: HttpRequest, call: str) -> HttpResponse:
    try:
        response = _answer(request, call)
    except Dismissed:
        advice = "For a new one: schedapp workers add NAME"
        response = JsonResponse({"detail": f"This worker's token was revoked. {advice}", "revoked": True}, status=401)
    except tuple(_STATUS) as error:
        response = _refusal(next(status for kind, status in _STATUS.items() if isinstance(error, kind)), str(error))
    except Exception as error:  # Not left to Django, whose report could show a job's secrets.
        if isinstance(error, Unreachable) or is_outage(error):
            connection.close()
            response = _refusal(503, "It cannot use its database.")
        else:
            log.exception("A worker's request could not be answered.")
            response = _refusal(500, f"The server met {describe_fault(error)}.")
    response[PROTOCOL_HEADER], response[VERSION_HEADER], response["Cache-Control"] = PROTOCOL, release(), "no-store"
    return response


def _answer(request: HttpRequest, call: str) -> HttpResponse:
    if not (worker := worker_for_token(request.headers.get("Authorization", "").removeprefix("Bearer "))):
        return _refusal(401, "The server knows no worker with this token. Get one with: schedapp workers add NAME")
    if worker.revoked_at:
        raise Dismissed
    if (protocol := request.headers.get(PROTOCOL_HEADER, "")) != str(PROTOCOL):
        older = "server" if protocol.isdecimal() and float(protocol) > PROTOCOL else "worker"
        versions = f"The worker is schedapp {_version(request)} and the server is {release()}"
        server.note_refusal(worker, refusal := f"{versions}, which cannot work together. Upgrade the {older}.")
        return _refusal(400, refusal)
    if not (respond := _CALLS.get((request.method or "", call))):
        raise NotFound("A worker has no such call.")
    reply = respond(request, worker)
    if isinstance(reply, bytes):
        return HttpResponse(reply, content_type="application/zip")
    return JsonResponse(reply, safe=False)


def _version(request: HttpRequest) -> str:
    return tidy(request.headers.get(VERSION_HEADER, "unknown"))[:40]


def _refusal(status: int, detail: str) -> HttpResponse:
    return JsonResponse({"detail": detail, "problems": []}, status=status)


def _post(shape: type[Call], act: Callable[..., Any], request: HttpRequest, worker: TokenWorker) -> Any:
    try:  # Not `request.body`, which a project limits to 2.5 MB.
        sent = shape.model_validate(json.loads(request.read(MAX_REQUEST_BYTES)))
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInput(first["msg"], *first["loc"]) from None
    except (ValueError, RecursionError):
        raise InvalidInput("send JSON of at most 64 MB") from None
    return act(worker, _version(request), sent)


def _own_process(request: HttpRequest, worker: TokenWorker) -> Process | None:
    return worker.processes.filter(name=tidy(request.GET.get("name", ""))).first()


def _self(request: HttpRequest, worker: TokenWorker) -> Any:
    return {"name": worker.name, "queues": worker.queues, "is_in_project": not app_options().standalone}


def _process(request: HttpRequest, worker: TokenWorker) -> Any:
    return (process := _own_process(request, worker)) and asdict(profile_of(process))


def _news(request: HttpRequest, worker: TokenWorker) -> Any:
    """It never waits, since that would take up one of the few threads or processes of a project's web server."""
    news, again_in = News(), _LEAST_POLL_SECONDS
    if (process := _own_process(request, worker)) and not process.stopped:
        listener = Listener.of(process, {key: request.GET.get(key, "") for key in request.GET})
        news = news_for([listener]).get(listener, news)
        if request.META.get("SERVER_SOFTWARE") == HOLDING_SERVER:
            again_in = 0
        else:
            polling = Process.objects.alive(current_time()).exclude(token_worker=None).count()
            again_in = max(again_in, polling / _MOST_POLLS_A_SECOND)
    return {"has_work": news.has_work, "stops": list(news.stops.items()), "again_in": again_in}


_CALLS: dict[tuple[str, str], Callable[[HttpRequest, TokenWorker], Any]] = {
    ("GET", "self"): _self,
    ("GET", "process"): _process,
    ("GET", "news"): _news,
    ("GET", "code"): lambda request, worker: server.code_for(worker, request.GET.get("digest", "")),
    ("POST", "exchange"): partial(_post, Exchange, server.exchange),
    ("POST", "reconcile"): partial(_post, Reconcile, server.reconcile),
    ("POST", "sign-off"): partial(_post, Call, server.sign_off),
}
