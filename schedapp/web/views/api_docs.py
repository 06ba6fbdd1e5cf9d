"""The API's reference: Swagger UI, from the copy that django-ninja ships."""

from importlib.resources import files

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import cache_control

from schedapp.engine.access import Role
from schedapp.web.middleware.access import Request, needs

_TYPES = {"js": "text/javascript; charset=utf-8", "css": "text/css; charset=utf-8"}


@needs(Role.VIEWER)
def reference(request: Request) -> HttpResponse:
    return render(request, "schedapp/api_docs.html")


@needs(Role.VIEWER)
def to_reference(request: Request) -> HttpResponse:
    return redirect("schedapp:api-docs")


@needs(Role.VIEWER)
@cache_control(private=True, max_age=86_400)
def swagger_file(request: Request, name: str) -> HttpResponse:
    content = (files("ninja") / "static" / "ninja" / name).read_bytes()
    return HttpResponse(content, content_type=_TYPES[name.rpartition(".")[2]])
