"""The parameters of a job written in Python, which its inputs must fit."""

from typing import Any

from schedapp.spec.base import InputName, Spec
from schedapp.spec.problems import InvalidInput


class Parameter(Spec):
    name: InputName
    required: bool = False


def fit_inputs(parameters: list[Parameter], inputs: dict[str, Any], time_input: str | None) -> dict[str, Any]:
    """The inputs as the job will get them. `time_input` names the one that is bound to the due time."""
    for parameter in parameters:
        if parameter.required and parameter.name not in inputs and parameter.name != time_input:
            raise InvalidInput("this input is required", "inputs", parameter.name)
    return inputs
