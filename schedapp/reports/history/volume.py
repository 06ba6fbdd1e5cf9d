"""How many runs were due in each of a row of past spans."""

from schedapp.models.fields import SECOND
from schedapp.models.queries.volume import Volume as Volume
from schedapp.models.queries.volume import count_by_span
from schedapp.models.scope import EVERYTHING, Scope


def volumes(edges: list[int], scope: Scope = EVERYTHING) -> list[Volume]:
    """Return one volume for each pair of neighbouring instants in `edges`, which ascend."""
    if len(edges) < 2:
        return []
    micros = [edge * SECOND for edge in edges]
    if scope.label:
        return count_by_span(micros, "trigger_id", scope.trigger_ids())
    return count_by_span(micros, "job_id", [scope.job_id]) if scope.job_id else count_by_span(micros)
