"""Answers the engine's `NotFound` with the 404 page."""

from django.http import Http404, HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin
from django.views.defaults import page_not_found

from schedapp.spec.problems import NotFound


class NotFoundMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return page_not_found(request, Http404(str(error))) if isinstance(error, NotFound) else None
