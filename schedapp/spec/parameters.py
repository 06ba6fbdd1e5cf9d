"""A job's typed parameters, which its inputs must fit. Deploy reads them from a Python task's signature."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from schedapp.spec.base import InputName, IsJson, Spec
from schedapp.spec.problems import InvalidInput, Problem, did_you_mean
from schedapp.spec.values import read_number
from schedapp.timetable.dates import AmbiguousDate, read_date
from schedapp.timetable.durations import parse_duration

TypeName = Literal["any", "str", "int", "float", "bool", "datetime", "date", "duration", "list", "dict"]

_HINTS = {
    "any": "any value",
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "datetime": "a time such as 2027-03-14 09:30 (UTC unless it has an offset)",
    "date": "a date such as 2027-03-14",
    "duration": "a duration such as 90s or 1h30m",
    "list": "a list in JSON, such as [1, 2]",
    "dict": 'keys and values in JSON, such as {"a": 1}',
}
_SWITCHES = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(["false", "no", "off", "0"], False)


class ValueType(Spec):
    type: TypeName = "any"
    nullable: bool = False
    choices: Annotated[list[Any], IsJson] = []
    items: "ValueType | None" = None  # Of a list, or of a dict's values.
    fields: "list[Parameter] | None" = None  # Of a dict with fixed keys, such as a dataclass.
    one_of: "list[ValueType]" = []

    @property
    def hint(self) -> str:
        """What to type, in words."""
        if self.choices:
            return "one of " + ", ".join(map(as_text, self.choices))
        return " or ".join(option.hint for option in self.one_of) or _HINTS[self.type]

    def fit(self, value: Any, *path: str | int) -> Any:
        """Return the value as it is stored. Text is read as this type, and fitting the result again changes nothing."""
        if value is None and (self.nullable or (self.type == "any" and not self.one_of and not self.choices)):
            return None
        if self.nullable and self.type != "str" and isinstance(value, str) and value.strip().lower() == "null":
            return None
        try:
            fitted = self._read(value)
        except AmbiguousDate as error:
            raise InvalidInput(str(error), *path) from None
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
            raise InvalidInput(f"expected {self.hint}, not {json.dumps(value, default=str)[:60]}", *path) from None
        if self.fields is not None and isinstance(fitted, dict):
            return fit_inputs(self.fields, fitted, None, *path)
        if self.items and isinstance(fitted, list):
            return [self.items.fit(item, *path, index) for index, item in enumerate(fitted)]
        if self.items and isinstance(fitted, dict):
            return {key: self.items.fit(item, *path, key) for key, item in fitted.items()}
        return fitted

    def _read(self, value: Any) -> Any:
        if self.choices:
            matches = [choice for choice in self.choices if _is_same(choice, value)]
            matches += [choice for choice in self.choices if as_text(choice) == value]
            matches += [choice for choice in self.choices if _is_same(choice, read_number(value))]
            return matches[0]
        if not self.one_of:
            return _READERS[self.type](value)
        fits = []
        for option in self.one_of:
            with suppress(InvalidInput):
                fits.append(option.fit(value))
        return ([fitted for fitted in fits if _is_same(fitted, value)] or fits)[0]


class Parameter(ValueType):
    name: InputName
    required: bool = False
    default: Annotated[Any, IsJson] = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.default is not None:
            self.fit(self.default, "default")
        return self


def as_text(value: Any) -> str:
    """Return a value as a form shows it, which `fit` reads back."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def fit_inputs(
    parameters: list[Parameter], inputs: dict[str, Any], time_input: str | None, *path: str | int
) -> dict[str, Any]:
    """Return the inputs as the job will get them. `time_input` names the one that is bound to the due time."""
    names = [parameter.name for parameter in parameters]
    unknown = [name for name in (*inputs, time_input) if name is not None and name not in names][:5]
    known = f"; it takes {', '.join(names) or 'none'}"
    problems = [Problem(f"there is no such parameter{did_you_mean(name, names) or known}", (name,)) for name in unknown]
    fitted = {}
    for parameter in parameters:
        name, value = parameter.name, inputs.get(parameter.name)
        # A field left empty is not given, unless empty text is a value of its type.
        is_blank = value == "" and (parameter.type not in ("str", "any") or bool(parameter.choices))
        if name == time_input:
            if parameter.type != "datetime":
                message = "this is bound to the due time, so annotate the parameter as datetime or datetime | None"
                problems.append(Problem(message, (name,)))
        elif name in inputs and not is_blank:
            try:
                fitted[name] = parameter.fit(value, name)
            except InvalidInput as error:
                problems += error.problems
        elif parameter.default is not None:
            fitted[name] = parameter.fit(parameter.default)
        elif is_blank and parameter.required and parameter.nullable:
            fitted[name] = None
        elif parameter.required:
            problems.append(Problem(f"this input is required: give {parameter.hint}", (name,)))
    if problems:
        raise InvalidInput(problems).under(*path)
    return fitted


def _is_same(first: Any, second: Any) -> bool:
    return type(first) is type(second) and bool(first == second)


def _only(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds:
        raise TypeError
    return value


def _int(value: Any) -> int:
    value = read_number(value)
    return int(value) if isinstance(value, float) and value.is_integer() else int(_only(value, int, str))


def _float(value: Any) -> float:
    if not math.isfinite(number := float(_only(read_number(value), int, float, str))):
        raise ValueError
    return number


def _datetime(value: Any) -> str:
    moment = read_date(_only(value, str))
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()


def _json(value: Any) -> Any:
    return json.loads(value, parse_constant=int) if isinstance(value, str) else value  # `int` refuses NaN.


_READERS: dict[str, Callable[[Any], Any]] = {
    "any": lambda value: value,
    "str": lambda value: _only(value, str),
    "int": _int,
    "float": _float,
    "bool": lambda value: _SWITCHES[value.strip().lower()] if isinstance(value, str) else _only(value, bool),
    "datetime": _datetime,
    "date": lambda value: _only(read_date(_only(value, str)), date).isoformat(),
    "duration": lambda value: parse_duration(read_number(value)) if isinstance(value, str) else _float(value),
    "list": lambda value: _only(_json(value), list),
    "dict": lambda value: _only(_json(value), dict),
}
