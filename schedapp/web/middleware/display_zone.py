"""The zone in which pages show times: the browser's, until its user picks another."""

from urllib.parse import unquote
from zoneinfo import ZoneInfo

from django.http import HttpRequest
from django.utils import timezone

from schedapp.timetable.zones import get_zone, zone_names

COOKIE = "schedapp_zone"


def shown_zone() -> ZoneInfo:
    return get_zone(timezone.get_current_timezone_name())


def chosen_zone(request: HttpRequest) -> ZoneInfo:
    chosen = unquote(request.COOKIES.get(COOKIE, "")) or timezone.get_default_timezone_name()
    return get_zone(zone_names().get(chosen.lower(), "UTC"))
