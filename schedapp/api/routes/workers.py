"""Workers that reach the server with a token. What they themselves call is in api/worker_calls.py."""

from typing import Any

from ninja import Query

from schedapp.api.router import MANAGER, VIEWER, Request, Router
from schedapp.api.schemas import Page, PagingByTeam, Shape, Term, page_by_name
from schedapp.engine import token_workers
from schedapp.engine.accounts.teams import chosen_teams
from schedapp.engine.token_workers import NewWorker
from schedapp.reports.health.token_workers import WorkerStatus, worker_statuses

router = Router(tags=["workers"])


class AddedWorker(Shape):
    name: str
    queues: list[str]
    token: str


class RevokedWorker(Shape):
    name: str
    running: int
    detail: str


@router.get("/workers", auth=VIEWER, response=Page[WorkerStatus])
def list_workers(request: Request, wanted: Query[PagingByTeam]) -> Any:
    """Token workers, including those that are away or revoked."""
    statuses = worker_statuses(request.now, chosen_teams(wanted.team, request.auth))
    return page_by_name(list(statuses.values()), wanted)


@router.post("/workers", auth=MANAGER, response=AddedWorker)
def add_worker(request: Request, body: NewWorker) -> Any:
    """Add a worker. Its token cannot be shown again. One without a team needs an administrator."""
    worker, token = token_workers.add_worker(body, request.auth, request.now)
    return {"name": worker.name, "queues": worker.queues, "token": token}


@router.delete("/workers/{name}", auth=MANAGER, response=RevokedWorker)
def revoke_worker(request: Request, name: Term) -> Any:
    """Revoke a worker's token. The worker ends the steps that it is running, and exits."""
    running = token_workers.revoke_worker(name, request.auth, request.now)
    return {"name": name, "running": running, "detail": token_workers.describe_revocation(name, running)}
