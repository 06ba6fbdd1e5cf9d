"""Calls the API without a server. Only the routes that are asked for are loaded, so that commands start quickly."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from django.http import Http404, HttpResponseBase
from django.test import RequestFactory
from django.urls import ResolverMatch
from django.urls.resolvers import RoutePattern, URLResolver

from schedapp.api import routes
from schedapp.api.access import LOCAL_ACTOR, Needs
from schedapp.api.errors import RefusingApi
from schedapp.cli.local import local_actor
from schedapp.engine.access import Role


def send(method: str, address: str, content: str) -> tuple[int, Iterator[bytes]]:
    extra: dict[str, Any] = {LOCAL_ACTOR: local_actor(), "HTTP_HOST": "localhost"}
    request = RequestFactory().generic(method, f"/{address}", CONTENT_TYPE="application/json", **extra)
    request._body = content.encode()  # Read already, so the limit that guards a server does not stop a large export.
    match = _resolve(request.path.removeprefix("/"))
    response: HttpResponseBase = match.func(request, **match.kwargs)
    return response.status_code, iter(response)


def _resolve(path: str) -> ResolverMatch:
    names = [found.name for found in pkgutil.iter_modules(routes.__path__)]
    for name in [*(part for part in reversed(path.split("/")) if part in names), *names]:
        try:
            return _resolver(name).resolve(path)
        except Http404:
            continue
    raise LookupError(f"the API has no {path}")


@cache
def _resolver(module: str) -> URLResolver:
    api = RefusingApi(urls_namespace=f"local-{module}", auth=Needs(Role.ADMIN), openapi_url=None)
    api.add_router("", import_module(f"{routes.__name__}.{module}").router)
    return URLResolver(RoutePattern(""), api.urls[0])
