"""A result that comes after its attempt was given up."""

from schedapp.models import Attempt
from schedapp.models.enums import AttemptState
from schedapp.models.rows import AttemptRow
from schedapp.runner.task import Outcome, OutcomeState


def take_late_result(attempt: AttemptRow, outcome: Outcome) -> bool:
    """Return whether the result stands, because it finished the work and its retry could be withdrawn.

    Otherwise the attempt stays lost, and its reason says how it really ended.
    """
    if outcome.state in (OutcomeState.LOST, OutcomeState.WAITING) and not outcome.may_have_finished:
        return False
    given_up = Attempt.objects.filter(pk=attempt.id, state=AttemptState.LOST).first()
    if given_up is None or given_up.finished_at is None:
        return False
    if outcome.state == OutcomeState.SUCCEEDED or outcome.may_have_finished:
        retry = Attempt.objects.filter(run_id=given_up.run_id, step=given_up.step, number=given_up.number + 1)
        # A retry is queued in the transaction that ends its attempt. One that an operator asked for is queued later.
        if retry.filter(queued_at=given_up.finished_at, started_at=None, finished_at=None).delete()[0]:
            return True
    ending = "ended without an error" if outcome.may_have_finished else outcome.state.replace("_", " ")
    if (news := f"Its worker later reported that it {ending}.") not in given_up.reason:
        given_up.reason, given_up.exit_code = f"{given_up.reason} {news}", outcome.exit_code
        given_up.save(update_fields=["reason", "exit_code"])
    return False
