"""Counts past runs from indexes alone. The ORM's parameters would make SQLite read each row, in twice the time."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from schedapp.models import sql
from schedapp.models.fields import SECOND
from schedapp.models.scope import EVERYTHING, Scope

_QUARTER = 900 * SECOND  # Every zone's hours begin on a quarter of an hour.


@dataclass(slots=True)
class Volume:
    runs: int = 0
    failed: int = 0
    missed: int = 0  # Runs that did not start within `max_late`. They are not among `runs`.


def volumes(instants: list[int], scope: Scope = EVERYTHING) -> list[Volume]:
    """Count the runs due between each pair of neighbouring instants, which ascend."""
    if len(instants) < 2:
        return []
    edges = [instant * SECOND for instant in instants]
    found = [Volume() for _ in edges[1:]]

    def by_quarter(condition: str, *values: object) -> Iterator[tuple[Volume, int]]:
        statement = f"SELECT scheduled_for / {_QUARTER}, count(*) FROM schedapp_run WHERE {condition} GROUP BY 1"
        for quarter, count in sql.query(statement, edges[0], edges[-1], *values):
            span = bisect_right(edges, (quarter + 1) * _QUARTER - 1) - 1
            yield found[min(span, len(found) - 1)], count

    due = "scheduled_for >= ? AND scheduled_for < ?"
    if scope == EVERYTHING:
        records, owned, owners = list(zip(found, _count_between(edges), strict=True)), "true", []
    else:
        owner, keys = ("trigger_id", scope.trigger_ids()) if scope.label else ("job_id", scope.job_ids())
        records, owned, owners = list(by_quarter(f"{due} AND {owner} IN ?", keys)), f"{owner} + 0 IN ?", [keys]
    for volume, count in records:
        volume.runs += count
    # Each `+ 0` keeps the planner on the small partial indexes of skips and of failures.
    for volume, count in by_quarter(f"kind = 'skip' AND scheduled_for + 0 BETWEEN ? AND ? - 1 AND {owned}", *owners):
        volume.runs -= count
    for volume, count in by_quarter(f"state = 'failed' AND {due} AND {owned}", *owners):
        volume.failed += count
    for volume, count in by_quarter(f"state = 'missed' AND kind <> 'skip' AND {due} AND {owned}", *owners):
        volume.runs -= count
        volume.missed += count
    return found


def _count_between(edges: list[int]) -> list[int]:
    spans = list(pairwise(edges))
    values = ", ".join(["(CAST(? AS bigint), CAST(? AS bigint))"] * len(spans))
    statement = f"""SELECT (
        SELECT count(*) FROM schedapp_run WHERE scheduled_for >= spans.column1 AND scheduled_for < spans.column2
    ) FROM (VALUES {values}) spans ORDER BY spans.column1"""
    return [count for (count,) in sql.query(statement, *chain.from_iterable(spans))]
