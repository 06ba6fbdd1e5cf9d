"""A key that could have no effect is refused where it is written, and is not inherited from `defaults`."""

import pytest

from schedapp.spec.definitions import Definitions
from schedapp.spec.problems import InvalidInput

CALL = {"name": "call", "http": "https://example.com/"}
SHELL = {"name": "shell", "shell": "true"}


def triggered(**keys):
    return {"shell": "true", "triggers": [{"name": "t", **keys}]}


@pytest.mark.parametrize(
    ("job", "field"),
    [
        ({"steps": [CALL], "stdin": "text"}, "stdin"),
        ({"steps": [SHELL], "setup": "m:f"}, "setup"),
        ({"shell": "true", "when": "one_failed"}, "when"),
        ({"steps": [CALL, SHELL | {"when": "one_failed"}]}, "steps[1].when"),
        ({"steps": [SHELL | {"cache": True}], "env_file": ".env"}, "steps[0].cache"),
        ({"steps": [CALL, CALL | {"name": "Call"}, SHELL | {"needs": ["call", "Call"]}]}, "steps[2].needs"),
        (triggered(every="1h", on_gap="skip"), "triggers[0].on_gap"),
        (triggered(cron="@once", on_repeat="both"), "triggers[0].on_repeat"),
        (triggered(at="2030-01-01 09:00", wait_for_interval=True), "triggers[0].wait_for_interval"),
    ],
)
def test_it_is_refused_by_name(job, field):
    with pytest.raises(InvalidInput) as refusal:
        Definitions.parse({"jobs": [{"name": "job", **job}]})
    assert [problem.field for problem in refusal.value.problems] == [f"jobs[0].{field}"]


def test_defaults_reach_only_what_can_use_them():
    triggers = [{"name": "rate", "every": "1h"}, {"name": "daily", "cron": "@daily"}]
    jobs = [
        {"name": "a", "steps": [CALL], "triggers": triggers},
        {"name": "b", "steps": [CALL, SHELL | {"needs": "call"}]},
    ]
    a, b = Definitions.parse({"defaults": {"stdin": "text", "when": "all_done", "on_gap": "skip"}, "jobs": jobs}).jobs
    assert [(job.stdin, job.when) for job in (a, b)] == [(None, "all_success"), ("text", "all_done")]
    assert [trigger.on_gap for trigger in a.triggers] == ["shift", "skip"]


@pytest.mark.parametrize("off", [False, "False", "no"])
def test_a_webhook_that_is_switched_off_leaves_its_trigger_the_defaults_of_a_schedule(off):
    job = {"name": "job", **triggered(cron="@daily", webhook=off)}
    [job] = Definitions.parse({"defaults": {"missed": "all", "on_gap": "skip"}, "jobs": [job]}).jobs
    assert (job.triggers[0].missed, job.triggers[0].on_gap) == ("all", "skip")
