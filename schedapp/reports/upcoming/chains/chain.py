"""Some jobs and all that bears on their times, as it stands now."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from django.db.models import Count

from schedapp.models import Handover, Job, Pool, Run, Trigger
from schedapp.models.dependencies import awaited_run
from schedapp.models.enums import RunKind
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.queries.estimates import Link, pool_users, step_records
from schedapp.models.queries.runs import load_runs
from schedapp.models.rows import RunRow
from schedapp.reports.history.usual_times import SUCCESSES
from schedapp.reports.upcoming.chains.history import History
from schedapp.reports.upcoming.chains.links import Links
from schedapp.reports.upcoming.fires import Pauses
from schedapp.spec.actions import WaitForSpec

MOST_TRIGGERS = 200  # Of one job. With more, only its unfinished runs are played forward.
_MOST_IN_POOL = 50  # Jobs. In a pool with more, each step is taken to wait as long as it did before.
_MOST_UNFINISHED = 2000


class Chain:
    """It takes in the jobs upstream of those asked about, and the jobs that share their pools."""

    def __init__(self, job_ids: Iterable[int], links: Links, now: datetime, successes: int = SUCCESSES) -> None:
        self.now, self.links, self.pauses = now, links, Pauses(now)
        wanted = links.with_upstream(job_ids)
        pools = {name: users for name, users in pool_users().items() if users & wanted and len(users) <= _MOST_IN_POOL}
        ids = list(links.with_upstream(wanted.union(*pools.values())))
        self.slots = dict(Pool.objects.filter(name__in=pools).values_list("name", "slots")) if pools else {}
        self.jobs = Job.objects.only("name", "max_active_runs").in_bulk(ids)
        self.history = History(ids, successes)

        live = Trigger.objects.live()
        counts = dict(live.filter(job__id__any=ids).values_list("job").annotate(Count("id")))
        self.crowded = {job_id for job_id, count in counts.items() if count > MOST_TRIGGERS}
        rows = live.filter(job__id__any=list(counts.keys() - self.crowded)).select_related("schedule", "revision")
        self.triggers = {
            trigger.pk: trigger
            for trigger in rows.defer("revision__steps", "revision__definition").order_by("pk")
            if trigger.anchor is not None and trigger.is_readable()
        }
        for trigger in self.triggers.values():
            trigger.job = self.jobs[trigger.job_id]
            for step in trigger.revision.plan.steps.values() if self.slots else ():
                if step.is_fan_out:  # Its items come and go, so past waits say more than a count of slots.
                    self.slots.pop(step.pool or "", None)

        self.followers: dict[int, list[Link]] = defaultdict(list)  # By the job that they follow.
        self.followed: dict[int, set[int]] = defaultdict(set)  # By trigger.
        for link in links.follows:
            if link.trigger_id in self.triggers:
                self.followers[link.upstream_id].append(link)
                self.followed[link.trigger_id].add(link.upstream_id)
        waiting = Handover.objects.filter(trigger__id__any=list(self.followed), run=None, attempts__isnull=False)
        # The ends that triggers hold while they wait for their other jobs: trigger, job and due time.
        self.handovers = list(waiting.values_list("trigger", "upstream__job", "upstream__scheduled_for"))

        unfinished = Run.objects.filter(finished_at=None, job__id__any=ids).select_related("revision", "backfill")
        self.unfinished = list(unfinished.order_by("held", "pk")[:_MOST_UNFINISHED])
        self.steps = step_records([run.pk for run in self.unfinished if not run.held])
        self.job_ids = {job.name: key for key, job in self.jobs.items()}
        self.from_schedule = {row.id for row in load_runs([run.pk for run in self.unfinished]) if row.is_from_schedule}
        self._got_there: dict[tuple[str, str | None, int], bool] = {}

    def has_got_there(self, wait: WaitForSpec, due: int) -> bool:
        """Return whether history already holds what a `wait_for` wants of the other job's run for this due time."""
        if due > to_micros(self.now):
            return False
        if (key := (wait.job, wait.step, due)) not in self._got_there:
            own_due = due + round(wait.offset * SECOND)
            waiting = RunRow(0, 0, None, None, RunKind.SCHEDULED, own_due, 0, None, None, False, "{}", 0, "")
            self._got_there[key] = awaited_run(waiting, wait).met
        return self._got_there[key]
