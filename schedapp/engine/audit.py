"""Writes down who did what."""

from datetime import datetime
from typing import Any

from schedapp.engine.access import Actor, Role
from schedapp.models import Event, Job, Run, Team, Trigger
from schedapp.models.event import edit_actions

_EDITS = frozenset(edit_actions("job", "trigger"))


def event(actor: Actor, now: datetime, action: str, subject: object, before: Any = None, after: Any = None) -> Event:
    """Return an unsaved event, so that many can be saved together.

    Every change passes here, so this is what refuses one to a job of another team even if its caller forgot to.
    """
    if isinstance(subject, Job | Trigger | Run):
        actor.require_over(Role.EDITOR if action in _EDITS else Role.OPERATOR, subject)
    made = Event(
        at=now, actor=actor.name, door=actor.door, action=action, subject=str(subject), before=before, after=after
    )
    if isinstance(subject, Job):
        made.job_id = subject.pk
    elif isinstance(subject, Trigger):
        made.job_id, made.trigger_id = subject.job_id, subject.pk
    elif isinstance(subject, Run):
        made.job_id, made.trigger_id, made.run_id = subject.job_id, subject.trigger_id, subject.pk
    else:
        made.team_id = subject.pk if isinstance(subject, Team) else getattr(subject, "team_id", None)
    return made


def record(actor: Actor, now: datetime, action: str, subject: object, before: Any = None, after: Any = None) -> None:
    event(actor, now, action, subject, before, after).save()
