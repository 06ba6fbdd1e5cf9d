from datetime import datetime

import pytest

from schedapp.spec.deadline import deadline_after
from schedapp.spec.problems import InvalidInput
from schedapp.spec.trigger import TriggerSpec


@pytest.mark.parametrize(
    ("deadline", "due", "expected"),
    [
        ("06:00", "2027-01-05T02:00-05:00", "2027-01-05T06:00-05:00"),
        ("06:00", "2027-01-05T22:00-05:00", "2027-01-06T06:00-05:00"),
        ("06:00", "2027-01-05T06:00-05:00", "2027-01-06T06:00-05:00"),
        ("24:00", "2027-01-05T06:00-05:00", "2027-01-06T00:00-05:00"),
        ("06:00", "2027-03-13T22:00-05:00", "2027-03-14T06:00-04:00"),
        ("06:00", "2027-11-06T22:00-04:00", "2027-11-07T06:00-05:00"),
        ("02:30", "2027-03-14T01:00-05:00", "2027-03-14T03:00-04:00"),
        ("02:45", "2027-03-14T03:00-04:00", "2027-03-14T03:45-04:00"),
        ("06:00", "2027-03-14T03:00-04:00", "2027-03-14T06:00-04:00"),
        ("01:30", "2027-11-07T00:00-04:00", "2027-11-07T01:30-04:00"),
        ("01:30", "2027-11-07T01:10-05:00", "2027-11-07T01:30-05:00"),
        ("4h", "2027-03-14T01:00-05:00", "2027-03-14T06:00-04:00"),
    ],
)
def test_a_deadline_follows_the_clock_of_its_zone(deadline, due, expected):
    assert deadline_after(deadline, "America/New_York", datetime.fromisoformat(due)) == datetime.fromisoformat(expected)


@pytest.mark.parametrize(("typed", "stored"), [("6:00", "06:00"), (" 90 min", "1h30m"), ("06:00:00", "06:00")])
def test_a_deadline_is_stored_in_one_spelling(typed, stored):
    assert TriggerSpec.parse({"name": "t", "cron": "@daily", "deadline": typed}).deadline == stored


@pytest.mark.parametrize("typed", [6, "0600", "6am", "25:00", "0s", "", True, ["06:00"]])
def test_anything_else_is_refused_with_an_example(typed):
    with pytest.raises(InvalidInput, match="such as"):
        TriggerSpec.parse({"name": "t", "cron": "@daily", "deadline": typed})
