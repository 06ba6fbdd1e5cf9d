"""The clock-change report."""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render

from schedapp.engine.access import Role
from schedapp.models.clock import current_time
from schedapp.reports.upcoming.clock_changes import coming_changes
from schedapp.web.middleware.access import Request, needs

_AT_A_GLANCE = 8
_ON_A_PAGE = 100


@needs(Role.VIEWER)
def clock_changes(request: Request) -> HttpResponse:
    changes = coming_changes(now := current_time())
    chosen = [change for change in changes if change.key == request.GET.get("change")]
    size, number = (_ON_A_PAGE, request.GET.get("page")) if chosen else (_AT_A_GLANCE, 1)
    pages = [(change, Paginator(change.effects, size).get_page(number)) for change in chosen or changes]
    return render(
        request, "schedapp/planning/clock_changes.html", {"now": now, "changes": pages, "is_one": bool(chosen)}
    )
