"""A step with `for_each`, through the engine, with the worker played by the test."""

import json
from datetime import timedelta

import pytest
from django.db import connection

from schedapp.engine.execution import item_lists
from schedapp.engine.execution.recover import recover_expired
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.clear import clear_run, mark_step
from schedapp.engine.scheduling.tick import tick
from schedapp.engine.storage.prune import prune
from schedapp.models import Attempt, FanOut, ItemBatch, Run, sql
from schedapp.services.worker.tasks import prepare_task
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput
from tests.support.world import ADMIN


def deploy(world, *steps, **job):
    steps = [{"shell": "true", **step} for step in steps]
    world.deploy({"pools": {"db": 2}, "jobs": [{"name": "job", "steps": steps, **job}]})


def pipeline(world, each=None, total=None):
    each, total = (
        {"name": "each", "for_each": "list", **(each or {})},
        {"name": "total", "needs": ["each"], **(total or {})},
    )
    deploy(world, {"name": "list"}, each, total)
    return world.start()


def work(world, listed=None, states=None):
    """`list` gives `listed`, and an item its double unless `states` says how it ends. Returns the contexts."""
    contexts = []
    while world.tick() != world.now and (claimed := world.claim(1000)):
        for attempt in reversed(claimed):
            contexts.append(context := prepare_task(attempt, world.now).context)
            if state := (states or {}).get(context.get("item")):
                world.finish(attempt, state, "It broke.")
            else:
                world.finish(attempt, output=context["item"] * 2 if attempt.item else listed)
    return contexts


def items(contexts, step="each"):
    return sorted(context["item"] for context in contexts if context["step"] == step)


def own(run, step="each"):
    return run.attempts.of_steps().get(step=step, current=True)


@pytest.mark.parametrize("listed", [[3, 1, 2], " [3, 1, 2]"])
def test_each_item_runs_once_and_the_output_is_in_order(world, listed):
    run = pipeline(world)
    contexts = work(world, listed)
    assert items(contexts) == [1, 2, 3]
    assert contexts[1]["outputs"] == {}
    assert contexts[-1]["outputs"] == {"each": [6, 2, 4]}
    assert world.history() == ["12:00 succeeded"]
    assert own(run).started_at
    assert not ItemBatch.objects.exists()


@pytest.mark.parametrize("source", [["a", "b"], "regions", {"input": "regions"}])
def test_a_job_of_one_step_goes_over_a_list_or_an_input(world, source):
    world.schedule({"for_each": source, "inputs": {"regions": ["a", "b"], "x": 1}}, cron="* * * * *")
    contexts = work(world.set("+1m"))
    assert items(contexts, "main") == ["a", "b"]
    assert ("regions" in contexts[0]["inputs"], contexts[0]["inputs"]["x"]) == (isinstance(source, list), 1)
    assert (world.history(), own(world.runs()[0], "main").output) == (["12:01 succeeded"], ["aa", "bb"])


@pytest.mark.parametrize(("listed", "output"), [([], []), ([1, 2], [4, 8])])
def test_two_in_a_row(world, listed, output):
    run = pipeline(world, total={"for_each": "each"})
    work(world, listed)
    assert (world.history(), own(run, "total").output) == (["12:00 succeeded"], output)


@pytest.mark.parametrize(
    ("listed", "reason"),
    [
        ("a.csv", "is not a JSON list"),
        ({"a": 1}, "is not a JSON list"),
        ("[NaN]", "is not a JSON list"),
        (None, "is empty, and not a JSON list"),
        ([0] * 100_001, "has 100,001 items, and the limit is 100,000"),
    ],
)
def test_what_is_no_list_fails_the_step(world, listed, reason):
    pipeline(world)
    work(world, listed)
    assert world.reason() == f"Step each: It runs for each item of the output of list, which {reason}."


def test_it_is_skipped_if_its_source_gave_nothing(world):
    run = pipeline(world, {"when": "all_done"})
    world.work(fail=["list"])
    assert (own(run).state, own(run).reason) == ("skipped", "It has no list, because list did not succeed.")


@pytest.mark.parametrize(
    ("endings", "state", "starting"),
    [
        ("succeeded failed", "failed", "all_done always one_success one_failed"),
        ("succeeded skipped", "succeeded", "all_done always one_success none_failed"),
        ("timed_out skipped", "failed", "all_done always one_failed"),
        ("failed lost", "failed", "all_done always one_failed all_failed"),
        ("skipped skipped", "skipped", "all_done always none_failed"),
        ("succeeded succeeded", "succeeded", "all_done always none_failed one_success all_success"),
        ("", "succeeded", "all_done always none_failed one_success all_success"),
    ],
)
def test_every_rule_takes_each_item_for_a_need(world, endings, state, starting):
    rules = ["all_success", "all_done", "all_failed", "one_success", "one_failed", "none_failed", "always"]
    states = dict(enumerate(endings.split(), 1))
    deploy(world, {"name": "each", "for_each": list(states)}, *({"name": r, "when": r, "needs": "each"} for r in rules))
    run = world.start()
    assert {context["step"] for context in work(world, states=states)} - {"each"} == set(starting.split())
    assert own(run).state == state


