"""Calls the API without a server. Only the routes that are asked for are loaded, so that commands start quickly."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from urllib.parse import unquote

from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponseBase, QueryDict
from django.http.request import HttpHeaders
from django.urls import ResolverMatch
from django.urls.resolvers import RoutePattern, URLResolver
from ninja.utils import replace_path_param_notation

from schedapp.api import routes
from schedapp.api.errors import RefusingApi
from schedapp.api.router import ADMIN, LOCAL_ACTOR, router_of
from schedapp.cli.failure import Failure
from schedapp.cli.local import local_actor


class _LocalRequest(HttpRequest):
    body = b""  # In place of Django's, whose limit on size guards a server and would stop a large export deploying.


def exchange(
    method: str, address: str, content: str, headers: dict[str, str], user: str | None = None
) -> tuple[int, Iterator[bytes]]:
    path, _, query = address.partition("?")
    request = _LocalRequest()
    request.method, request.path, request.GET = method, unquote(path), QueryDict(query)
    request.body, request.META[LOCAL_ACTOR] = content.encode(), local_actor(user)
    request.META |= HttpHeaders.to_wsgi_names(headers)
    match = _resolve(method, request.path)
    try:
        response: HttpResponseBase = match.func(request, **match.kwargs)
    except DatabaseError as error:
        from schedapp.engine.isolation import is_outage

        if not is_outage(error):
            raise
        raise Failure(f"The database cannot be used just now: {error}") from None
    return response.status_code, iter(response)


def _resolve(method: str, path: str) -> ResolverMatch:
    """Try the modules that the path names first, so that usually only one is imported."""
    modules = [found.name for found in pkgutil.iter_modules(routes.__path__)]
    words = reversed(path.split("/"))
    named = [name for word in words for name in modules if word in (name, *routes.PATH_WORDS.get(name, ()))]
    for module in named + modules:
        for index, route in enumerate(router_of(module).routes):
            pattern = RoutePattern(replace_path_param_notation(route.path), is_endpoint=True)
            if method in route.methods and pattern.match(f"/{path}"):
                return _resolver(module, index).resolve(path)
    raise LookupError(f"the API has no {path}")


@cache
def _resolver(module: str, index: int) -> URLResolver:
    api, router = RefusingApi(urls_namespace=f"local-{module}-{index}", auth=ADMIN, openapi_url=None), router_of(module)
    api.add_router("", router.build(router.routes[index]))
    return URLResolver(RoutePattern(""), api.urls[0])
