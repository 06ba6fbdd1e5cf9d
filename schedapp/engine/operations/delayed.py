"""Releases runs that are held until their time, or until the transaction that asked for them commits."""

from datetime import datetime

from schedapp.engine.execution.admission import admit, admit_held_runs
from schedapp.engine.execution.faults import fail_run
from schedapp.engine.execution.propagate import propagate
from schedapp.engine.isolation import isolate
from schedapp.engine.operations.cancel import stop_runs
from schedapp.engine.operations.run_settings import follow_trigger
from schedapp.engine.transactions import write_transaction
from schedapp.models import Run
from schedapp.models.bulk import save_fields
from schedapp.models.enums import HeldBy
from schedapp.models.fields import to_micros
from schedapp.models.queries.runs import load_runs
from schedapp.spec.problems import InvalidInput

_BATCH = 100


def release_now(run_id: int, now: datetime) -> None:
    with write_transaction():
        _release([run_id], now)


def release_delayed(now: datetime) -> None:
    """Release one batch of the delayed runs whose time has come."""
    with write_transaction(idle_timeout=5):
        due = Run.objects.delayed().filter(scheduled_for__lte=now).order_by("scheduled_for")
        isolate(
            list(due.values_list("id", flat=True)[:_BATCH]),
            lambda run_ids: _release(run_ids, now),
            lambda run_id, fault: fail_run(run_id, fault, to_micros(now)),
        )


def _release(run_ids: list[int], now: datetime) -> None:
    """Start those that are still delayed, with their jobs as they are now. They take their turn under any limit."""
    micros, runs = to_micros(now), []
    for run in Run.objects.filter(pk__any=run_ids).select_related("job", "trigger").order_by("id"):
        if run.held != HeldBy.TIME:
            continue
        # A deletion cancels what is queued, but cannot see a run that is not yet committed.
        if gone := next((each for each in (run.job, run.trigger) if each and each.deleted_at), None):
            stop_runs([run.pk], f"Its {type(gone).__name__.lower()} was deleted.", micros)
            continue
        try:
            if run.trigger or run.revision_id != run.job.revision_id:
                follow_trigger(run)
        except InvalidInput as error:
            fail_run(run.pk, f"a change to its job, which its inputs no longer fit ({error})", micros)
            continue
        run.labels, run.held, run.queued_at = (run.trigger or run.job).labels, HeldBy.LIMIT, now
        runs.append(run)
    save_fields(runs, ("revision", "settings", "labels", "held", "queued_at"))
    ended = admit(load_runs([run.pk for run in runs if not run.job.max_active_runs]), micros)
    propagate(ended + admit_held_runs([run.job_id for run in runs if run.job.max_active_runs], micros), micros)
