"""The workers that an installation knows of, whether or not they are running."""

from datetime import datetime

from schedapp.models.enums import ProcessRole
from schedapp.models.installation import Claimant, Process, TokenWorker, named_queues


def known_workers(queue: str, team_id: int | None, now: datetime) -> list[tuple[str, bool]]:
    """Return the steady name of each worker that may run this team's steps in this queue, and whether it is present.

    A token worker is known until it is revoked, and any other for a week after it was last seen.
    """
    leaves, workers = named_queues(), Process.objects.filter(role=ProcessRole.WORKER)
    known = [Claimant.of(process, leaves) for process in workers.direct()] + [
        Claimant(each.name, frozenset(each.queues), leaves, team_id=each.team_id, steady_name=each.name)
        for each in TokenWorker.objects.filter(revoked_at=None)
    ]
    present = [Claimant.of(process, leaves) for process in workers.alive(now)]

    def names(claimants: list[Claimant]) -> set[str]:
        return {each.steady_name for each in claimants if each.takes_queue(queue) and each.works_for(team_id)}

    here = names(present)
    return [(name, name in here) for name in sorted(names(known))]
