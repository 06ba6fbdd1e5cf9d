"""The installation's health, metrics and retention."""

from datetime import datetime
from typing import Any

from django.http import HttpResponse
from ninja import Query

from schedapp.api.router import ADMIN, VIEWER, Request, Router
from schedapp.api.schemas import Labels, Shape, fill
from schedapp.engine.storage.prune import set_retention
from schedapp.models.enums import ProcessRole
from schedapp.models.installation import retention
from schedapp.reports.health.status import Fleet, PoolStatus, QueueStatus, warnings
from schedapp.spec.base import Spec
from schedapp.spec.retention import Retention

router = Router(tags=["status"])


class ProcessStatus(Shape):
    role: ProcessRole
    host: str
    pid: int
    version: str
    started_at: datetime
    seen_at: datetime
    queues: list[str]
    interruptible: bool
    slots: int
    running: int


class StatusOut(Shape):
    now: datetime
    ticking: bool
    warnings: list[str]
    processes: list[ProcessStatus]
    queues: list[QueueStatus]
    pools: list[PoolStatus]


class MetricsFilter(Shape):
    label: Labels = []


class RetentionIn(Spec):
    log_days: int | None = None
    run_days: int | None = None
    task_days: int | None = None


@router.get("/status", auth=VIEWER, response=StatusOut)
def show_status(request: Request) -> Any:
    """Schedulers, workers, queues and pools."""
    fleet = Fleet(request.now)
    return StatusOut(
        now=fleet.now,
        ticking=fleet.is_ticking,
        warnings=warnings(fleet.now),
        processes=[fill(ProcessStatus, process, running=running) for process, running in fleet.process_loads()],
        queues=fleet.queues(),
        pools=fleet.pools(),
    )


@router.get(
    "/metrics",
    auth=VIEWER,
    openapi_extra={"responses": {200: {"description": "OK", "content": {"text/plain": {}}}}},
)
def show_metrics(request: Request, wanted: Query[MetricsFilter]) -> HttpResponse:
    """Metrics for Prometheus. `label` chooses the jobs that have series of their own, 1,000 at most."""
    from schedapp.reports.health.metrics import metrics

    return HttpResponse(metrics(request.now, wanted.label), content_type="text/plain; version=0.0.4; charset=utf-8")


@router.get("/retention", auth=VIEWER, response=Retention)
def show_retention(request: Request) -> Any:
    """How many days logs and runs are kept."""
    return retention()


@router.patch("/retention", auth=ADMIN, response=Retention)
def change_retention(request: Request, body: RetentionIn) -> Any:
    """Change how many days logs and runs are kept."""
    return set_retention(body.model_dump(exclude_none=True), request.auth, request.now)
