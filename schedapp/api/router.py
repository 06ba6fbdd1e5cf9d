"""What every route is declared with: its router, the role that it needs, and its request."""

from collections.abc import Callable
from datetime import datetime
from functools import wraps
from importlib import import_module
from typing import Any, NamedTuple, cast

import ninja
from django.http import HttpRequest
from ninja.security import HttpBearer

from schedapp.engine.access import Actor, Role
from schedapp.engine.accounts.users import actor_for_token
from schedapp.models.clock import current_time
from schedapp.models.enums import Door
from schedapp.spec.problems import InvalidInput, did_you_mean

# A WSGI key that no HTTP header can produce.
LOCAL_ACTOR = "schedapp.actor"


class Request(HttpRequest):
    auth: Actor
    now: datetime


class Needs(HttpBearer):
    """Finds who is calling, which is a token's user or the CLI in this very process, and checks their role."""

    def __init__(self, role: Role, *, for_managers: bool = False) -> None:
        super().__init__()
        self.role, self._for_managers = role, for_managers

    def __call__(self, request: HttpRequest) -> Actor | None:
        cast(Request, request).now = current_time()
        actor: Actor | None = request.META.get(LOCAL_ACTOR) or super().__call__(request)
        if actor:
            if self._for_managers:
                actor.require_manager_anywhere()
            actor.require_anywhere(self.role)
            actor.start_reading()
        return actor

    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        door = Door.CLI if request.headers.get("User-Agent", "").startswith("schedapp-cli") else Door.API
        return actor_for_token(token, door, cast(Request, request).now)


VIEWER, OPERATOR, EDITOR, ADMIN = Needs(Role.VIEWER), Needs(Role.OPERATOR), Needs(Role.EDITOR), Needs(Role.ADMIN)
MANAGER = Needs(Role.EDITOR, for_managers=True)  # For secrets, channels and workers: an editor only within a team.


class Route(NamedTuple):
    path: str
    methods: list[str]
    view: Callable[..., Any]
    options: dict[str, Any]


class Router(ninja.Router):
    """Only notes its routes: building one takes milliseconds, and a command calls few of them."""

    def __init__(self, tags: list[str]) -> None:
        super().__init__(tags=tags)
        self.routes: list[Route] = []

    def add_api_operation(self, path: str, methods: list[str], view_func: Callable[..., Any], **options: Any) -> None:
        self.routes.append(Route(path, methods, view_func, options))

    def build(self, *only: Route) -> ninja.Router:
        built = ninja.Router(tags=self.tags)
        for route in only or self.routes:
            built.add_api_operation(route.path, route.methods, route.view, **route.options)
            _refuse_unknown_parameters(built.path_operations[route.path].operations[-1])
        return built


def _refuse_unknown_parameters(operation: Any) -> None:
    """Ninja would ignore an unknown query parameter, and a misspelt `dry_run` would then delete."""
    queries = [each for each in operation.models if each.__ninja_param_source__ == "query"]
    view_func = operation.view_func
    known = [name for each in queries for name in each.__ninja_flatten_map__]

    @wraps(view_func)
    def view(request: HttpRequest, **arguments: Any) -> Any:
        if unknown := next((name for name in request.GET if name not in known), None):
            advice = did_you_mean(unknown, known) or "; if it is a key of the body, send it there"
            raise InvalidInput(f"this route has no such query parameter{advice}", unknown[:100])
        return view_func(request, **arguments)

    operation.view_func = view


def router_of(module: str) -> Router:
    return cast(Router, import_module(f"schedapp.api.routes.{module}").router)
