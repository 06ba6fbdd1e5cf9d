"""The zone in which pages show times: the browser's, until its user picks another."""

from collections.abc import Callable
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.cache import patch_vary_headers

from schedapp.timetable.zones import get_zone, zone_names

COOKIE = "schedapp_zone"


def shown_zone() -> ZoneInfo:
    return get_zone(timezone.get_current_timezone_name())


def display_zone(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        name = zone_names().get(unquote(request.COOKIES.get(COOKIE, "")).lower(), "UTC")
        with timezone.override(get_zone(name)):
            response = get_response(request)
        patch_vary_headers(response, ["HX-Request"])
        return response

    return middleware
