"""Starts the triggers that follow a run's job, when an operator asks for that."""

from datetime import datetime

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.execution.propagate import propagate
from schedapp.engine.scheduling.after import start_followers
from schedapp.engine.transactions import write_transaction
from schedapp.models import Handover, Run
from schedapp.models.enums import Downstream, RunKind
from schedapp.models.fields import to_micros
from schedapp.models.queries.runs import load_runs
from schedapp.spec.problems import InvalidInput


def start_downstream(run: Run, actor: Actor, now: datetime) -> None:
    """Let the end of a run count after all, as for one that was backfilled, cleared or marked."""
    actor.require_over(Role.OPERATOR, run)
    with write_transaction():
        run.refresh_from_db()
        if run.kind == RunKind.SKIP or not run.finished_at:
            raise InvalidInput(f"Run {run.pk} has not ended." if not run.finished_at else "This never had a run.")
        if run.downstream == Downstream.TOLD:
            raise InvalidInput(f"Run {run.pk} has already counted for the triggers that follow {run.job}.")
        before = Handover.objects.filter(upstream=run).count()
        Run.objects.filter(pk=run.pk).update(downstream=Downstream.ASKED)
        propagate(start_followers(load_runs([run.pk]), to_micros(now)), to_micros(now))
        if Handover.objects.filter(upstream=run).count() == before:
            raise InvalidInput(f"No trigger follows a run of {run.job} that is {run.state}.")
        audit.record(actor, now, "run.handed_on", run)
    run.refresh_from_db()
