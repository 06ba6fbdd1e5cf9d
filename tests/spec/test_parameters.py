import pytest

from schedapp.spec.parameters import Parameter, as_text, fit_inputs
from schedapp.spec.problems import InvalidInput

INT, STR = {"type": "int"}, {"type": "str"}


def fit(kind, value):
    return fit_inputs([Parameter.parse({"name": "x", **kind})], {"x": value}, None, "inputs")["x"]


@pytest.mark.parametrize(
    ("kind", "typed", "stored"),
    [
        (INT, " 42 ", 42),
        (INT, 3.0, 3),
        (STR, "007", "007"),
        (STR, "", ""),
        ({"type": "float"}, 2, 2.0),
        ({"type": "bool"}, "No", False),
        ({"type": "datetime"}, "2027/3/14 9:30", "2027-03-14T09:30:00+00:00"),
        ({"type": "datetime"}, "2027-03-14T09:30+02:00", "2027-03-14T09:30:00+02:00"),
        ({"type": "date"}, "1950-01-02", "1950-01-02"),
        ({"type": "duration"}, "1h30m", 5400.0),
        ({"type": "list", "items": INT}, '[1, "2"]', [1, 2]),
        ({"type": "dict", "fields": [{"name": "a", **INT}]}, '{"a": 1}', {"a": 1}),
        ({"choices": [1, 2]}, "2", 2),
        ({"one_of": [INT, {"type": "list"}]}, "[1]", [1]),
        ({"one_of": [INT, STR]}, "1", "1"),
        ({**INT, "nullable": True}, "null", None),
        ({**INT, "nullable": True, "required": True}, "", None),
        ({**INT, "default": 5}, "", 5),
    ],
)
def test_typed_text_becomes_its_type_and_survives_the_form(kind, typed, stored):
    assert repr(fit(kind, typed)) == repr(fit(kind, stored)) == repr(stored)
    assert stored is None or fit(kind, as_text(stored)) == stored


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        (INT, "many", 'inputs.x: expected a whole number, not "many"'),
        (INT, True, "expected a whole number"),
        (INT, 1.5, "expected a whole number"),
        (INT, None, "not null"),
        (STR, 7, "expected text"),
        ({"type": "float"}, "nan", "expected a number"),
        ({"type": "date"}, "01/02/2027", "is ambiguous"),
        ({"type": "date"}, "2027-01-02 09:00", "expected a date"),
        ({"type": "list"}, "[NaN]", "expected a list"),
        ({"type": "list", "items": INT}, [1, "b"], r"inputs.x\[1\]: expected a whole number"),
        ({"choices": ["eu", "us"]}, "asia", "one of eu, us"),
        ({**INT, "required": True}, "", "required"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(kind, value, message):
    with pytest.raises(InvalidInput, match=message):
        fit(kind, value)


def test_every_fault_is_named_at_once():
    parameters = [Parameter(name="region", required=True), Parameter(name="when", type="str")]
    with pytest.raises(InvalidInput) as refused:
        fit_inputs(parameters, {"regoin": "eu"}, "when", "inputs")
    assert [problem.field for problem in refused.value.problems] == ["inputs.regoin", "inputs.region", "inputs.when"]
    assert "did you mean 'region'" in str(refused.value)
    assert "annotate the parameter as datetime" in str(refused.value)
