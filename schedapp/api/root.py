"""The API under /api/v1/."""

from collections.abc import Callable
from functools import wraps
from pkgutil import iter_modules
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse

from schedapp.api import routes
from schedapp.api.errors import Refusal, RefusingApi
from schedapp.api.refusals import refusal
from schedapp.api.router import ADMIN, Needs, router_of
from schedapp.engine.access import Actor, Role
from schedapp.models.enums import Door
from schedapp.sign_in import sign_in_url

_ABOUT = """Send a token as `Authorization: Bearer TOKEN`. A list is `{"items": [...], "next": CURSOR}`: send
`after=CURSOR` for the next page. Times are ISO 8601 in UTC. A job, a trigger or a schedule in a body is written as in a
definition file: see `/schema`."""


class _Api(RefusingApi):
    def get_openapi_schema(self, **options: Any) -> Any:
        """Add what is true of every route: how it refuses."""
        schema = super().get_openapi_schema(**options)
        shape = Refusal.model_json_schema(ref_template="#/components/schemas/{model}")
        schema["components"]["schemas"] |= shape.pop("$defs") | {"Refusal": shape}
        content = {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}
        for path in schema["paths"].values():
            for operation in path.values():
                operation["responses"]["4XX"] = {"description": "Refused", "content": content}
        return schema

    def get_openapi_operation_id(self, operation: Any) -> str:
        return str(operation.view_func.__name__)


def _for_viewers(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """The OpenAPI document is read by the docs page, with its session, and by programs, with a token."""

    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
        actor = Needs(Role.NOBODY)(request) or Actor.of(request.user, Door.PAGE)
        if actor.role:
            return view(request, **arguments)
        if request.get_preferred_type(["application/json", "text/html"]) == "text/html":
            return redirect_to_login(request.get_full_path(), sign_in_url())
        return refusal(401, "Sign in, or send a valid token as: Authorization: Bearer TOKEN")

    return guarded


api = _Api(
    title="schedapp",
    version="1",
    description=_ABOUT,
    urls_namespace="schedapp:api",
    auth=ADMIN,  # For a route that forgets to name its role.
    docs_url=None,  # See web/views/api_docs.py.
    docs_decorator=_for_viewers,
)
for module in iter_modules(routes.__path__):
    api.add_router("", router_of(module.name).build())
