"""htmx, from the copy that django-htmx ships. As a static file, it would need that app in INSTALLED_APPS."""

from importlib.resources import files

from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe


@require_safe
@cache_control(public=True, max_age=86_400)
def script(request: HttpRequest) -> HttpResponse:
    content = (files("django_htmx") / "static" / "django_htmx" / "htmx-2.min.js").read_bytes()
    return HttpResponse(content, content_type="text/javascript; charset=utf-8")
