"""The calendar's figures for each of a row of hours or days."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from schedapp.models.queries.volume import Volume, volumes
from schedapp.models.scope import Scope
from schedapp.reports.history.skipped_times import missed_between
from schedapp.reports.upcoming.forecast import Forecast
from schedapp.timetable.instants import to_instant


@dataclass(frozen=True)
class Figures:
    runs: int = 0  # So far.
    failed: int = 0
    missed: int = 0
    planned: int = 0  # Runs that are still to start.
    peak: int = 0  # The most that are expected at once.
    is_over_capacity: bool = False


def figures_between(now: datetime, edges: list[int], scope: Scope, load: Forecast) -> list[Figures]:
    """`load` is the scope's forecast from the first of the instants to the last."""
    periods = list(pairwise(edges))
    begun = edges[: 1 + sum(start <= to_instant(now) for start, _ in periods)]
    rest = len(edges) - len(begun)
    past = volumes(begun, scope) + [Volume()] * rest
    missed = (missed_between(begun, scope) if begun[1:] else []) + [0] * rest
    return [
        Figures(
            runs=volume.runs,
            failed=volume.failed,
            missed=volume.missed + unseen,
            planned=planned,
            peak=load.peak(*period),
            is_over_capacity=load.is_over_capacity(*period),
        )
        for period, volume, unseen, planned in zip(periods, past, missed, load.runs_between(edges), strict=True)
    ]
