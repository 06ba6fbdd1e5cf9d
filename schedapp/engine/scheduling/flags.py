"""A flag tells of something that the scheduler put right by itself. It stays until somebody has read it."""

from datetime import datetime

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.transactions import write_transaction
from schedapp.models import Trigger
from schedapp.models.trigger_status import is_set_aside
from schedapp.spec.problems import InvalidInput


def dismiss_flag(trigger: Trigger, actor: Actor, now: datetime) -> None:
    actor.require_over(Role.OPERATOR, trigger)
    with write_transaction():
        trigger.refresh_from_db()
        if not trigger.problem:
            raise InvalidInput(f"{trigger} is not flagged.")
        if is_set_aside(trigger):
            raise InvalidInput(f"{trigger} has been set aside, and fires again only once its schedule is saved anew.")
        Trigger.objects.filter(pk=trigger.pk).update(problem="")
        audit.record(actor, now, "trigger.flag_dismissed", trigger, before={"problem": trigger.problem})
