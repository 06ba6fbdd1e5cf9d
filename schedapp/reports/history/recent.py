"""The latest runs of several jobs or triggers, in one query whose cost does not depend on their history."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from schedapp.models import sql
from schedapp.models.fields import SECOND


class RunBrief(NamedTuple):
    """What a chart needs of a run. Times are microseconds: a page holds thousands, and datetimes would slow it."""

    id: int
    job_id: int
    trigger_id: int | None
    state: str
    count_: int  # Due times that it stands for.
    due: int
    last_due: int
    queued: int
    started: int | None
    finished: int | None
    reason: str

    @property
    def seconds(self) -> float | None:
        return (self.finished - self.started) / SECOND if self.started and self.finished else None


COLUMNS = """id, job_id, trigger_id, state, count, scheduled_for, interval_end, queued_at, started_at, finished_at,
    substr(reason, 1, 160) AS reason"""


def recent_runs(owner: Literal["job_id", "trigger_id"], keys: Sequence[int], most: int) -> dict[int, list[RunBrief]]:
    """Oldest first, for up to a page of owners. SQLite has no LATERAL, so each owner gets a SELECT of its own."""
    found: dict[int, list[RunBrief]] = {key: [] for key in keys}
    one = f"""SELECT * FROM (
        SELECT {COLUMNS} FROM schedapp_run WHERE {owner} = ? ORDER BY scheduled_for DESC LIMIT {most}
    ) latest"""
    rows = sql.query(" UNION ALL ".join([one] * len(keys)), *keys) if keys else []
    for run in sorted(map(RunBrief._make, rows), key=lambda run: (run.due, run.id)):
        found[getattr(run, owner)].append(run)
    return found
