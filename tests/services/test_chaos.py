"""The chaos run at a small size, and proof that each of its checks can fail."""

from types import SimpleNamespace

import pytest

from benchmarks.chaos.run import run_chaos
from benchmarks.chaos.verdict import Mark, Record, find_faults
from benchmarks.chaos.workload import Job
from tests.support.servers import NotInstalled

pytestmark = pytest.mark.long


@pytest.mark.parametrize("target", ["fleet", "up", pytest.param("tokens", marks=pytest.mark.once)])
def test_every_promise_holds_while_things_are_killed_and_frozen(tmp_path, target):
    try:
        report = run_chaos(tmp_path, target, fires=120, seconds=6, seed=1)
    except NotInstalled as error:
        pytest.skip(str(error))
    assert report.passed, report.faults
    assert report.outcomes.total() == report.due >= 120
    assert report.outcomes["succeeded"] > 20
    assert [report.events[job] for job in ("on-file", "on-webhook", "third")] == [6, 6, 6]


def test_a_broken_claim_is_caught(tmp_path):
    report = run_chaos(tmp_path, "up", fires=120, seconds=3, seed=1, broken_claim=True)
    assert report.faults["no attempt ran twice"]


RUNS = [Record(1, "job", "scheduled", "succeeded", 1, 1, 1), Record(2, "job", "scheduled", "succeeded", 2, 2, 1)]
SKIP = Record(3, "job", "skip", "missed", 3, 4, 2)
START_1, END_1, START_2, END_2 = (Mark(edge, (n, 0, 1), "job", n) for n in (1, 2) for edge in ("start", "end"))
SOUND = {"records": [*RUNS, SKIP], "marks": [START_1, END_1, START_2, END_2]}
SOUND["attempts"] = {(1, 0, 1): "succeeded", (2, 0, 1): "succeeded"}
TICK, RETRY = Mark("tick", (2, 0, 1), "job", 2), Mark("start", (2, 0, 2), "job", 2)
RETRIED = SOUND["attempts"] | {(2, 0, 1): "lost", (2, 0, 2): "cancelled"}


@pytest.mark.parametrize(
    ("change", "broken"),
    [
        ({}, []),
        ({"records": RUNS}, "every due time has exactly one run or record"),
        ({"records": [*RUNS, SKIP._replace(first=2, count=3)]}, "every due time has exactly one run or record"),
        ({"records": [*RUNS, SKIP._replace(count=3)]}, "every due time has exactly one run or record"),
        ({"marks": [START_1, START_1, END_1, START_2, END_2]}, "no attempt ran twice"),
        (
            {"marks": [*SOUND["marks"], RETRY], "attempts": RETRIED},
            ["no finished work was repeated", "only a killed runner lost an attempt"],
        ),
        ({"attempts": SOUND["attempts"] | {(2, 0, 1): "lost"}}, "only a killed runner lost an attempt"),
        (
            {"marks": [START_1, END_1, START_2, RETRY, TICK], "attempts": RETRIED, "killed": [(2, 0, 1)]},
            "no limit was exceeded",
        ),
        ({"marks": [START_1, END_1]}, "the records agree with the jobs"),
        ({"marks": [START_1, START_2, END_1, END_2]}, "no limit was exceeded"),
        ({"records": [RUNS[0]._replace(state="running"), RUNS[1], SKIP]}, "nothing is left running or queued"),
    ],
)
def test_each_check_can_fail(change, broken):
    workload = SimpleNamespace(jobs=[Job("job", "", {}, limit=("job", 1))], due_times=lambda job: [1, 2, 3, 4])
    faults = find_faults(workload, **SOUND | change)
    assert [promise for promise, found in faults.items() if found] == ([broken] if isinstance(broken, str) else broken)


def test_an_item_that_is_left_out_is_caught():
    workload = SimpleNamespace(jobs=[Job("job", "", {}, items=[1])], due_times=lambda job: [1, 2, 3, 4])
    assert find_faults(workload, **SOUND)["no item was left out"]


@pytest.mark.parametrize("follows", [None, "job"])
@pytest.mark.parametrize(
    ("events", "fault"), [([1, 2], ""), ([1], "0 runs for 2"), ([1, 2, 2], "2 runs for 2"), ([1, 2, 3], "never came")]
)
def test_an_event_that_is_lost_doubled_or_made_up_is_caught(follows, events, fault):
    jobs = [Job("job", "", {}), Job("next", None, {}, event={"after": "job"}, follows=follows)]
    workload = SimpleNamespace(jobs=jobs, sent=["1", "2"], due_times=lambda job: [])
    marks = [Mark("end", (run, 0, 1), "next", event, str(event)) for run, event in enumerate(events, 10)]
    found = find_faults(workload, **SOUND | {"marks": marks})["every event has exactly one run"]
    assert [fault in sentence for sentence in found] == [True] * bool(fault)
