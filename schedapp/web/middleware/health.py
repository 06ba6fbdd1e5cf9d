"""/healthz, for load balancers and monitors."""

import threading
import time
from collections.abc import Callable

from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache

from schedapp.models.clock import current_time
from schedapp.models.sql import connection
from schedapp.reports.health.status import Fleet

HEALTH_PATH = "/healthz"
_ANSWER_SECONDS = 2


class _Probe(threading.Thread):
    """One look at the database, in a thread of its own because a frozen database never answers."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.problem = "the database does not answer"
        self.deadline = time.monotonic() + _ANSWER_SECONDS
        self.start()

    def run(self) -> None:
        try:
            self.problem = "" if Fleet(current_time()).is_ticking else "no scheduler is ticking"
        except (DatabaseError, InterfaceError):
            pass
        finally:
            connection.close()


_probe: _Probe | None = None


@never_cache
def health(request: HttpRequest) -> HttpResponse:
    global _probe
    if _probe is None or not _probe.is_alive():
        _probe = _Probe()
    probe = _probe
    probe.join(max(probe.deadline - time.monotonic(), 0))
    problem = probe.problem
    return HttpResponse(f"{problem or 'ok'}\n", status=503 if problem else 200, content_type="text/plain")


def health_check(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """An early middleware, so that it answers under any host name and scheme, and before a session is looked up."""
    return lambda request: health(request) if request.path_info == HEALTH_PATH else get_response(request)
