"""What the top bar asks of the server."""

from datetime import timedelta
from urllib.parse import quote

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from schedapp.engine.access import Role
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.zones import get_zone
from schedapp.web.actions import action, back
from schedapp.web.middleware.access import Request, needs
from schedapp.web.middleware.display_zone import COOKIE


@needs(Role.VIEWER)
def refresh(request: Request) -> HttpResponse:
    return render(request, "schedapp/parts/top_bar_refresh.html")


@needs(Role.VIEWER)
@action
def choose_zone(request: Request) -> HttpResponse:
    try:
        zone = get_zone(request.POST.get("preset") or request.POST.get("zone", ""))
    except ValueError as error:
        raise InvalidInput(str(error)) from error
    response = back(request)
    root = reverse("schedapp:overview")
    response.set_cookie(COOKIE, quote(str(zone), safe=""), max_age=timedelta(days=365), path=root, samesite="Lax")
    return response
