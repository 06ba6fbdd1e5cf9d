"""Whether the triggers that watch files are being served."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count

from schedapp.models import SeenFile, TokenWorker, Trigger, Watch
from schedapp.models.watch import FileState, existing_files, live_workers
from schedapp.spec.events import FILES
from schedapp.spec.problems import InvalidInput


@dataclass(frozen=True)
class WatchStatus:
    trigger: Trigger
    queue: str
    worker: str | None  # Unset until a worker has looked.
    problem: str
    existing: int  # Files that were there before the trigger, and wait for a decision.


def watch_statuses(now: datetime, **wanted: object) -> list[WatchStatus]:
    watches = list(Watch.objects.filter(**wanted).select_related("trigger__job", "trigger__revision").order_by("pk"))
    files = SeenFile.objects.filter(watch__trigger__id__any=[watch.pk for watch in watches], gone_at=None)
    counts = dict(files.filter(state=FileState.EXISTING).values_list("watch").annotate(total=Count("*")))
    workers, statuses = live_workers(now), []
    for watch in watches:
        able = [name for name, worker in workers.items() if watch.can_be_held_by(worker)]
        worker = watch.worker if watch.worker in able else None
        problem = watch.problem if worker else ""
        if (team := watch.trigger.job.team) and not team.uses_shared_workers and not able:
            problem = f"The team {team} has only token workers, which cannot watch files: use a sensor or a webhook."
        elif not able:
            problem = f"No worker of the queue {watch.queue} is running. Files that arrive are found once one starts."
            if any(watch.queue in queues for queues in TokenWorker.objects.values_list("queues", flat=True)):
                problem += " A token worker cannot watch files: use a sensor, or a worker that has the database."
        statuses.append(WatchStatus(watch.trigger, watch.queue, worker, problem, counts.get(watch.pk, 0)))
    return statuses


def watch_of(trigger: Trigger, now: datetime, most: int) -> tuple[WatchStatus, list[str]]:
    """Return its status, and the first of its existing files in the order in which they would run."""
    if not (found := watch_statuses(now, trigger=trigger)):
        raise InvalidInput(f"{trigger} watches no files; give it a pattern under `{FILES}`")
    return found[0], list(existing_files(trigger.pk).order_by("mtime", "path").values_list("path", flat=True)[:most])
