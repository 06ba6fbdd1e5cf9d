"""What happens to a fire while the trigger's earlier runs are unfinished."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from schedapp.engine.scheduling.decide import Due
from schedapp.models import sql

MOST_QUEUED = 10
OVERLAP, SUPERSEDED = "overlap", "superseded"
SUPERSEDED_REASON = "A newer fire took its place before any worker had started it."
REPLACED_REASON = "A newer fire replaced it."


class Unfinished(NamedTuple):
    id: int
    held: str
    needs_only_a_worker: bool
    behind_backfill: bool
    cancelling: bool


@dataclass(slots=True)
class Verdict:
    wait_from: int | None = None  # The new runs from this index on wait for those before them.
    supersede: list[int] = field(default_factory=list)
    cancel: list[int] = field(default_factory=list)
    replaces: bool = False  # It found a run in its way that `replace` ends, or is ending already.


def unfinished_runs(job_ids: list[int]) -> dict[int, list[Unfinished]]:
    """By trigger, oldest first. Manual and backfill runs do not count."""
    rows = sql.query(
        """SELECT r.trigger_id, r.id, r.held,
            r.started_at IS NULL AND r.held = '' AND NOT EXISTS (
                SELECT 1 FROM schedapp_attempt a WHERE a.run_id = r.id AND (a.state <> 'queued' OR a.number > 1)
            ),
            r.started_at IS NULL, r.cancelling, r.job_id, r.backfill_id
        FROM schedapp_run r WHERE r.job_id IN ? AND r.finished_at IS NULL AND r.kind <> 'manual'""",
        job_ids,
    )
    backfilling = {job_id for *_, job_id, backfill_id in rows if backfill_id}
    found = defaultdict(list)
    for trigger_id, key, held, is_idle, is_unstarted, cancelling, job_id, backfill_id in sorted(rows):
        if not backfill_id:
            behind_backfill = is_unstarted and job_id in backfilling
            found[trigger_id].append(Unfinished(key, held, is_idle, behind_backfill, cancelling))
    return found


def resolve_overlap(policy: str, fires: list[Due], unfinished: list[Unfinished]) -> Verdict:
    """Gives a cause to each of `fires` that gets no run, and says what becomes of the other runs."""
    idle = [run.id for run in unfinished if run.needs_only_a_worker]
    if policy == "skip" and any(run.behind_backfill for run in unfinished):
        policy = "queue"  # A backfill never costs a live fire its run.
    if policy == "allow":
        # Bounded, or an hour without workers would end in a flood.
        surplus = len(idle) + len(fires) - MOST_QUEUED
        if all(run.needs_only_a_worker or run.held for run in unfinished):
            # Runs that `max_active_runs` holds behind idle ones count too, but only to stop the backlog growing.
            surplus = max(surplus, min(len(fires), len(unfinished) + len(fires) - MOST_QUEUED))
        return Verdict(supersede=idle[: max(0, surplus)])
    if policy == "queue":
        waiting = sum(bool(run.held) for run in unfinished) if unfinished else -1
        for fire in fires[max(0, MOST_QUEUED - waiting) :]:
            fire.cause, fire.reason = OVERLAP, f"{MOST_QUEUED} runs were already waiting their turn."
            fire.other_run_id = unfinished[0].id if unfinished else None
        return Verdict(wait_from=0 if unfinished else 1)
    busy = [run.id for run in unfinished if not run.needs_only_a_worker]
    if busy and policy == "skip":
        for fire in fires:
            fire.cause, fire.reason, fire.other_run_id = OVERLAP, f"Run {busy[-1]} was still unfinished.", busy[-1]
        return Verdict()
    for fire in fires[:-1]:
        fire.cause, fire.reason = SUPERSEDED, SUPERSEDED_REASON
    # Not twice, which would end its clean-up too.
    cancel = [run.id for run in unfinished if not (run.needs_only_a_worker or run.cancelling)]
    return Verdict(wait_from=0 if busy else 1, supersede=idle, cancel=cancel, replaces=bool(busy))


def unserved_since(superseded: list[int]) -> dict[int, int]:
    """Return, for each trigger of these runs, the time since which none of its runs has been given a worker."""
    if not superseded:
        return {}
    rows = sql.query(
        """SELECT trigger_id, coalesce(
            unserved_since, (SELECT min(not_before) FROM schedapp_attempt WHERE run_id = r.id)
        ) AS since FROM schedapp_run r WHERE id IN ? ORDER BY since DESC""",
        superseded,
    )
    return dict(rows)  # Each trigger's earliest comes last, and so is kept.


def inherit_waits(since_by_trigger: dict[int, int]) -> None:
    """Give each trigger's next run the wait of those that were superseded, or no run would live to be late.

    A run that now waits for its window or for another run takes none: it is not a worker that it lacks.
    """
    if not since_by_trigger:
        return
    # Each `+ 0` rules out an index that would lead through finished runs.
    heirs = sql.query(
        """SELECT t.id, (
            SELECT min(r.id + 0) FROM schedapp_run r
            WHERE r.job_id = t.job_id AND r.finished_at IS NULL AND r.trigger_id + 0 = t.id AND r.kind = 'scheduled'
                AND r.started_at IS NULL
                AND coalesce((SELECT max(waits_for) FROM schedapp_attempt WHERE run_id = r.id), '') = ''
        ) FROM schedapp_trigger t WHERE t.id IN ?""",
        list(since_by_trigger),
    )
    sql.update("schedapp_run", ("unserved_since",), [(since_by_trigger[key], heir) for key, heir in heirs if heir])
