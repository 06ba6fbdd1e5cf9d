"""A web application of only the routes that token workers call, so that our own web server can run it in a project."""

from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpResponse, HttpResponseNotFound

from schedapp.api.worker_calls import answer
from schedapp.services.worker.remote.protocol import call_in


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    request = WSGIRequest(environ)
    response: HttpResponse = HttpResponseNotFound("This address is only for token workers.\n", "text/plain")
    if call := call_in(request.path):
        response = answer(request, call)
    response["Content-Length"] = len(response.content)
    start_response(f"{response.status_code} {response.reason_phrase}", list(response.items()))
    return [response.content]
