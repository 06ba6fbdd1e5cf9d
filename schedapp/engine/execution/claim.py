"""A worker takes the best attempts that it may run. Only the claim's token can finish them."""

import secrets
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from datetime import datetime, timedelta

from schedapp.engine.execution.enqueue import BACKFILL_RANK, change_states
from schedapp.engine.execution.maintenance import held_for_maintenance
from schedapp.engine.execution.preconditions import check_timing
from schedapp.engine.execution.propagate import drop_unstarted, propagate
from schedapp.engine.scheduling.decide import LATE
from schedapp.models import sql
from schedapp.models.attempt import queued_lanes, split_lane
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.installation import Claimant
from schedapp.models.rows import AttemptRow, load_attempts

LEASE = 30 * SECOND
# A fire is recorded and claimed up to this far ahead, so that no commit stands between its due time and its start.
LEAD = timedelta(milliseconds=10)
_LEAD = LEAD // timedelta(microseconds=1)
EXPIRED_REASON = "It had not started within its max_late."


def open_lanes(worker: Claimant) -> tuple[list[str], dict[str, int]]:
    """The lanes that hold work for this worker, and the room in their pools. Needs no write transaction."""
    lanes = [lane for lane in queued_lanes() if worker.serves(lane)]
    room = _room_in({pool for lane in lanes if (pool := split_lane(lane)[1])})
    return [lane for lane in lanes if room.get(split_lane(lane)[1], 1) > 0], room


def claim(
    worker: Claimant, slots: int, now: datetime, backfill_slots: int | None = None, still_held: Container[int] = ()
) -> list[AttemptRow]:
    """Up to `slots` attempts, now running; at most `backfill_slots` of them for backfills.

    Call inside `write_transaction`, and do not start them before `start_time`.
    `still_held` are attempts that this worker has processes for: a revoked check goes back in the queue under
    the same id.
    """
    micros, latest = to_micros(now), to_micros(now) + _LEAD
    while slots > 0:
        chosen = _choose(worker, slots, slots if backfill_slots is None else backfill_slots, still_held, latest)
        micros = start_time(chosen, micros)
        expired = {a.run.id for a in chosen if a.run.expires_at is not None and a.run.expires_at < micros}
        closed = [a for a in chosen if a.closes_at <= micros and a.run.id not in expired]
        if not expired and not closed:
            if held := held_for_maintenance(chosen, micros):
                change_states(held)
                continue
            _start(chosen, worker, micros)
            return chosen
        propagate(change_states([(a, check_timing(a.run, a.step, micros, "window", micros)) for a in closed]), micros)
        drop_unstarted(list(expired), "missed", LATE, EXPIRED_REASON, micros)
    return []


def start_time(attempts: list[AttemptRow], now: int) -> int:
    return max([now, *(attempt.not_before or 0 for attempt in attempts)])


def _choose(
    worker: Claimant, slots: int, backfill_slots: int, still_held: Container[int], now: int
) -> list[AttemptRow]:
    lanes, room = open_lanes(worker)
    best = list(_candidates(lanes, room, slots, still_held, now))
    if len(lanes) > 1:
        best.sort(key=lambda found: (found[0].rank, found[0].closes_at, found[0].id))
    chosen: list[AttemptRow] = []
    for attempt, pool in best:
        in_backfill = attempt.rank > BACKFILL_RANK // 2
        if len(chosen) == slots or (in_backfill and backfill_slots <= 0):
            break
        if pool in room:
            if room[pool] <= 0:
                continue
            room[pool] -= 1
        backfill_slots -= in_backfill
        chosen.append(attempt)
    return chosen


def _candidates(
    lanes: list[str], room: dict[str, int], slots: int, still_held: Container[int], now: int
) -> Iterator[tuple[AttemptRow, str]]:
    """With their pools. Lanes come best first, so once each slot has a first attempt to take, no later lane can win."""
    condition = "a.state = 'queued' AND a.lane = ? AND a.not_before <= ? ORDER BY a.rank, a.closes_at, a.id LIMIT ?"
    sure = set[str]()
    for lane in lanes:
        pool = split_lane(lane)[1]
        for attempt in load_attempts(condition, lane, now, min(slots, room.get(pool, slots))):
            if attempt.id not in still_held:
                yield attempt, pool
                sure.add(pool or lane)  # Lanes that share a pool may have room for only one between them.
        if len(sure) >= slots:
            return


def _room_in(pools: Iterable[str]) -> dict[str, int]:
    if not pools:
        return {}
    used = Counter[str]()
    for lane, count in sql.query("SELECT lane, count(*) FROM schedapp_attempt WHERE state = 'running' GROUP BY lane"):
        used[split_lane(lane)[1]] += count
    sizes = sql.query("SELECT name, slots FROM schedapp_pool WHERE name IN ?", list(pools))
    return {name: slots - used[name] for name, slots in sizes}


def _start(attempts: list[AttemptRow], worker: Claimant, now: int) -> None:
    if not attempts:
        return
    token = secrets.randbits(62)
    sql.prepared(
        """UPDATE schedapp_attempt SET state = 'running', token = ?, worker = ?, adopted_by = NULL, reason = '',
        lease_until = ?, give_up_at = ?, started_at = coalesce(started_at, ?) WHERE id IN ?""",
        *(token, worker.name, *_lease(now, worker.give_up_after), now, [attempt.id for attempt in attempts]),
    )
    if starting := [attempt.run.id for attempt in attempts if attempt.run.started_at is None]:
        sql.prepared(
            "UPDATE schedapp_run SET state = 'running', started_at = ?, expires_at = NULL WHERE id IN ?", now, starting
        )
    for attempt in attempts:
        attempt.token, attempt.started_at = token, attempt.started_at or now
        attempt.run.started_at = attempt.run.started_at or now


def check_claims(attempt_ids: list[int]) -> dict[int, tuple[int, str]]:
    """For each that is still running: its token, and the state that it has been asked to end in, if any."""
    rows = sql.prepared("SELECT id, token, stop FROM schedapp_attempt WHERE id IN ? AND token IS NOT NULL", attempt_ids)
    return {key: (token, stop) for key, token, stop in rows}


def renew_leases(attempts: list[AttemptRow], now: datetime, give_up_after: float | None) -> None:
    ids, tokens = [attempt.id for attempt in attempts], [attempt.token for attempt in attempts]
    statement = "UPDATE schedapp_attempt SET lease_until = ?, give_up_at = ? WHERE id IN ? AND token IN ?"
    sql.query(statement, *_lease(to_micros(now), give_up_after), ids, tokens)


def _lease(now: int, give_up_after: float | None) -> tuple[int, int | None]:
    """When an attempt is out of touch, and when it is given up, if its worker says no more."""
    return now + LEASE, None if give_up_after is None else now + round(give_up_after * SECOND)