def test_items_have_their_own_retries_and_only_failed_ones_are_repeated(world):
    run = pipeline(world, {"retries": 1, "retry_delay": 0, "max_parallel": 7}, {"when": "all_done"})
    contexts = work(world, list(range(700)), {5: "failed", 650: "failed"})
    assert items(contexts) == sorted([*range(700), 5, 650])
    assert world.reason() == "Step each: 2 of 700 items failed. Item 6 (5): It broke."
    assert contexts[-1]["outputs"]["each"][4:7] == [8, None, 12]
    assert clear_run(run, ADMIN, world.now, failed_only=True) == ["each", "total"]
    contexts = work(world)
    assert (items(contexts), contexts[0]["attempt"]) == ([5, 650], 3)
    assert contexts[-1]["outputs"]["each"] == list(range(0, 1400, 2))
    assert world.history() == ["12:00 succeeded"]


def test_a_retry_of_another_list_runs_all_of_it(world):
    deploy(world, {"name": "each", "for_each": [1, 2]})
    run = world.start()
    work(world, states={2: "failed"})
    deploy(world, {"name": "each", "for_each": [3, 2, 1]})
    clear_run(run, ADMIN, world.now, failed_only=True)
    assert (items(work(world)), own(run).output) == ([1, 2, 3], [6, 4, 2])


@pytest.mark.parametrize("listed", [[], [7], [7, 8, 9, 1]])
def test_clearing_the_source_may_change_the_length(world, listed):
    run = pipeline(world)
    work(world, [1, 2, 3], {3: "failed"})
    clear_run(run, ADMIN, world.now, step="list")
    assert items(work(world, listed)) == sorted(listed)
    assert (world.history(), own(run).output) == (["12:00 succeeded"], [each * 2 for each in listed])


def test_a_mark_passes_on_what_the_items_gave(world):
    run = pipeline(world)
    work(world, [1, 2], {1: "failed"})
    mark_step(run, "each", "succeeded", ADMIN, world.now)
    assert work(world)[0]["outputs"] == {"each": [None, 4]}


@pytest.mark.parametrize("limit", [{"max_parallel": 2}, {"pool": "db"}])
def test_limits_hold_and_a_cancelled_one_resumes(world, limit):
    deploy(world, {"name": "each", "for_each": [1, 2, 3, 4, 5], **limit})
    run = world.start()
    world.tick()
    first, second = world.claim()
    assert world.reason().startswith("0 of 5 items done.")
    world.finish(first, output=2)
    [third] = world.claim()
    cancel_run(run, ADMIN, world.now)
    world.finish(second, "cancelled")
    assert (world.history(), world.claim()) == (["12:00 running"], [])
    world.finish(third, output=6)
    assert (world.history(), own(run).state) == (["12:00 cancelled"], "cancelled")
    clear_run(run, ADMIN, world.now, failed_only=True)
    assert (items(work(world)), own(run).output) == ([2, 4, 5], [2, 4, 6, 8, 10])


def test_it_waits_for_the_past_as_a_whole_and_each_item_keeps_to_the_window(world):
    job = {"for_each": [1, 2], "max_parallel": 1, "depends_on_past": True, "window": {"from": "12:00", "to": "12:03"}}
    world.schedule(job, cron="1,2 12 * * *", overlap="allow", max_fires=2)
    world.tick("+1m")
    world.tick("+1m")
    for _ in range(2):
        [attempt] = world.claim()
        world.finish(attempt)
    world.tick()
    [attempt] = world.claim()
    world.set("+1m").finish(attempt)
    assert "1 of 2 items done. Item 2: Waiting for its window" in world.reason()
    world.work("2026-06-02 12:00")
    assert world.history() == ["12:01 succeeded", "12:02 succeeded"]


def test_a_clean_up_fans_out_after_a_cancel(world):
    deploy(
        world, {"name": "a"}, {"name": "each", "for_each": [1, 2, 3], "needs": "a", "when": "always", "max_parallel": 1}
    )
    run = world.start()
    [running] = world.claim()
    cancel_run(run, ADMIN, world.now)
    world.finish(running, "cancelled")
    assert (items(work(world)), world.history()) == ([1, 2, 3], ["12:00 cancelled"])


def test_a_lost_items_late_result_stands(world):
    deploy(world, {"name": "each", "for_each": [1, 2], "retries": 1})
    run = world.start()
    world.tick()
    first, _ = world.claim()
    recover_expired(world.set("+31s").now)
    world.finish(first, output=2)
    assert (items(work(world.set("+1m"))), own(run).output) == ([2], [2, 4])


