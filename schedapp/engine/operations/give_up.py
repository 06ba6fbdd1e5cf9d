"""An operator's word that attempts which are out of touch will not come back."""

from datetime import datetime

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.execution.recover import lose_attempts
from schedapp.engine.transactions import write_transaction
from schedapp.models import Run
from schedapp.models.attempt import OUT_OF_TOUCH
from schedapp.models.fields import to_micros
from schedapp.models.rows import load_attempts
from schedapp.spec.problems import InvalidInput


def give_up_run(run: Run, actor: Actor, now: datetime) -> None:
    """End the run's attempts that are out of touch as lost, which frees their places and lets retries start."""
    actor.require(Role.OPERATOR)
    with write_transaction():
        attempts = load_attempts(f"a.run_id = ? AND {OUT_OF_TOUCH}", run.pk, to_micros(now))
        if not attempts:
            raise InvalidInput(f"No step of run {run.pk} is out of touch, so there is nothing to give up.")
        reason = f"Given up by {actor.name} while its worker was out of touch."
        lose_attempts(reason, now, "a.id IN ?", [attempt.id for attempt in attempts])
        audit.record(actor, now, "run.given_up", run, after={"steps": [attempt.step_name for attempt in attempts]})
    run.refresh_from_db()
