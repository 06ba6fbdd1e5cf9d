"""Metrics for Prometheus. Each is a gauge read from the database, so any web process gives the same answer."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Max, Min, Sum
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from schedapp.models import Job, Process, Run, Trigger
from schedapp.models.enums import ProcessRole, RunKind, RunState
from schedapp.models.fields import SECOND, has_label
from schedapp.models.queries.summaries import last_successes
from schedapp.models.trigger_status import resumable
from schedapp.reports.health.stalls.late import overdue_triggers
from schedapp.reports.health.status import Fleet, PoolStatus, QueueStatus
from schedapp.reports.history.job_statistics import SAMPLE

_RECENT = timedelta(minutes=5)
_MOST_NAMED_JOBS = 1000
_LOAD_FIGURES = {"queued": "Attempts ready to start", "running": "Attempts running", "slots": "Slots"}


def metrics(now: datetime, labels: Sequence[str] = ()) -> bytes:
    """`labels` choose the jobs that have series of their own."""
    return generate_latest(_State(now, labels))


class _State(Collector):
    def __init__(self, now: datetime, labels: Sequence[str]) -> None:
        self.fleet, self.jobs = Fleet(now), Job.objects.live().filter(*map(has_label, labels))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = self.fleet.now
        alive = {role: sum(process.role == role for process in self.fleet.processes) for role in ProcessRole}
        yield _gauge("processes", "Processes with a recent heartbeat.", "role", alive)
        seen_at = Process.objects.filter(role=ProcessRole.SCHEDULER).aggregate(at=Max("seen_at"))["at"]
        last_tick = seen_at.timestamp() if seen_at else 0
        yield GaugeMetricFamily("schedapp_last_tick_timestamp_seconds", "When a scheduler was last seen.", last_tick)
        due = overdue_triggers(now).aggregate(at=Min("next_fire_at"))["at"]
        lag = (now - due).total_seconds() if due else 0
        yield GaugeMetricFamily("schedapp_scheduler_lag_seconds", "How overdue the most overdue trigger is.", lag)

        groups: dict[str, Sequence[QueueStatus | PoolStatus]] = {
            "queue": self.fleet.queues(),
            "pool": self.fleet.pools(),
        }
        for figure, meaning in _LOAD_FIGURES.items():
            for label, group in groups.items():
                values = {status.name: getattr(status, figure) for status in group}
                yield _gauge(f"{label}_{figure}", f"{meaning}, by {label}.", label, values)

        active = Trigger.objects.live().filter(active=True).count()
        yield _gauge(
            "triggers", "Triggers.", "state", {"active": active, "paused": resumable(Trigger.objects.all()).count()}
        )
        failing = self.jobs.filter(failing=True).values_list("name", flat=True)[:_MOST_NAMED_JOBS]
        yield _gauge("job_failing", "1 for each job that is failing.", "name", dict.fromkeys(failing, 1))
        recent = Run.objects.filter(finished_at__gt=now - _RECENT).exclude(kind=RunKind.SKIP)
        counts = dict(recent.values_list("state").annotate(Sum("count")))
        ended = {state: counts.get(state, 0) for state in RunState if state not in (RunState.QUEUED, RunState.RUNNING)}
        yield _gauge("runs_ended_5m", "Runs that ended in the last five minutes.", "state", ended)
        yield from self._last_successes()

    def _last_successes(self) -> Iterator[GaugeMetricFamily]:
        # The oldest jobs, so that making one never takes away another's series.
        names = dict(self.jobs.order_by("pk").values_list("pk", "name")[:_MOST_NAMED_JOBS])
        found = last_successes(list(names), among=SAMPLE)
        times = {names[job_id]: (at or 0) / SECOND for job_id, at, _ in found}
        yield _gauge("job_last_success_timestamp_seconds", "When each job last succeeded, or 0.", "name", times)
        took = {names[job_id]: worked / SECOND for job_id, _, worked in found if worked is not None}
        yield _gauge("job_last_duration_seconds", "How long each job's last success took.", "name", took)
        meaning = f"Jobs with no last success or duration here, because only {_MOST_NAMED_JOBS} are named."
        yield GaugeMetricFamily("schedapp_jobs_left_out", meaning, max(self.jobs.count() - _MOST_NAMED_JOBS, 0))


def _gauge(name: str, meaning: str, label: str, values: Mapping[Any, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"schedapp_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([str(key)], value)
    return family
