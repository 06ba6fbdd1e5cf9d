"""A worker takes the best attempts that it may run. Only the claim's token can finish them."""

import secrets
from collections.abc import Container, Iterator
from datetime import datetime, timedelta

from schedapp.engine.execution.enqueue import BACKFILL_RANK, change_states
from schedapp.engine.execution.maintenance import held_for_maintenance
from schedapp.engine.execution.preconditions import check_timing
from schedapp.engine.execution.propagate import drop_unstarted, propagate
from schedapp.models.attempt import split_lane
from schedapp.models.enums import RunState, SkipCause
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.installation import Claimant
from schedapp.models.queries.attempts import load_queued
from schedapp.models.queries.fan_outs import mark_steps_started
from schedapp.models.queries.queue import extend_claims, mark_claimed, pool_slots, queued_lanes, running_by_lane
from schedapp.models.queries.runs import mark_runs_started
from schedapp.models.rows import AttemptRow

LEASE = 30 * SECOND  # An attempt whose claim is not renewed for this long is out of touch.
# A fire is recorded and claimed up to this far ahead, so that no commit stands between its due time and its start.
LEAD = timedelta(milliseconds=10)


def claim(
    worker: Claimant, slots: int, now: datetime, backfill_slots: int | None = None, still_held: Container[int] = ()
) -> list[AttemptRow]:
    """Mark up to `slots` attempts as running, at most `backfill_slots` of them for backfills, and return them.

    Call inside `write_transaction`, and do not start them before `start_time`.
    `still_held` are attempts that this worker has processes for: a revoked check goes back in the queue under
    the same id.
    """
    micros, latest = to_micros(now), to_micros(now + LEAD)
    while slots > 0:
        chosen = _choose(worker, slots, slots if backfill_slots is None else backfill_slots, still_held, latest)
        micros = start_time(chosen, micros)
        if not _withdraw_unstartable(chosen, micros):
            _start(chosen, worker, micros)
            return chosen
    return []


def start_time(attempts: list[AttemptRow], now: int) -> int:
    return max([now, *(attempt.not_before or 0 for attempt in attempts)])


def open_lanes(worker: Claimant) -> tuple[list[str], dict[str, int]]:
    """Return the lanes that hold work for this worker, and their pools' free slots. Needs no write transaction."""
    pool_by_lane = {lane: split_lane(lane).pool for lane in queued_lanes() if worker.serves(lane)}
    free = _free_slots({pool for pool in pool_by_lane.values() if pool})
    return [lane for lane, pool in pool_by_lane.items() if free.get(pool, 1) > 0], free


def renew_leases(attempts: list[AttemptRow], now: datetime, give_up_after: float | None) -> None:
    micros = to_micros(now)
    extend_claims([attempt.claim for attempt in attempts], micros + LEASE, _give_up_at(micros, give_up_after))


def miss_runs(run_ids: list[int], now: int) -> None:
    drop_unstarted(run_ids, RunState.MISSED, SkipCause.LATE, "It had not started within its max_late.", now)


def _choose(
    worker: Claimant, slots: int, backfill_slots: int, still_held: Container[int], now: int
) -> list[AttemptRow]:
    lanes, free = open_lanes(worker)
    best = list(_candidates(lanes, free, slots, still_held, now))
    if len(lanes) > 1:
        best.sort(key=lambda found: (found[0].rank, found[0].closes_at, found[0].id))
    chosen: list[AttemptRow] = []
    for attempt, pool in best:
        in_backfill = attempt.rank > BACKFILL_RANK // 2
        if len(chosen) == slots or (in_backfill and backfill_slots <= 0):
            break
        if pool in free:
            if free[pool] <= 0:
                continue
            free[pool] -= 1
        if in_backfill:
            backfill_slots -= 1
        chosen.append(attempt)
    return chosen


def _candidates(
    lanes: list[str], free: dict[str, int], slots: int, still_held: Container[int], now: int
) -> Iterator[tuple[AttemptRow, str]]:
    """Yield attempts with their pools. Lanes come best first, so no more are read once each slot is sure of one."""
    sure = set[str]()
    for lane in lanes:
        pool = split_lane(lane).pool
        for attempt in load_queued(lane, now, min(slots, free.get(pool, slots))):
            if attempt.id not in still_held:
                yield attempt, pool
                sure.add(pool or lane)  # Lanes that share a pool may have room for only one between them.
        if len(sure) >= slots:
            return


def _free_slots(pools: set[str]) -> dict[str, int]:
    if not pools:
        return {}
    free = pool_slots(list(pools))
    for lane, running in running_by_lane().items():
        if (pool := split_lane(lane).pool) in free:
            free[pool] -= running
    return free


def _withdraw_unstartable(attempts: list[AttemptRow], now: int) -> bool:
    """Dequeue any that `max_late`, a closed window or maintenance stops, and return whether there were any."""
    expired = {a.run.id for a in attempts if a.run.expires_at is not None and a.run.expires_at < now}
    closed = [a for a in attempts if a.closes_at <= now and a.run.id not in expired]
    if expired or closed:
        propagate(change_states([(a, check_timing(a.run, a.step, now, now)) for a in closed]), now)
        miss_runs(list(expired), now)
        return True
    if held := held_for_maintenance(attempts, now):
        change_states(held)
    return bool(held)


def _start(attempts: list[AttemptRow], worker: Claimant, now: int) -> None:
    if not attempts:
        return
    token = secrets.randbits(62)
    mark_claimed(
        [attempt.id for attempt in attempts],
        token=token,
        worker=worker.name,
        lease_until=now + LEASE,
        give_up_at=_give_up_at(now, worker.give_up_after),
        now=now,
    )
    if starting := [attempt.run.id for attempt in attempts if attempt.run.started_at is None]:
        mark_runs_started(starting, now)
    mark_steps_started({(attempt.run.id, attempt.step_name) for attempt in attempts if attempt.item}, now)
    for attempt in attempts:
        attempt.token, attempt.worker, attempt.started_at = token, worker.name, attempt.started_at or now
        attempt.run.started_at = attempt.run.started_at or now


def _give_up_at(now: int, give_up_after: float | None) -> int | None:
    return None if give_up_after is None else now + round(give_up_after * SECOND)
