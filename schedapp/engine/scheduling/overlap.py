"""What happens to a fire while the trigger's earlier runs are unfinished."""

from collections.abc import Sequence
from typing import NamedTuple

from schedapp.engine.scheduling.decide import Due
from schedapp.models.enums import SkipCause
from schedapp.models.queries.firing import DueTrigger, UnfinishedRun, backfilling_jobs, unfinished_runs
from schedapp.spec.trigger import OverlapInForce

MOST_QUEUED = 10
SUPERSEDED_REASON = "A newer fire took its place before any worker had started it."
REPLACED_REASON = "A newer fire replaced it."
_WAITING: set[OverlapInForce] = {"queue", "wait"}


class Backlog(NamedTuple):
    runs: list[UnfinishedRun]  # One trigger's scheduled runs, oldest first.
    is_backfilling: bool  # Its job has an unfinished backfill run.


class Verdict(NamedTuple):
    wait_from: int | None = None  # The new runs from this index on wait for those before them.
    supersede: Sequence[int] = ()
    cancel: Sequence[int] = ()
    replaces: bool = False  # A run is in the way that `replace` ends, or is ending already.


_NO_OVERLAP = Verdict()


def backlogs(triggers: list[DueTrigger]) -> dict[int, Backlog]:
    """Return the backlog of each trigger that has unfinished runs, by its id."""
    runs = unfinished_runs([trigger.id for trigger in triggers]) if triggers else []
    backfilling = backfilling_jobs([run.job_id for run in runs]) if runs else ()
    found: dict[int, Backlog] = {}
    for run in runs:
        found.setdefault(run.trigger_id, Backlog([], run.job_id in backfilling)).runs.append(run)
    return found


def resolve_overlap(policy: OverlapInForce, fires: list[Due], backlog: Backlog | None) -> Verdict:
    """Give a cause to each of `fires` that gets no run, and say what becomes of the other runs."""
    if not fires or (len(fires) == 1 and not backlog):
        return _NO_OVERLAP
    unfinished = backlog.runs if backlog else []
    idle = [run.id for run in unfinished if run.needs_only_a_worker]
    if policy == "skip" and backlog and backlog.is_backfilling and not all(run.has_started for run in unfinished):
        policy = "queue"  # A backfill never costs a live fire its run.
    if policy == "allow":
        # Bounded, or an hour without workers would end in a flood.
        surplus = len(idle) + len(fires) - MOST_QUEUED
        if all(run.needs_only_a_worker or run.held for run in unfinished):
            # Runs that `max_active_runs` holds behind idle ones count too, but only to stop the backlog growing.
            surplus = max(surplus, min(len(fires), len(unfinished) + len(fires) - MOST_QUEUED))
        return Verdict(supersede=idle[: max(0, surplus)])
    if policy in _WAITING:
        # With nothing unfinished, the first fire starts at once and takes no room in the queue.
        room = MOST_QUEUED - sum(bool(run.held) for run in unfinished) if unfinished else MOST_QUEUED + 1
        oldest = unfinished[0].id if unfinished else None
        _skip(fires[max(0, room) :], SkipCause.OVERLAP, f"{MOST_QUEUED} runs were already waiting their turn.", oldest)
        return Verdict(wait_from=0 if unfinished else 1)
    busy = [run.id for run in unfinished if not run.needs_only_a_worker]
    if busy and policy == "skip":
        _skip(fires, SkipCause.OVERLAP, f"Run {busy[-1]} was still unfinished.", busy[-1])
        return _NO_OVERLAP
    _skip(fires[:-1], SkipCause.SUPERSEDED, SUPERSEDED_REASON)
    # A run is not cancelled twice, which would end its clean-up too.
    cancel = [run.id for run in unfinished if not (run.needs_only_a_worker or run.cancelling)]
    return Verdict(wait_from=0 if busy else 1, supersede=idle, cancel=cancel, replaces=bool(busy))


def _skip(fires: list[Due], cause: SkipCause, reason: str, other_run_id: int | None = None) -> None:
    for fire in fires:
        fire.cause, fire.reason, fire.other_run_id = cause, reason, other_run_id
