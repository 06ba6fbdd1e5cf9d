"""A fan-out's progress, its list, and its items' attempts."""

import json
from dataclasses import dataclass
from typing import Any

from schedapp.models import sql

_CURRENT_ITEMS = "FROM schedapp_attempt WHERE run_id = ? AND step = ? AND item > 0 AND current"


@dataclass(slots=True)
class Progress:
    """An unfinished fan-out, with some columns of the step's own attempt."""

    id: int
    total: int
    reached: int
    under_way: int
    settings_text: str
    attempt_id: int
    number: int
    stop: str
    not_before: int | None
    revision_id: int
    plan_digest: str


def load_progress(run_id: int, step: str) -> Progress | None:
    statement = """SELECT f.id, f.total, f.reached, f.under_way, f.settings, a.id, a.number, a.stop, a.not_before,
            a.revision_id, (SELECT plan_digest FROM schedapp_revision WHERE id = a.revision_id)
        FROM schedapp_fanout f CROSS JOIN schedapp_attempt a
        WHERE f.run_id = ? AND f.step = ? AND a.id = f.attempt_id AND a.finished_at IS NULL"""
    return next((Progress(*row) for row in sql.prepared(statement, run_id, step)), None)


def save_progress(progress: Progress) -> None:
    statement = "UPDATE schedapp_fanout SET reached = ?, under_way = ? WHERE id = ?"
    sql.prepared(statement, progress.reached, progress.under_way, progress.id)


def batch_items(fan_out_id: int, number: int) -> list[Any]:
    statement = "SELECT items FROM schedapp_itembatch WHERE fan_out_id = ? AND number = ?"
    items: list[Any] = json.loads(sql.prepared(statement, fan_out_id, number)[0][0])
    return items


def sealed_batch(run_id: int, step: str, number: int) -> str | None:
    statement = """SELECT b.sealed_items FROM schedapp_fanout f CROSS JOIN schedapp_itembatch b
        WHERE f.run_id = ? AND f.step = ? AND b.fan_out_id = f.id AND b.number = ?"""
    sealed: str | None = sql.prepared(statement, run_id, step, number)[0][0]
    return sealed


def item_history(run_id: int, step: str, first: int, last: int) -> dict[int, tuple[int, bool]]:
    """Return the number and the `current` flag of the last attempt at each of these items."""
    statement = """SELECT item, number, current FROM schedapp_attempt
        WHERE run_id = ? AND item >= ? AND item <= ? AND step = ? ORDER BY item, step, number"""
    return {item: (number, current) for item, number, current in sql.prepared(statement, run_id, first, last, step)}


def mark_steps_started(steps: set[tuple[int, str]], now: int) -> None:
    """A fan-out step, given with its run's id, starts when its first item does."""
    statement = """UPDATE schedapp_attempt SET started_at = ? WHERE started_at IS NULL
        AND id = (SELECT attempt_id FROM schedapp_fanout WHERE run_id = ? AND step = ?)"""
    for run_id, step in steps:
        sql.prepared(statement, now, run_id, step)


def item_states(run_id: int, step: str) -> dict[str, tuple[int, int]]:
    """Return how many items are in each state, and the first of them."""
    rows = sql.query(f"SELECT state, count(*), min(item) {_CURRENT_ITEMS} GROUP BY state", run_id, step)
    return {state: (count, first) for state, count, first in rows}


def size_of_outputs(run_id: int, step: str) -> int:
    statement = f"SELECT coalesce(sum(length(output)), 0) {_CURRENT_ITEMS} AND state = 'succeeded'"
    return int(sql.query(statement, run_id, step)[0][0])


def item_outputs(run_id: int, step: str) -> list[tuple[int, str | None, str | None]]:
    """Return each item that succeeded, with its output and its sealed output."""
    return sql.query(f"SELECT item, output, sealed_output {_CURRENT_ITEMS} AND state = 'succeeded'", run_id, step)


def item_endings(run_id: int, steps: list[str]) -> dict[str, dict[str, int]]:
    """Return each step's `FanOut.endings`, unless the step has been marked or cleared since."""
    statement = """SELECT f.step, f.endings FROM schedapp_fanout f CROSS JOIN schedapp_attempt a
        WHERE f.run_id = ? AND f.step IN ? AND a.id = f.attempt_id AND a.current"""
    return {step: json.loads(endings) for step, endings in sql.query(statement, run_id, steps)} if steps else {}
