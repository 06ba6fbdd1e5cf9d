import pytest

from schedapp.engine.operations.clear import clear_run
from schedapp.engine.secrets.store import set_secret
from schedapp.models import Attempt
from tests.support.world import ADMIN

JOB = {"name": "job", "python": "m:f", "cache": True, "inputs": {"x": 1, "noise": 1}}


def compute(world, output="first", **options):
    """Start a run. Returns whether it really ran, and its output."""
    run = world.set("+1m").start(**options)
    claimed = world.claim()
    world.finish(claimed, output=output)
    return bool(claimed), run.attempts.get().output


def test_an_unchanged_step_reuses_its_output_and_links_to_the_run_that_made_it(world):
    world.deploy({"jobs": [JOB]})
    assert [compute(world), compute(world, "second"), compute(world, "third")] == [
        (True, "first"),
        *[(False, "first")] * 2,
    ]
    assert Attempt.objects.latest("id").cached_from_run_id == world.runs()[0].pk
    assert world.history()[-1] == "12:03 succeeded"


@pytest.mark.parametrize(
    ("change", "runs"),
    [
        ({"python": "m:g"}, True),
        ({"inputs": {"x": 2, "noise": 1}}, True),
        ({"env_vars": {"A": "1"}}, True),
        ({"cache": False}, True),
        ({"cache": {"max_age": "30s"}}, True),
        ({"cache": {"max_age": "5m"}}, False),
        ({"retries": 3}, False),
    ],
)
def test_what_empties_the_cache(world, change, runs):
    world.deploy({"jobs": [JOB]})
    compute(world)
    world.deploy({"jobs": [JOB | change]})
    assert compute(world)[0] == runs


def test_ignored_inputs_and_overwriting(world):
    world.deploy({"jobs": [JOB | {"cache": {"ignored_inputs": ["noise"]}}]})
    compute(world)
    assert compute(world, inputs={"noise": 2}) == (False, "first")
    assert compute(world, "fresh", overwrite_cache=True) == (True, "fresh")
    assert compute(world) == (False, "fresh")


def test_it_is_off_unless_asked_for_and_a_failure_is_not_kept(world):
    world.deploy({"jobs": [JOB, {"name": "plain", "python": "m:f"}]})
    world.start()
    world.work(fail=["main"])
    assert compute(world)[0] and compute(world, job="plain")[0] and compute(world, job="plain")[0]


def test_a_shell_step_or_a_bound_trigger_time_depends_on_the_due_time(world):
    world.schedule({"name": "shell", "cache": True}, every=60)
    world.deploy({"jobs": [JOB | {"triggers": [{"name": "t", "every": 60, "trigger_time_input_key": "at"}]}]})
    assert len(world.work("+1m")) == len(world.work("+1m")) == 2


def test_upstream_outputs_are_part_of_the_key_and_clearing_recomputes(world):
    steps = [{"name": "a", "python": "m:a"}, {"name": "b", "python": "m:b", "needs": ["a"], "cache": True}]
    world.deploy({"jobs": [{"name": "job", "steps": steps}]})
    ran = []
    for output in (1, 1, 2):
        run = world.set("+1m").start()
        world.finish(world.claim(), output=output)
        ran.append(len(world.work()))
    assert ran == [1, 0, 1]
    clear_run(run, ADMIN, world.now, step="b")
    assert len(world.work()) == 1


def test_a_new_value_of_a_secret_or_of_the_context_empties_the_cache(world):
    ran = []
    for value, tenant in [("one", "a"), (None, "a"), ("two", "a"), (None, "b")]:
        if value:
            set_secret("address", value, ADMIN, world.now)
        trigger = {"name": "t", "every": "1h", "custom_context": {"tenant": tenant}}
        world.deploy({"jobs": [JOB | {"secrets": {"ADDRESS": "address"}, "triggers": [trigger]}]})
        ran.append(len(world.work("+1h")))
    assert ran == [1, 0, 1, 1]
