"""Lets held runs go when `overlap` and `max_active_runs` allow."""

from collections import defaultdict

from schedapp.engine.advance import ready_steps
from schedapp.engine.place import Ended, place
from schedapp.models import sql
from schedapp.models.rows import load_runs


def take_turns(job_ids: list[int], now: int) -> list[Ended]:
    """Live runs go before a backfill's, and otherwise the oldest first."""
    if not job_ids:
        return []
    by_job = defaultdict(list)
    for job_id, *run in sql.query(
        """SELECT r.job_id, r.backfill_id IS NOT NULL, r.id, r.kind, r.trigger_id, r.held, j.max_active_runs
        FROM schedapp_job j CROSS JOIN schedapp_run r
        WHERE j.id IN ? AND r.job_id = j.id AND r.finished_at IS NULL""",
        job_ids,
    ):
        by_job[job_id].append(run)
    admitted = []
    for runs in by_job.values():
        active, triggers_ahead = sum(not held for *_, held, _ in runs), set()
        for in_backfill, run_id, kind, trigger_id, held, limit in sorted(runs):
            has_room = limit is None or active < limit
            if held and has_room and not (held == "overlap" and trigger_id in triggers_ahead):
                admitted.append(run_id)
                active += 1
            if kind == "scheduled" and not in_backfill:
                triggers_ahead.add(trigger_id)
    if not admitted:
        return []
    sql.query("UPDATE schedapp_run SET held = '' WHERE id IN ?", admitted)
    return place(
        [step for run in load_runs("r.id IN ?", admitted) for step in ready_steps(run, run.plan.steps, now)], now
    )
