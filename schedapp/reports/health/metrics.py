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
from schedapp.models.trigger_status import resumable
from schedapp.reports.health.stalls.late import overdue_triggers
from schedapp.reports.health.status import Fleet, PoolStatus, QueueStatus

_RECENT = timedelta(minutes=5)
_MOST_NAMED_JOBS = 1000
_LOAD_FIGURES = {"queued": "Attempts ready to start", "running": "Attempts running", "slots": "Slots"}


def metrics(now: datetime) -> bytes:
    return generate_latest(_State(now))


class _State(Collector):
    def __init__(self, now: datetime) -> None:
        self.fleet = Fleet(now)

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
        failing = Job.objects.live().filter(failing=True).values_list("name", flat=True)[:_MOST_NAMED_JOBS]
        yield _gauge("job_failing", "1 for each job that is failing.", "name", dict.fromkeys(failing, 1))
        recent = Run.objects.filter(finished_at__gt=now - _RECENT).exclude(kind=RunKind.SKIP)
        counts = dict(recent.values_list("state").annotate(Sum("count")))
        ended = {state: counts.get(state, 0) for state in RunState if state not in (RunState.QUEUED, RunState.RUNNING)}
        yield _gauge("runs_ended_5m", "Runs that ended in the last five minutes.", "state", ended)


def _gauge(name: str, meaning: str, label: str, values: Mapping[Any, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"schedapp_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([str(key)], value)
    return family
