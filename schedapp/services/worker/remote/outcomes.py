"""Checks an outcome that a token worker sends, since pages show it and later steps are given it."""

import json
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter

from schedapp.runner.reasons import tidy
from schedapp.runner.task import Outcome, OutcomeState
from schedapp.runner.values import MAX_LIST_BYTES
from schedapp.spec.step import StepSpec


class _Link(BaseModel):
    name: str
    url: Annotated[str, Field(pattern=r"(?i)^https?://")]


_OUTCOME, _LINKS = TypeAdapter(Outcome), TypeAdapter(list[_Link])


def read_outcome(sent: dict[str, Any], step: StepSpec, clock: float) -> Outcome:
    """Return the outcome, or else a failure. To refuse it would leave the attempt running for ever."""
    try:
        return _checked(_OUTCOME.validate_python(sent), step)
    except (ValueError, RecursionError):  # The error's text may repeat a secret.
        return Outcome(OutcomeState.FAILED, "Its worker sent a result that is not valid.", ended=clock)


def _checked(outcome: Outcome, step: StepSpec) -> Outcome:
    state = OutcomeState(outcome.state)
    if state == OutcomeState.WAITING and not step.connector:
        raise ValueError("only a connector asks to be polled again")
    numbers = [getattr(outcome, name) for name in Outcome.__slots__ if name != "exit_code"]
    is_in_range = all(abs(number) < 1e15 for number in numbers if isinstance(number, int | float))
    if not is_in_range or abs(outcome.exit_code or 0) >= 2**31 or abs(outcome.again_in) > 1e9:
        raise ValueError("a number is out of range")
    for text in (outcome.output, outcome.handle, outcome.links, outcome.unmasked and outcome.unmasked[0]):
        if text is not None:
            _check_json(text)
    if outcome.links:
        _LINKS.validate_python(json.loads(outcome.links))
    return replace(outcome, state=state, reason=tidy(outcome.reason))


def _check_json(text: str) -> None:
    # A shell step's last line can grow sixfold as JSON.
    if len(text.encode()) > 6 * MAX_LIST_BYTES:
        raise ValueError("it is too long")
    json.loads(text, parse_constant=int)  # Which refuses NaN and Infinity.
