"""The skips that reach into a span of time. One row can stand for weeks of due times, so it may begin long before."""

from typing import NamedTuple

from schedapp.models import sql
from schedapp.models.enums import RunState
from schedapp.models.fields import SECOND
from schedapp.models.scope import EVERYTHING, Scope


class StoredSkip(NamedTuple):
    """Times are instants."""

    id: int
    trigger_id: int
    job: str
    trigger: str
    state: str
    cause: str
    reason: str
    first: int
    last: int
    settings: str
    external: bool


_SKIPS = f"""SELECT r.id, t.id, j.name, t.name, r.state, r.cause, r.reason,
        r.scheduled_for / {SECOND}, r.interval_end / {SECOND}, r.settings, j.external
    FROM schedapp_run r JOIN schedapp_trigger t ON t.id = r.trigger_id JOIN schedapp_job j ON j.id = t.job_id"""
# Steps through the index of skips, from one trigger that has any to the next.
_OWNERS = """WITH RECURSIVE owner (id) AS (
    SELECT CAST(0 AS bigint) UNION ALL
    SELECT (SELECT trigger_id FROM schedapp_run WHERE kind = 'skip' AND trigger_id > owner.id ORDER BY 1 LIMIT 1)
    FROM owner WHERE id IS NOT NULL)"""
_BEGUN = "r.kind = 'skip' AND r.scheduled_for >= ? AND r.scheduled_for < ?"


def skips_under_way(instant: int, scope: Scope, only_missed: bool = False) -> list[StoredSkip]:
    """Return those that began before `instant` and had not ended by it. Only a trigger's latest can be one."""
    statement = f"""{_OWNERS} {_SKIPS} WHERE r.id IN (
        SELECT (
            SELECT id FROM schedapp_run WHERE trigger_id = owner.id AND kind = 'skip' AND scheduled_for < ?
            ORDER BY scheduled_for DESC LIMIT 1
        ) FROM owner
    ) AND r.interval_end >= ?"""
    condition, values = _narrowed(scope, only_missed)
    return list(map(StoredSkip._make, sql.query(statement + condition, instant * SECOND, instant * SECOND, *values)))


def skips_begun(start: int, end: int, scope: Scope, only_missed: bool = False, most: int = 2**62) -> list[StoredSkip]:
    """Return the first of those that began from `start` up to `end`."""
    condition, values = _narrowed(scope, only_missed)
    statement = f"{_SKIPS} WHERE {_BEGUN}{condition} ORDER BY r.scheduled_for, t.id LIMIT ?"
    return list(map(StoredSkip._make, sql.query(statement, start * SECOND, end * SECOND, *values, most)))


def count_skips_begun(start: int, end: int, scope: Scope) -> int:
    condition, values = _narrowed(scope, only_missed=False)
    statement = f"SELECT count(*) FROM schedapp_run r WHERE {_BEGUN}{condition}"
    return int(sql.query(statement, start * SECOND, end * SECOND, *values)[0][0])


def _narrowed(scope: Scope, only_missed: bool) -> tuple[str, list[object]]:
    condition = f" AND r.state = '{RunState.MISSED}'" if only_missed else ""
    return (condition, []) if scope == EVERYTHING else (f"{condition} AND r.trigger_id IN ?", [scope.trigger_ids()])
