"""Calls the API without a server. Only the routes that are asked for are loaded, so that commands start quickly."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from urllib.parse import unquote

from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponseBase, QueryDict
from django.http.request import HttpHeaders
from django.urls import Resolver404, ResolverMatch
from django.urls.resolvers import RoutePattern, URLResolver

from schedapp.api import routes
from schedapp.api.errors import RefusingApi
from schedapp.api.router import ADMIN, LOCAL_ACTOR
from schedapp.cli.failure import Failure
from schedapp.cli.local import local_actor


class _LocalRequest(HttpRequest):
    body = b""  # In place of Django's, whose limit on size guards a server and would stop a large export deploying.


def exchange(method: str, address: str, content: str, headers: dict[str, str]) -> tuple[int, Iterator[bytes]]:
    path, _, query = address.partition("?")
    request = _LocalRequest()
    request.method, request.path, request.GET = method, unquote(path), QueryDict(query)
    request.body, request.META[LOCAL_ACTOR] = content.encode(), local_actor()
    request.META |= HttpHeaders.to_wsgi_names(headers)
    match = _resolve(request.path)
    try:
        response: HttpResponseBase = match.func(request, **match.kwargs)
    except DatabaseError as error:
        from schedapp.engine.isolation import is_outage

        if not is_outage(error):
            raise
        raise Failure(f"The database cannot be used just now: {error}") from None
    return response.status_code, iter(response)


def _resolve(path: str) -> ResolverMatch:
    """Try the modules that the path names first, so that usually only one is imported."""
    modules = [found.name for found in pkgutil.iter_modules(routes.__path__)]
    named = [part for part in reversed(path.split("/")) if part in modules]
    for module in named + modules:
        try:
            return _resolver(module).resolve(path)
        except Resolver404:
            continue
    raise LookupError(f"the API has no {path}")


@cache
def _resolver(module: str) -> URLResolver:
    api = RefusingApi(urls_namespace=f"local-{module}", auth=ADMIN, openapi_url=None)
    api.add_router("", import_module(f"{routes.__name__}.{module}").router)
    return URLResolver(RoutePattern(""), api.urls[0])