def test_each_item_is_cached_by_its_value(world):
    world.deploy("jobs: [{name: job, python: 'a:b', cache: true, for_each: {input: all}}]")
    world.start(inputs={"all": list(range(600))})
    work(world)
    run = world.start(inputs={"all": [1000, *range(600)]})
    assert items(work(world), "main") == [1000]
    assert own(run, "main").output == [2000, *range(0, 1200, 2)]


def test_a_secret_reaches_the_item_and_the_next_step_and_is_never_stored(world):
    run = pipeline(world)
    world.finish(world.claim(), output=["***", "b"], unmasked=('["hunter2", "b"]', ["hunter2"]))
    world.tick()
    first, second = world.claim()
    task = prepare_task(first, world.now)
    assert (task.context["item"], task.secrets) == ("hunter2", ["hunter2"])
    assert "hunter2" not in str([*ItemBatch.objects.values(), *FanOut.objects.values(), *Attempt.objects.values()])
    world.finish(first, output="***!", unmasked=('"hunter2!"', ["hunter2"]))
    world.finish(second, output="b!")
    assert (work(world)[0]["outputs"], own(run).output) == ({"each": ["hunter2!", "b!"]}, ["***!", "b!"])


def test_the_list_of_outputs_has_its_own_limit(world, monkeypatch):
    run = pipeline(world)
    assert len(json.dumps(work(world, ["x" * 400_000] * 2)[-1]["outputs"])) > 1_000_000
    monkeypatch.setattr(item_lists, "MAX_GATHERED_SIZE", 1_000_000)
    clear_run(run, ADMIN, world.now, step="each")
    work(world)
    assert world.reason().startswith("Step each: Its items' outputs are over the limit of 1 MB in all")


def test_a_long_list_starts_a_little_at_a_time_and_gives_way_to_other_jobs(world):
    world.deploy("jobs: [{name: job, shell: a, for_each: {input: all}}, {name: other, shell: a}]")
    world.start(inputs={"all": [0] * 100_000})
    tick(world.now)
    assert Attempt.objects.count() == 501
    world.tick()
    assert Attempt.objects.count() == 1001
    world.start("other")
    assert world.claim(1)[0].job_name == "other"


@pytest.mark.once
def test_an_item_costs_no_more_after_thousands(world):
    """Counts the steps of SQLite's virtual machine, for an item that fails and is then retried."""

    def cost(before):
        steps = []
        while (claimed := world.claim(1))[0].item < before:
            world.finish(claimed + world.claim(min(99, before - claimed[0].item - 1)))
        connection.connection.set_progress_handler(lambda: steps.append(1), 1)
        prepare_task(claimed[0], world.now)
        world.finish(claimed, "failed")
        world.finish(world.claim(1))
        connection.connection.set_progress_handler(None, 1)
        return len(steps)

    assert not sql.is_postgres()
    pipeline(world, {"max_parallel": 100, "retries": 1, "retry_delay": 0})
    world.finish(world.claim(), output=[0] * 100_000)
    world.tick()
    assert cost(10) * 1.1 > cost(3010)


def test_pruning_takes_the_items_too(world):
    run = pipeline(world)
    world.finish(world.claim(), output=[0] * 1500)
    while world.tick() != world.now and (claimed := world.claim(1000)):
        world.finish(claimed)
    world.deploy("jobs: [{name: job, shell: a}]", confirmed=True)
    for _ in range(30):
        world.set("+1s").start()
    world.work()
    list(prune(world.now + timedelta(days=1000)))
    assert not (Run.objects.filter(pk=run.pk) or FanOut.objects.all() or Attempt.objects.filter(item__gt=0))


@pytest.mark.parametrize(
    ("job", "problem"),
    [
        ({"steps": [{"name": "list", "shell": "a"}, {"name": "b", "shell": "a", "for_each": "lst"}]}, "'list'"),
        ({"steps": [{"name": "a", "shell": "a", "for_each": "a"}]}, "form a cycle"),
        ({"steps": [{"name": "a", "shell": "a"}], "for_each": [1]}, "belongs to one step"),
        ({"steps": [{"name": "a", "shell": "a"}], "max_parallel": 2}, "no effect"),
        ({"shell": "a", "max_parallel": 2}, "limits the items"),
        ({"shell": "a", "for_each": "files"}, r"write \{input: files\}"),
        ({"shell": "a", "for_each": "xs", "triggers": [{"name": "t", "inputs": {"xs": []}}]}, r"write \{input: xs"),
        ({"shell": "a", "for_each": {"inpt": "a"}}, "for_each.inpt: unknown key"),
        ({"shell": "a", "for_each": {"input": "a"}, "parameters": []}, "no parameter 'a'"),
        ({"shell": "a", "for_each": [0] * 100_001}, "for_each: this has 100,001 items"),
        ({"shell": "a", "for_each": "a/b"}, "for_each: "),
        ({"wait_for": "other", "for_each": [1]}, "no effect"),
    ],
)
def test_mistakes_are_refused(job, problem):
    with pytest.raises(InvalidInput, match=problem):
        JobSpec.parse({"name": "job", **job})
