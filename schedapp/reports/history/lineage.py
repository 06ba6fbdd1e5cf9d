"""Which runs led to a run, which it led to, and what would follow if it ran again."""

from typing import NamedTuple

from schedapp.models import Handover, Job, Run, Trigger
from schedapp.models.chains import counts_as, downstream_of, followers_of, jobs_followed_by
from schedapp.models.enums import Downstream, RunKind

_MOST_LISTED = 100


class Started(NamedTuple):
    trigger: Trigger
    run: Run | None  # Unset while the trigger waits for its other jobs.


def upstream_runs(run: Run) -> list[Run]:
    """Return the runs whose outputs it gets."""
    if run.kind != RunKind.EVENT or "upstream" not in run.settings:
        return []
    causes = run.causes.exclude(attempts__isnull=True).select_related("upstream__job").order_by("upstream__job__name")
    return [cause.upstream for cause in causes]


def started_by(run: Run) -> list[Started]:
    if run.downstream is None:
        return []
    rows = Handover.objects.filter(upstream=run).select_related("trigger__job", "run").order_by("id")
    return [Started(row.trigger, row.run) for row in rows[:_MOST_LISTED]]


def would_follow(*job_ids: int) -> list[Trigger]:
    """Return the triggers that a run of these jobs can lead to, however far down, the nearest first."""
    return list(dict.fromkeys(link.trigger for link in downstream_of(job_ids)))


def untold_followers(run: Run) -> list[Trigger]:
    """Return the triggers that this run's end would count for, but has not."""
    if not run.finished_at or run.downstream == Downstream.TOLD:
        return []
    links = followers_of([run.job_id]).get(run.job_id, [])
    return [link.trigger for link in links if counts_as(link.state, run.state, run.started_at is not None)]


def followed_jobs(trigger: Trigger) -> list[tuple[Job, Run | None]]:
    """Return each job of an `after`, with its run that has counted since the trigger last fired, if one has."""
    waiting = Handover.objects.filter(trigger=trigger, run=None, attempts__isnull=False).select_related("upstream")
    ended = {row.upstream.job_id: row.upstream for row in waiting}
    return [(link.job, ended.get(link.job_id)) for link in jobs_followed_by([trigger.pk]).get(trigger.pk, [])]
