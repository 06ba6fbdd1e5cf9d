"""Daily summaries of each job's runs, which outlast the runs and cost the same to read however many there were."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from math import ceil, log2
from operator import attrgetter
from typing import Any, Self

from django.db import models

from schedapp.models.fields import SECOND, EpochMicrosField, to_json
from schedapp.models.job import Job
from schedapp.timetable.instants import DAY

SUMMARY_DAYS = 90
SUMMARISED_UNTIL = "summarised_until"  # A setting: the finishing time and the id of the last run that was counted.
_BUCKETS_PER_DOUBLING = 8


class DailySummary(models.Model):
    """The runs of one revision of a job that ended on one day. models/queries/summaries.py reads it as a `Summary`."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+", db_index=False)
    day = models.IntegerField(db_index=True)  # Days since 1970, in UTC.
    revision = models.IntegerField()  # Its number.
    succeeded = models.IntegerField()
    failed = models.IntegerField()
    missed = models.BooleanField()  # Not a count, since one skip stands for a span that may grow.
    durations = models.TextField()  # These two are each a `Histogram`.
    lateness = models.TextField()
    peak_memory = models.BigIntegerField(null=True)
    last_success_at = EpochMicrosField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "day", "revision"], name="summary_once")]


class Trend(models.Model):
    """A worrying change in a job's duration. It is stored so that the overview need not look for it."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="trends")
    kind = models.TextField()  # `slower` or `outgrowing`.
    headline = models.TextField()  # To follow the job's name.
    cause = models.TextField()
    job_version = models.IntegerField()
    judged_at = EpochMicrosField()


class Histogram:
    """Lengths of time in buckets that are 9% wide. Each keeps its total, so a value alone in its bucket is exact."""

    def __init__(self, stored: str = "") -> None:
        pairs = json.loads(stored) if stored else ()
        self._buckets: dict[int, tuple[int, int]] = {bucket: (count, total) for bucket, count, total in pairs}

    def __len__(self) -> int:
        return sum(count for count, _ in self._buckets.values())

    def stored(self) -> str:
        return to_json([[bucket, *figures] for bucket, figures in self._buckets.items()])

    def add(self, micros: int) -> None:
        # Less than a millisecond is all one bucket.
        self._add_to(int(log2(max(micros, 1000)) * _BUCKETS_PER_DOUBLING), 1, max(micros, 0))

    def merge(self, other: Self) -> None:
        for bucket, (count, total) in other._buckets.items():
            self._add_to(bucket, count, total)

    def percentile(self, percent: int) -> float | None:
        """Return seconds, by nearest rank."""
        rank = ceil(len(self) * percent / 100)
        for _, (count, total) in sorted(self._buckets.items()):
            if (rank := rank - count) <= 0:
                return total // count / SECOND
        return None

    def _add_to(self, bucket: int, count: int, total: int) -> None:
        earlier_count, earlier_total = self._buckets.get(bucket, (0, 0))
        self._buckets[bucket] = earlier_count + count, earlier_total + total


@dataclass(slots=True)
class Summary:
    """A `DailySummary` to which runs and other summaries can be added."""

    job_id: int
    day: int
    revision: int
    succeeded: int = 0
    failed: int = 0
    missed: bool = False
    durations: Histogram = field(default_factory=Histogram)  # Of successes.
    lateness: Histogram = field(default_factory=Histogram)
    peak_memory: int | None = None
    last_success_at: int | None = None
    id: int | None = None

    def merge(self, other: Self) -> None:
        self.succeeded += other.succeeded
        self.failed += other.failed
        self.missed = bool(self.missed or other.missed)
        self.durations.merge(other.durations)
        self.lateness.merge(other.lateness)
        self.peak_memory = max(self.peak_memory or 0, other.peak_memory or 0) or None
        self.last_success_at = max(self.last_success_at or 0, other.last_success_at or 0) or None

    def row(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in self.__slots__ if name != "id"}
        return plain | {"durations": self.durations.stored(), "lateness": self.lateness.stored()}


def day_of(micros: int) -> int:
    return micros // (DAY * SECOND)


def combined(summaries: Iterable[Summary], day: int = 0) -> Summary:
    whole = Summary(0, day, 0)
    for summary in summaries:
        whole.merge(summary)
    return whole


def by_day(summaries: Iterable[Summary]) -> list[Summary]:
    """Combine one job's revisions, and return the days in order."""
    key = attrgetter("day")
    return [combined(parts, day) for day, parts in groupby(sorted(summaries, key=key), key)]
