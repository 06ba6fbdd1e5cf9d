"""For load balancers and monitors."""

from django.db import DatabaseError, InterfaceError
from django.http import HttpResponse
from django.urls import path

from schedapp.engine.access import Role
from schedapp.reports.clock import current_time
from schedapp.reports.status import Fleet
from schedapp.web.access import Request, needs


@needs(Role.NOBODY)
def health(request: Request) -> HttpResponse:
    try:
        problem = "" if Fleet(current_time()).is_ticking else "no scheduler is ticking"
    except (DatabaseError, InterfaceError):
        problem = "the database does not answer"
    return HttpResponse(f"{problem or 'ok'}\n", status=503 if problem else 200, content_type="text/plain")


urlpatterns = [path("healthz", health, name="health")]
