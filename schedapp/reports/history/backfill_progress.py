"""How far backfills have got."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count

from schedapp.models import Backfill, Run
from schedapp.models.enums import BackfillState, RunState


@dataclass(frozen=True)
class BackfillProgress:
    backfill: Backfill
    counts: Counter[str]  # The runs that it still has, by state.

    @property
    def total(self) -> int:
        return self.backfill.total

    @cached_property
    def results(self) -> Counter[str]:
        """All its runs so far, by state. One that it no longer has counts as it ended for this backfill."""
        return self.counts + Counter(self.backfill.former_runs)

    @property
    def former(self) -> int:
        return self.results.total() - self.counts.total()

    @property
    def active(self) -> int:
        return self.results[RunState.QUEUED] + self.results[RunState.RUNNING]

    @property
    def failed(self) -> int:
        return self.results[RunState.FAILED]

    @property
    def cancelled(self) -> int:
        return self.results[RunState.CANCELLED]

    @property
    def unrecorded(self) -> int:
        """Due times that a finished backfill has no result for, as when the scheduler got to them first."""
        return max(0, self.total - self.results.total()) if self.backfill.state == BackfillState.FINISHED else 0

    @property
    def done(self) -> int:
        return min(self.total, self.results.total() + self.unrecorded - self.active - self.cancelled)

    @property
    def remaining(self) -> int:
        """Due times that it has not reached, and never will if it was cancelled."""
        return max(0, self.total - self.results.total() - self.unrecorded)

    @property
    def percent(self) -> int:
        return 100 * self.done // self.total if self.total else 100


def progress_of(backfills: Iterable[Backfill]) -> list[BackfillProgress]:
    if not (backfills := list(backfills)):
        return []
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    runs = Run.objects.filter(backfill__isnull=False, backfill__in=backfills)
    for backfill_id, state, count in runs.values_list("backfill", "state").annotate(Count("id")):
        counts[backfill_id][state] = count
    return [BackfillProgress(backfill, counts[backfill.pk]) for backfill in backfills]
