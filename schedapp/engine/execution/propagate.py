"""Everything that follows from a step being over, until nothing more does."""

from schedapp.engine.execution.admission import admit_held_runs, has_active_slot
from schedapp.engine.execution.enqueue import FinishedStep, change_states
from schedapp.engine.execution.next_steps import FinishedRun, enqueue_next_steps
from schedapp.engine.execution.preconditions import check_preconditions
from schedapp.engine.wakeups import wake
from schedapp.models import sql
from schedapp.models.dependencies import awaited_key
from schedapp.models.rows import RunRow, load_attempts, load_runs

# One cheap question, so that the usual batch pays for none of the rarer features.
_ANYTHING_WAITS = """SELECT EXISTS (SELECT 1 FROM schedapp_attempt WHERE awaits IS NOT NULL),
    EXISTS (SELECT 1 FROM schedapp_run WHERE held > ''),
    EXISTS (SELECT 1 FROM schedapp_trigger WHERE catching_up),
    EXISTS (SELECT 1 FROM schedapp_job WHERE failing) OR EXISTS (SELECT 1 FROM schedapp_trigger WHERE failing)"""


def propagate(ended: list[FinishedStep], now: int, over: list[FinishedRun] | None = None) -> None:
    """Start what follows these steps, end runs that have nothing left, and release whatever waited for either."""
    over = over or []
    while ended or over:
        following, complete = enqueue_next_steps(ended, now)
        over += complete
        rows = [(state, reason, now, None, run.id) for run, state, reason in over]
        sql.update("schedapp_run", ("state", "reason", "finished_at", "expires_at"), rows)
        [(any_awaiting, any_held, any_catching_up, any_failing)] = sql.prepared(_ANYTHING_WAITS)
        _mark_failing([o for o in over if o.state == "failed" or (any_failing and o.state == "succeeded")])
        progressed = [e.run for e in ended] + [o.run for o in over] if any_awaiting or any_held else []
        if any_awaiting:
            following += _release_awaiting(progressed, now)
        if any_held:
            following += admit_held_runs([run.job_id for run in progressed], now)
        if any_catching_up and over:
            triggers = [o.run.trigger_id for o in over if o.run.trigger_id]
            sql.query("UPDATE schedapp_trigger SET catching_up = false WHERE id IN ? AND catching_up", triggers)
        if over and (any_catching_up or any(o.run.backfill_id for o in over)):
            wake("scheduler")
        ended, over = following, []


def drop_unstarted(run_ids: list[int], state: str, cause: str, reason: str, now: int) -> None:
    """End runs that have never started, and now never will."""
    if not run_ids:
        return
    sql.query(
        """UPDATE schedapp_attempt SET state = 'skipped', reason = ?, finished_at = ?, awaits = NULL, waits_for = ''
        WHERE run_id IN ? AND finished_at IS NULL""",
        *(reason, now, run_ids),
    )
    sql.query("UPDATE schedapp_run SET cause = ?, held = '' WHERE id IN ?", cause, run_ids)
    propagate([], now, [FinishedRun(run, state, reason) for run in load_runs("r.id IN ?", run_ids)])


def _mark_failing(over: list[FinishedRun]) -> None:
    """Only the latest result by due time counts, so redoing an old run changes nothing."""
    if not over:
        return
    for owner in ("job", "trigger"):
        results = {(getattr(o.run, f"{owner}_id"), o.state == "failed") for o in over}
        flags = sql.prepared(
            f"SELECT id, failing FROM schedapp_{owner} WHERE id IN ?", [key for key, _ in results if key]
        )
        if doubtful := [key for key, failing in flags if (key, not failing) in results]:
            sql.query(
                f"""UPDATE schedapp_{owner} SET failing = (
                    SELECT state = 'failed' FROM schedapp_run
                    WHERE {owner}_id = schedapp_{owner}.id AND state IN ('succeeded', 'failed')
                    ORDER BY scheduled_for DESC, id DESC LIMIT 1
                ) WHERE id IN ?""",
                doubtful,
            )


def _release_awaiting(runs: list[RunRow], now: int) -> list[FinishedStep]:
    """Look again at the attempts that wait for these runs, or that may have lent them their place."""
    keys = list({awaited_key(run.job_id, run.scheduled_for) for run in runs})
    waiting = {attempt.id: attempt for attempt in load_attempts("a.awaits IN ?", keys)}
    lenders = """a.waits_for = 'past' AND a.run_id IN (
        SELECT id FROM schedapp_run WHERE job_id IN ? AND finished_at IS NULL AND held = '')"""
    limited = "SELECT id FROM schedapp_job WHERE id IN ? AND max_active_runs IS NOT NULL"
    if job_ids := [key for (key,) in sql.prepared(limited, [run.job_id for run in runs])]:
        waiting |= {attempt.id: attempt for attempt in load_attempts(lenders, job_ids)}
    ended = []
    for attempt in sorted(waiting.values(), key=lambda attempt: attempt.run.scheduled_for):
        waived, fresh = attempt.waits_for != "past", attempt.number > 1
        standing = check_preconditions(attempt.run, attempt.step, now, "start", now, waived=waived, fresh=fresh)
        if standing.waits_for != attempt.waits_for and (waived or has_active_slot(attempt.run)):
            ended += change_states([(attempt, standing)])
    return ended
