"""The workers that an installation knows of, whether or not they are running."""

from datetime import datetime

from schedapp.models.enums import ProcessRole
from schedapp.models.installation import Claimant, Process, TokenWorker, named_queues


def known_workers(lane: str, now: datetime) -> dict[str, datetime | None]:
    """Return the steady name of each worker that serves the lane, with when it was last heard from, if ever.

    A token worker is known until it is revoked, and any other for as long as its heartbeat is kept. One that is
    interruptible is expected to vanish, and so is known only while it runs.
    """
    leaves, workers = named_queues(), Process.objects.filter(role=ProcessRole.WORKER)
    tokens = {each.name: each for each in TokenWorker.objects.filter(revoked_at=None)}
    alive = set(workers.alive(now).values_list("pk", flat=True))
    known, has_run = dict[str, datetime | None](), set[str | None]()
    for process in workers.order_by("seen_at"):
        if (name := process.token_worker_id) and (name not in tokens or process.seen_at < tokens[name].created_at):
            continue  # Its token was revoked. A later one of that name may be for other queues.
        has_run.add(name)
        is_gone = process.interruptible and process.pk not in alive
        if not is_gone and Claimant.of(process, leaves).serves(lane):
            known[process.steady_name] = process.seen_at
    for name, each in tokens.items():
        if name not in has_run and Claimant(name, frozenset(each.queues), leaves, team_id=each.team_id).serves(lane):
            known.setdefault(name, None)
    return known
