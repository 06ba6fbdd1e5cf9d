"""Answers approval steps. An answer is one write transaction, so of two at once the second finds the first."""

from datetime import datetime

from schedapp.engine import audit
from schedapp.engine.access import ROLES, Actor, Role
from schedapp.engine.execution.enqueue import change_states
from schedapp.engine.execution.preconditions import finished_as
from schedapp.engine.execution.propagate import propagate
from schedapp.engine.transactions import write_transaction
from schedapp.models import Attempt, Run
from schedapp.models.enums import AttemptState
from schedapp.models.fields import to_json, to_micros
from schedapp.models.queries.attempts import load_attempts
from schedapp.spec.actions import Answer
from schedapp.spec.problems import InvalidInput


def answer_approval(run: Run, answer: Answer, actor: Actor, now: datetime, *, approved: bool) -> str:
    """Approve or reject the step that waits for it, and return its name. A rejection is never retried."""
    actor.require_over(Role.OPERATOR, run)
    micros, verdict, note = to_micros(now), "approved" if approved else "rejected", answer.note.strip()
    with write_transaction():
        asked = _asked(run, answer, now)
        [attempt] = load_attempts([asked.pk])
        assert attempt.step.approval
        actor.require_over(ROLES[attempt.step.approval.role], run)
        reason = f"{verdict.capitalize()} by {actor.name}{f': {note}' if note else '.'}"
        ending = finished_as(AttemptState.SUCCEEDED if approved else AttemptState.FAILED, reason, micros)
        output = to_json({"approved": approved, "by": actor.name, "note": note})
        propagate(change_states([(attempt, ending._replace(output=output))]), micros)
        audit.record(actor, now, f"run.{verdict}", run, after={"step": asked.step, **({"note": note} if note else {})})
    run.refresh_from_db()
    return asked.step


def _asked(run: Run, answer: Answer, now: datetime) -> Attempt:
    """Return the attempt that is being answered, or raise to say what has become of it."""
    run.refresh_from_db()
    attempts = run.attempts.select_related("revision").order_by("id")
    if answer.step is not None:
        attempts = attempts.filter(step=answer.step)
    if answer.attempt is not None:
        attempts = attempts.filter(pk=answer.attempt)
    waiting = list(attempts.awaiting_approval())
    if len(waiting) > 1:
        raise InvalidInput(f"several steps wait for approval; name one of {', '.join(a.step for a in waiting)}", "step")
    if not waiting:
        approvals = [name for name, step in run.revision.plan.steps.items() if step.approval]
        if last := attempts.filter(step__in=approvals, finished_at__isnull=False).last():
            raise InvalidInput(f"Step {last.step} of run {run.pk} no longer waits for that answer. {last.reason}")
        which = "No step" if answer.step is None else f"No step called {answer.step!r}"
        raise InvalidInput(f"{which} of run {run.pk} is waiting for approval.")
    # A time limit holds even if no scheduler has acted on it yet.
    if any(limit and limit <= now for limit in (waiting[0].not_before, None if run.cancelling else run.times_out_at)):
        raise InvalidInput(f"The time for answering step {waiting[0].step} of run {run.pk} has run out.")
    return waiting[0]


def require_approvers_role(run: Run, step: str, actor: Actor) -> None:
    """Marking an approval, or a step behind one that has not been given, would otherwise get round its role."""
    plan = run.revision.plan
    for name, approval in ((name, each.approval) for name, each in plan.steps.items() if each.approval):
        is_given = run.attempts.filter(step=name, current=True, state=AttemptState.SUCCEEDED).exists()
        if name == step or (not is_given and step in plan.downstream({name})):
            actor.require_over(ROLES[approval.role], run)
