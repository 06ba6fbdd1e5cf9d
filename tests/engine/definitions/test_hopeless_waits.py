"""A `wait_for` whose due times can never match."""

import pytest

from schedapp.reports.catalog.export import export_definitions
from schedapp.spec.problems import InvalidInput

NIGHTLY = {"cron": "0 2 * * *"}


def awaited(*triggers):
    return {"name": "a", "shell": "true", "triggers": [{"name": f"t{n}", **each} for n, each in enumerate(triggers)]}


def waiting(*triggers, **wait):
    steps = [{"name": "w", "wait_for": {"job": "a", **wait}}]
    return {"name": "b", "steps": steps, "triggers": awaited(*triggers)["triggers"]}


@pytest.mark.parametrize(
    ("theirs", "ours", "advice"), [("0 2 * * *", "0 6 * * *", "4h"), ("0 * * * *", "30 * * * *", "30m")]
)
def test_it_is_refused_with_the_offset_that_would_do(world, theirs, ours, advice):
    with pytest.raises(InvalidInput, match=f"wait for ever.*set offset: {advice},"):
        world.deploy({"jobs": [awaited({"cron": theirs}), waiting({"cron": ours})]})
    assert world.deploy({"jobs": [awaited({"cron": theirs}), waiting({"cron": ours}, offset=advice)]}).notices == []


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ([NIGHTLY], {"cron": "0 2 * * *", "timezone": "Europe/London"}),  # They meet in winter.
        ([{"cron": "0 2 29 2 *"}], {"cron": "* * * * MON"}),
        ([NIGHTLY, {"cron": "0 6 1 * *"}], {"cron": "0 6 * * *"}),
        ([NIGHTLY], {"after": "a"}),
        ([NIGHTLY], {}),
    ],
)
def test_times_that_ever_meet_pass(world, theirs, ours):
    assert world.deploy({"jobs": [awaited(*theirs), waiting(ours)]}).notices == []


def test_what_may_yet_be_put_right_is_a_notice(world):
    def notices(*jobs, source="jobs.yaml"):
        return [notice for notice in world.deploy({"jobs": list(jobs)}, source).notices if "wait for ever" in notice]

    assert notices(awaited(NIGHTLY), source="a.yaml") == []
    assert notices(waiting({"cron": "0 6 * * *"}))
    assert notices(waiting(NIGHTLY)) == []
    assert notices(awaited({"cron": "0 3 * * *"}), source="a.yaml")
    assert world.deploy(export_definitions()).changes == []
