"""How far backfills have got."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Count

from schedapp.models import Backfill, Run
from schedapp.models.enums import BackfillState, RunState


@dataclass(frozen=True)
class BackfillProgress:
    backfill: Backfill
    counts: dict[str, int]  # Its runs so far, by state.

    @property
    def total(self) -> int:
        return self.backfill.total

    @property
    def active(self) -> int:
        return self.counts.get(RunState.QUEUED, 0) + self.counts.get(RunState.RUNNING, 0)

    @property
    def failed(self) -> int:
        return self.counts.get(RunState.FAILED, 0)

    @property
    def done(self) -> int:
        """A finished backfill has dealt with every due time, even if its runs have since been pruned or reused."""
        if self.backfill.state == BackfillState.FINISHED:
            return self.total
        return min(self.total, sum(self.counts.values()) - self.active)

    @property
    def remaining(self) -> int:
        """Due times that it has not reached, and never will if it was cancelled."""
        return max(0, self.total - self.done - self.active)

    @property
    def percent(self) -> int:
        return 100 * self.done // self.total if self.total else 100


def progress_of(backfills: Iterable[Backfill]) -> list[BackfillProgress]:
    backfills = list(backfills)
    counts: dict[int, dict[str, int]] = defaultdict(dict)
    runs = Run.objects.filter(backfill__isnull=False, backfill__in=backfills)
    for backfill_id, state, count in runs.values_list("backfill", "state").annotate(Count("id")):
        counts[backfill_id][state] = count
    return [BackfillProgress(backfill, counts[backfill.pk]) for backfill in backfills]
