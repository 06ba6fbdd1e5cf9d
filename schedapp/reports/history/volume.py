"""How many runs were due in each of a row of past spans, counted from indexes alone."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise

from schedapp.models import sql
from schedapp.models.fields import SECOND
from schedapp.models.scope import EVERYTHING, Scope

_QUARTER = 900  # Every zone's hours begin on a quarter of an hour.


@dataclass(slots=True)
class Volume:
    runs: int = 0
    failed: int = 0


def volumes(edges: list[int], scope: Scope = EVERYTHING) -> list[Volume]:
    """One for each pair of neighbouring instants in `edges`, which ascend."""
    if len(edges) < 2:
        return []
    found = [Volume() for _ in edges[1:]]
    column, keys = ("trigger_id", scope.trigger_ids()) if scope.label else ("job_id", [scope.job_id or 0])

    def by_quarter(condition: str, *values: object) -> list[tuple[Volume, int]]:
        rows = sql.query(
            f"""SELECT scheduled_for / {_QUARTER * SECOND}, count(*) FROM schedapp_run WHERE {condition} GROUP BY 1""",
            *values,
        )
        places = ((bisect_right(edges, quarter * _QUARTER + _QUARTER - 1) - 1, count) for quarter, count in rows)
        return [(found[min(place, len(found) - 1)], count) for place, count in places]

    span, within = (edges[0] * SECOND, edges[-1] * SECOND), "scheduled_for >= ? AND scheduled_for < ?"
    # `+ 0` keeps the planner on the small partial indexes of failures and of skips.
    only, values = ("", ()) if scope == EVERYTHING else (f" AND {column} + 0 IN ?", (keys,))
    if scope == EVERYTHING:
        pairs = ", ".join(["(CAST(? AS bigint), CAST(? AS bigint))"] * len(found))
        statement = f"""SELECT (SELECT count(*) FROM schedapp_run
            WHERE scheduled_for >= spans.column1 AND scheduled_for < spans.column2)
            FROM (VALUES {pairs}) spans ORDER BY spans.column1"""
        counts = sql.query(statement, *(edge * SECOND for pair in pairwise(edges) for edge in pair))
        rows = [(volume, count) for volume, (count,) in zip(found, counts, strict=True)]
    else:
        rows = by_quarter(f"{column} IN ? AND {within}", keys, *span)
    for volume, count in rows:
        volume.runs += count
    for volume, count in by_quarter(f"kind = 'skip' AND scheduled_for + 0 BETWEEN ? AND ? - 1{only}", *span, *values):
        volume.runs -= count
    for volume, count in by_quarter(f"state = 'failed' AND {within}{only}", *span, *values):
        volume.failed += count
    return found
