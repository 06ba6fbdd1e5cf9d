"""The installation's state in Prometheus's format. Each figure is a gauge read from the database, so any web process
gives the same answer."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from django.db.models import Count, Max, Min, Sum
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from schedapp.models import Job, Process, Run, Trigger
from schedapp.models.enums import RunState
from schedapp.reports.health.status import Fleet

_RECENT = timedelta(minutes=5)
_MOST_NAMED_JOBS = 1000


def metrics(now: datetime) -> bytes:
    return generate_latest(_State(now))


class _State(Collector):
    def __init__(self, now: datetime) -> None:
        self.now = now

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now, fleet = self.now, Fleet(self.now)
        alive = {role: sum(process.role == role for process in fleet.processes) for role in ("scheduler", "worker")}
        yield _gauge("processes", "Processes with a recent heartbeat.", "role", alive)
        last_tick = Process.objects.filter(role="scheduler").aggregate(at=Max("seen_at"))["at"]
        yield _single(
            "last_tick_timestamp_seconds", "When a scheduler was last seen.", last_tick.timestamp() if last_tick else 0
        )
        next_fire = Trigger.objects.filter(catching_up=False).aggregate(at=Min("next_fire_at"))["at"] or now
        yield _single(
            "scheduler_lag_seconds",
            "How overdue the most overdue trigger is.",
            max((now - next_fire).total_seconds(), 0),
        )

        queues, pools = fleet.queues(), fleet.pools()
        for figure, meaning in (
            ("queued", "Attempts ready to start"),
            ("running", "Attempts running"),
            ("slots", "Slots"),
        ):
            yield _gauge(
                f"queue_{figure}", f"{meaning}, by queue.", "queue", {q.name: getattr(q, figure) for q in queues}
            )
            yield _gauge(f"pool_{figure}", f"{meaning}, by pool.", "pool", {p.name: getattr(p, figure) for p in pools})

        active = dict(Trigger.objects.live().values_list("active").annotate(Count("id")))
        yield _gauge("triggers", "Triggers.", "state", {"active": active.get(True, 0), "paused": active.get(False, 0)})
        failing = Job.objects.live().filter(failing=True).values_list("name", flat=True)[:_MOST_NAMED_JOBS]
        yield _gauge("job_failing", "1 for each job whose last run failed.", "name", dict.fromkeys(failing, 1))
        recent = Run.objects.filter(finished_at__gt=now - _RECENT).exclude(kind="skip")
        ended = dict.fromkeys(RunState.values[2:], 0) | dict(recent.values_list("state").annotate(Sum("count")))
        yield _gauge("runs_ended_5m", "Runs that ended in the last five minutes.", "state", ended)


def _single(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"schedapp_{name}", meaning, value=value)


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"schedapp_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
