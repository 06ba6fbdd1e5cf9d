"""When the database is away or its disk is full, pages and the API say so."""

import logging

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin

log = logging.getLogger(__name__)


class OutageMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, OperationalError | InterfaceError):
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
