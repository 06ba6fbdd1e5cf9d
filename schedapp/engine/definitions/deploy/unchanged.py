"""Passes over jobs that are stored just as they are declared, so that a redeploy is quick.

It compares stored text. A job that this cannot vouch for is compared in full, which gives the same result.
"""

from collections import defaultdict

from schedapp.engine.definitions.deploy.declared import DeclaredJob
from schedapp.models import sql
from schedapp.models.fields import to_json

Text = set[tuple[str | None, ...]]

_JOBS = """SELECT j.name, j.source, r.definition
    FROM schedapp_job j JOIN schedapp_revision r ON r.id = j.revision_id
    WHERE j.name IN ? AND j.deleted_at IS NULL
    AND j.id NOT IN (SELECT job_id FROM schedapp_pause WHERE job_id IS NOT NULL AND "end" IS NULL)"""
_TRIGGERS = """SELECT j.name, t.name, t.source, t.definition, s.name, s.definition, s.calendars
    FROM schedapp_job j JOIN schedapp_trigger t ON t.job_id = j.id JOIN schedapp_schedule s ON s.id = t.schedule_id
    WHERE j.name IN ? AND t.deleted_at IS NULL"""


def _as_stored(job: DeclaredJob) -> Text:
    """Its rows, if it were deployed. One that depends on a named schedule or a calendar never matches them."""
    source = job.place.file.source
    triggers = ((t.spec.name, source, to_json(t.definition), None, to_json(t.schedule), "{}") for t in job.triggers)
    return {(source, to_json(job.content.definition)), *triggers}


def maybe_changed(jobs: list[DeclaredJob]) -> list[DeclaredJob]:
    stored: dict[str, Text] = defaultdict(set)
    names = [job.spec.name for job in jobs]
    for statement in (_JOBS, _TRIGGERS):
        for row in sql.query(statement, names):
            stored[row[0]].add(row[1:])
    renamed = {name for job in jobs if job.spec.renamed_from for name in (job.spec.name, job.spec.renamed_from)}
    return [
        job
        for job in jobs
        if stored.get(job.spec.name) != _as_stored(job)
        or job.spec.name in renamed
        or job.place.file.definitions.exported
    ]
