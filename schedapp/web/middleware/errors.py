"""Answers the engine's `NotFound` with the 404 page, and says so when the database is away or its disk is full."""

import logging

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django.views.defaults import page_not_found

from schedapp.engine.isolation import is_outage
from schedapp.spec.problems import NotFound

log = logging.getLogger(__name__)


class ErrorMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, NotFound):
            return page_not_found(request, Http404(str(error)))
        if not is_outage(error):
            return None
        log.error("The web server cannot use the database: %s", error)
        # The error itself can name hosts and users, and the visitor may not be signed in.
        is_full = any(words in str(error).lower() for words in ("disk is full", "no space left"))
        cause = (
            "The database's disk is full. Free some space" if is_full else "The database does not answer. Wait a little"
        )
        message = f"{cause}, then try again."
        if request.path.startswith(reverse("schedapp:api-root")):
            return JsonResponse({"detail": message, "problems": []}, status=503)
        # Rendered without the request, whose user and messages are in the database.
        return HttpResponse(render_to_string("schedapp/503.html", {"message": message}), status=503)
