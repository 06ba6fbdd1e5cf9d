"""Tells of token workers that have gone silent. One may have nothing due for hours, so no run would show it."""

from collections import defaultdict
from datetime import datetime

from schedapp import page_paths
from schedapp.alerts.announce import MOST_SENT_SINGLY
from schedapp.alerts.routing import Router
from schedapp.engine.public_address import link_to
from schedapp.engine.transactions import write_transaction
from schedapp.models import Alert, TokenWorker
from schedapp.models.enums import Occasion
from schedapp.reports.health.token_workers import WorkerStatus, worker_statuses

# The occasion whose listeners are told, and the headline for one worker and for many.
_WORDING = {
    Occasion.SILENT_WORKER: (Occasion.FAILED, "is silent", "are silent"),
    Occasion.RECOVERED: (Occasion.RECOVERED, "is back", "are back"),
}


def tell_of_silent_workers(router: Router, now: datetime) -> None:
    """Alert the channels that hear of the team's failures, with reminders, and again when the worker is back."""
    if not _news(router, now):
        return
    with write_transaction():  # Again, since another scheduler may have told it.
        groups = defaultdict[tuple[str, Occasion, int | None], list[WorkerStatus]](list)
        for worker, status, occasion in _news(router, now):
            TokenWorker.objects.filter(pk=worker.pk).update(alerted_at=now if status.problem else None)
            for route in router.routes([], {}, _WORDING[occasion][0], worker.team_id):
                groups[route.channel.name, occasion, worker.team_id].append(status)
        for (channel, occasion, team_id), statuses in groups.items():
            for title, body in _messages(statuses, occasion):
                Alert.objects.create(
                    channel=channel,
                    occasion=occasion,
                    team_id=team_id,
                    title=title,
                    body=f"{body}\n{link_to(page_paths.WORKERS)}",
                    path=page_paths.WORKERS,
                    created_at=now,
                    next_try_at=now,
                )


def _news(router: Router, now: datetime) -> list[tuple[TokenWorker, WorkerStatus, Occasion]]:
    found = []
    for worker, status in worker_statuses(now, revoked_at=None).items():
        if status.problem and (routes := router.routes([], {}, Occasion.FAILED, worker.team_id)):
            if not worker.alerted_at or abs(now - worker.alerted_at).total_seconds() >= routes[0].rule.remind_every:
                found.append((worker, status, Occasion.SILENT_WORKER))
        elif worker.alerted_at and status.state == "running":
            found.append((worker, status, Occasion.RECOVERED))
    return found


def _messages(statuses: list[WorkerStatus], occasion: Occasion) -> list[tuple[str, str]]:
    _, of_one, of_many = _WORDING[occasion]
    if len(statuses) > MOST_SENT_SINGLY:
        return [(f"{len(statuses):,} workers {of_many}", ", ".join(status.name for status in statuses))]
    return [(f"Worker {status.name} {of_one}", _cause(status)) for status in statuses]


def _cause(status: WorkerStatus) -> str:
    contact = f"\nLast contact: {status.seen_at:%Y-%m-%d %H:%M:%S %Z}." if status.seen_at else ""
    return f"{status.problem}{contact}" if status.problem else f"It is running on {status.host}."
