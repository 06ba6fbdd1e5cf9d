"""The pages for what is not found, not allowed or too large, and for a database that is away or whose disk is full."""

import logging

from django.conf import settings
from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.defaults import page_not_found, permission_denied

from schedapp.engine.isolation import is_outage
from schedapp.spec.problems import NotFound

log = logging.getLogger(__name__)


def error_page(request: HttpRequest, error: Exception) -> HttpResponse | None:
    """Return None for an error that is unforeseen."""
    if isinstance(error, NotFound | Http404):
        missing = Http404(str(error)) if isinstance(error, NotFound) else error
        return page_not_found(request, missing, "schedapp/errors/404.html")
    if isinstance(error, PermissionDenied):
        return permission_denied(request, error, "schedapp/errors/403.html")
    if isinstance(error, RequestDataTooBig):
        limit = f"{settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes that the server takes (DATA_UPLOAD_MAX_MEMORY_SIZE)"
        return _refusal(request, 413, "Too large", f"This is over the {limit}. Nothing was saved.")
    if not is_outage(error):
        return None
    log.error("The web server cannot use the database: %s", error)
    # The error itself can name hosts and users, and the visitor may not be signed in.
    is_full = any(words in str(error).lower() for words in ("disk is full", "no space left"))
    cause = "The database's disk is full. Free some space" if is_full else "The database does not answer. Wait a little"
    return _refusal(request, 503, "Not available", f"{cause}, then try again.")


def _refusal(request: HttpRequest, status: int, title: str, message: str) -> HttpResponse:
    if request.path.startswith(reverse("schedapp:api-root")):
        return JsonResponse({"detail": message, "problems": []}, status=status)
    # Rendered without the request, whose user and messages are in the database.
    return HttpResponse(render_to_string("schedapp/refusal.html", {"title": title, "message": message}), status=status)
