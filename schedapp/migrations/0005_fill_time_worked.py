"""Measures the runs that finished before 0004, by the rules of models/work.py. In SQL, since there may be millions."""

from importlib import import_module

from django.db import migrations


def _is_mark(attempt: str) -> str:
    return f"""({attempt}.number > 1 AND {attempt}.started_at IS NULL AND {attempt}.retries_used = 0
        AND {attempt}.state IN ('succeeded', 'failed'))"""


_SPANS = f"""SELECT a.id, a.started_at AS began,
        CASE WHEN a.state = 'lost' AND a.lease_until < a.finished_at THEN a.lease_until ELSE a.finished_at END AS ended
    FROM schedapp_attempt a WHERE a.run_id = schedapp_run.id AND a.started_at IS NOT NULL AND (a.current OR (
        EXISTS (SELECT 1 FROM schedapp_attempt b WHERE b.run_id = a.run_id AND b.step = a.step AND b.current)
        AND NOT EXISTS (
            SELECT 1 FROM schedapp_attempt b WHERE b.run_id = a.run_id AND b.step = a.step AND b.number > a.number
                AND b.retries_used = 0 AND NOT {_is_mark("b")}
        )
    ))"""
_MEASURE = f"""UPDATE schedapp_run SET worked = (
        SELECT sum(CASE WHEN covered >= ended THEN 0 WHEN covered > began THEN ended - covered ELSE ended - began END)
        FROM (
            SELECT began, ended,
                max(ended) OVER (ORDER BY began, id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS covered
            FROM ({_SPANS}) spans
        ) ordered
    ), marked_at = (
        SELECT max(a.finished_at) FROM schedapp_attempt a
        WHERE a.run_id = schedapp_run.id AND a.current AND {_is_mark("a")}
    ) WHERE finished_at IS NOT NULL AND kind <> 'skip'"""
# Clearing a finished run unset its start, so the attempts that a clear made are those queued before the present one.
_CLEARED = f"""FROM schedapp_attempt a WHERE a.number > 1 AND a.retries_used = 0 AND NOT {_is_mark("a")}"""
_REQUEUE = f"""UPDATE schedapp_run SET requeued_at = (
        SELECT max(a.queued_at) {_CLEARED} AND a.run_id = schedapp_run.id
            AND a.queued_at <= coalesce(schedapp_run.started_at, a.queued_at)
    ) WHERE id IN (SELECT a.run_id {_CLEARED})"""
_FLAG_JOBS = """UPDATE schedapp_job SET failing = true
    WHERE deleted_at IS NULL AND id IN (SELECT job_id FROM schedapp_trigger WHERE failing)"""


class Migration(migrations.Migration):
    dependencies = [("schedapp", "0004_time_worked")]

    operations = [
        migrations.RunSQL([_MEASURE, _REQUEUE, _FLAG_JOBS]),
        migrations.RunPython(import_module("schedapp.migrations.0003_fill_new_columns").check_foreign_keys_now),
    ]
