"""How many runs were due in each of a row of past spans, counted from indexes alone."""

from bisect import bisect_right
from dataclasses import dataclass

from django.db.models import BigIntegerField, Count, ExpressionWrapper, F, QuerySet
from django.db.models.lookups import In

from schedapp.models import Run
from schedapp.models.enums import RunKind, RunState
from schedapp.models.fields import SECOND
from schedapp.models.queries.history import count_due_between
from schedapp.models.scope import EVERYTHING, Scope
from schedapp.timetable.instants import to_datetime

_QUARTER = 900  # Every zone's hours begin on a quarter of an hour.
_DUE = ExpressionWrapper(F("scheduled_for"), BigIntegerField())  # In microseconds, as it is stored.


@dataclass(slots=True)
class Volume:
    runs: int = 0
    failed: int = 0


def volumes(edges: list[int], scope: Scope = EVERYTHING) -> list[Volume]:
    """Return one volume for each pair of neighbouring instants in `edges`, which ascend."""
    if len(edges) < 2:
        return []
    owner, keys = ("trigger", scope.trigger_ids()) if scope.label else ("job", [scope.job_id or 0])
    start, end = to_datetime(edges[0]), to_datetime(edges[-1])
    due = Run.objects.filter(scheduled_for__gte=start, scheduled_for__lt=end)
    # Adding 0 to a column keeps the planner on the small partial indexes of failures and of skips.
    failures = due.filter(state=RunState.FAILED)
    skips = Run.objects.alias(due=_DUE + 0).filter(
        kind=RunKind.SKIP, due__gte=edges[0] * SECOND, due__lt=edges[-1] * SECOND
    )
    if scope == EVERYTHING:
        records = count_due_between([edge * SECOND for edge in edges])
    else:
        records = _count_by_span(due.filter(**{f"{owner}__in": keys}), edges)
        in_scope = In(F(owner) + 0, keys)
        failures, skips = failures.filter(in_scope), skips.filter(in_scope)
    counts = zip(records, _count_by_span(skips, edges), _count_by_span(failures, edges), strict=True)
    return [Volume(runs=total - skipped, failed=failed) for total, skipped, failed in counts]


def _count_by_span(runs: QuerySet[Run], edges: list[int]) -> list[int]:
    counts = [0] * (len(edges) - 1)
    for quarter, count in runs.values_list(_DUE / (_QUARTER * SECOND)).annotate(total=Count("*")):
        span = bisect_right(edges, (quarter + 1) * _QUARTER - 1) - 1
        counts[min(span, len(counts) - 1)] += count
    return counts
