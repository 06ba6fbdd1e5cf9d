"""Lets an operator give up attempts that are out of touch and will not come back."""

from datetime import datetime

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.execution.recover import lose_attempts
from schedapp.engine.transactions import write_transaction
from schedapp.models import Run
from schedapp.models.queries.attempts import load_matching
from schedapp.spec.problems import InvalidInput


def give_up_run(run: Run, actor: Actor, now: datetime) -> None:
    """End the run's attempts that are out of touch as lost, which frees their slots and lets retries start."""
    actor.require(Role.OPERATOR)
    with write_transaction():
        attempts = load_matching(run.attempts.out_of_touch(now))
        if not attempts:
            raise InvalidInput(f"No step of run {run.pk} is out of touch, so there is nothing to give up.")
        lose_attempts(attempts, f"Given up by {actor.name} while its worker was out of touch.", now)
        audit.record(actor, now, "run.given_up", run, after={"steps": [attempt.step_name for attempt in attempts]})
    run.refresh_from_db()
