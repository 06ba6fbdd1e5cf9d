"""What a step's `when` makes of the steps that it needs. The engine and the estimates ask the same question."""

from collections.abc import Collection, Set

from schedapp.models.attempt import FAILURES
from schedapp.models.enums import AttemptState
from schedapp.spec.step import When

# For these values of `when`, one need in one of these states is enough.
EAGER: dict[When, Set[str]] = {"one_success": {AttemptState.SUCCEEDED}, "one_failed": FAILURES}


def allows_start(when: When, needs: Collection[str]) -> bool:
    """`needs` are their states, each of which is empty until that step has ended."""
    if needs and when in EAGER:
        return not EAGER[when].isdisjoint(needs)
    if not all(needs):
        return False
    if when == "all_failed":
        return FAILURES.issuperset(needs)
    if when == "none_failed":
        return FAILURES.isdisjoint(needs)
    return when in ("all_done", "always") or all(state == AttemptState.SUCCEEDED for state in needs)
