from random import Random

import pytest

from schedapp.engine.execution.outputs import upstream_outputs
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.clear import clear_run, mark_step
from schedapp.models import sql
from schedapp.spec.problems import InvalidInput
from tests.support.world import ADMIN


def graph(world, job=None, **steps):
    """Each step is given as the steps that it needs, or as its keys."""
    written = [
        {"name": name, "shell": "true"} | (keys if isinstance(keys, dict) else {"needs": keys})
        for name, keys in steps.items()
    ]
    world.deploy({"jobs": [{"name": "job", "steps": written, **(job or {})}]})


def names(attempts):
    return [attempt.step_name for attempt in attempts]


def test_ready_steps_run_in_parallel_and_read_the_outputs_of_their_needs(world):
    graph(world, a=[], b=["a"], c=["a"], d=["b", "c"])
    run = world.start()
    world.finish(world.claim())
    b, c = world.claim()
    world.finish(b, output={"rows": 3})
    assert world.claim() == []
    world.finish(c)
    [d] = world.claim()
    assert upstream_outputs(run.pk, d.step.needs) == ({"b": {"rows": 3}, "c": None}, [])
    world.finish(d)
    assert world.history() == ["12:00 succeeded"]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({"a": ["b"], "b": ["a"]}, "cycle: (a needs b needs a|b needs a needs b)"),
        ({"load": ["extrct"], "extract": []}, "no step 'extrct'; did you mean 'extract'"),
    ],
)
def test_a_bad_graph_is_refused_by_name(world, steps, message):
    with pytest.raises(InvalidInput, match=message):
        graph(world, **steps)


OK, BAD, SKIP, UP = "succeeded", "failed", "skipped", "upstream_failed"
PAIRS = [(OK, OK), (OK, BAD), (BAD, BAD), (OK, SKIP), (SKIP, SKIP), (BAD, SKIP)]


@pytest.mark.parametrize(
    ("when", "outcomes"),
    {
        "all_success": [OK, UP, UP, SKIP, SKIP, UP],
        "all_done": [OK] * 6,
        "always": [OK] * 6,
        "all_failed": [SKIP, SKIP, OK, SKIP, SKIP, SKIP],
        "one_success": [OK, OK, UP, OK, SKIP, UP],
        "one_failed": [SKIP, OK, OK, SKIP, SKIP, OK],
        "none_failed": [OK, UP, UP, OK, OK, UP],
    }.items(),
)
def test_when(world, when, outcomes):
    graph(world, a=[], b=[], c={"needs": ["a", "b"], "when": when})
    for states, expected in zip(PAIRS, outcomes, strict=True):
        run = world.set("+1s").start()
        for attempt, state in zip(world.claim(), states, strict=True):
            world.finish(attempt, state)
        world.work()
        run.refresh_from_db()
        assert world.steps(run)["c"] == expected, states
        assert (run.state == "failed") == (BAD in states)  # Even when a clean-up step then succeeds.


def test_one_success_does_not_wait_for_the_rest(world):
    graph(world, a=[], b=[], c={"needs": ["a", "b"], "when": "one_success"})
    world.start()
    a, b = world.claim()
    world.finish(a)
    assert names(world.work()) == ["c"]
    world.finish(b)
    assert world.claim() == [] and world.history() == ["12:00 succeeded"]


def test_retries_back_off_and_keep_their_revision(world):
    world.deploy({"jobs": [{"name": "job", "shell": "old", "retries": 9, "retry_delay": 30}]})
    world.start()
    delays = []
    for _ in range(9):
        [attempt] = world.claim()
        world.deploy({"jobs": [{"name": "job", "shell": "new"}]})
        assert attempt.step.shell == "old"
        world.finish(attempt, "failed", "Boom.")
        delays.append((world.tick() - world.now).total_seconds())
        assert world.reason().startswith(f"Retry {len(delays)} of 9 starts at")
        world.tick(world.tick())
    assert delays == [30, 60, 120, 240, 480, 960, 1920, 3600, 3600]
    world.finish(world.claim(), "failed", "Boom.")
    assert (world.history(), world.reason(), world.job().failing) == (["12:00 failed"], "Boom.", True)
    world.start()
    world.work()
    assert not world.job().failing


def test_cancel_ends_every_step_but_runs_those_marked_always(world):
    graph(world, {"retries": 3}, a=[], b=["a"], tidy={"needs": ["b"], "when": "always"})
    run = world.start()
    [a] = world.claim()
    cancel_run(run, ADMIN, world.now)
    world.finish(a, "failed", "It was killed by signal 15.")
    assert names(world.work()) == ["tidy"]
    assert world.steps() == {"a": "cancelled", "b": "cancelled", "tidy": "succeeded"}
    assert (world.history(), world.reason()) == (["12:00 cancelled"], "Cancelled by admin.")

    cancel_run(world.set("+1m").start(), ADMIN, world.now)
    assert world.work() == []
    with pytest.raises(InvalidInput, match="already ended"):
        cancel_run(run, ADMIN, world.now)


@pytest.mark.parametrize(
    ("options", "again"),
    [({}, ["a", "x", "b", "c"]), ({"failed_only": True}, ["b", "c"]), ({"step": "a"}, ["a", "b", "c"])],
)
def test_clearing_runs_steps_again_at_the_current_revision_and_keeps_earlier_attempts(world, options, again):
    graph(world, a=[], x=[], b=["a"], c=["b"])
    run = world.start()
    world.work(fail=["b"])
    graph(world, {"retries": 1}, a=[], x=[], b=["a"], c=["b"])
    assert clear_run(run, ADMIN, world.now, **options) == again
    assert (run.state, run.revision.number) == ("queued", 2)
    assert names(world.work()) == again
    assert world.history() == ["12:00 succeeded"]
    assert run.attempts.count() == 4 + len(again)


def test_a_cleared_step_has_fresh_retries(world):
    graph(world, {"retries": 1, "retry_delay": 0}, a=[])
    run = world.start()
    assert len(world.work(fail=["a"])) == 2
    clear_run(run, ADMIN, world.now)
    assert [attempt.number for attempt in world.work(fail=["a"])] == [3, 4]


def test_clearing_copes_with_steps_that_were_added_or_removed(world):
    graph(world, a=[], old=["a"])
    run = world.start()
    world.work(fail=["old"])
    graph(world, a=[], new=["a"])
    clear_run(run, ADMIN, world.now, failed_only=True)
    world.work()
    assert (world.steps(), world.history()) == ({"a": OK, "new": OK}, ["12:00 succeeded"])


def test_a_running_step_cannot_be_cleared_or_marked(world):
    graph(world, a=[])
    run = world.start()
    world.claim()
    with pytest.raises(InvalidInput, match="still running"):
        clear_run(run, ADMIN, world.now)
    with pytest.raises(InvalidInput, match="still running"):
        mark_step(run, "a", "succeeded", ADMIN, world.now)


def test_marking_a_step_lets_what_it_held_back_run(world):
    graph(world, a=[], b=["a"])
    run = world.start()
    world.work(fail=["a"])
    mark_step(run, "a", "succeeded", ADMIN, world.now)
    assert names(world.work()) == ["b"]
    assert world.history() == ["12:00 succeeded"]
    mark_step(run, "b", "failed", ADMIN, world.now)
    assert (world.history(), world.reason()) == (["12:00 failed"], "Step b: Marked failed by admin.")


def test_marking_a_later_step_does_not_start_the_earlier_ones_of_a_run_that_never_began(world):
    graph(world, {"max_active_runs": 1}, a=[], b=["a"])
    world.start()
    held = world.set("+1s").start()
    cancel_run(held, ADMIN, world.now)
    with pytest.raises(InvalidInput, match="never began"):
        mark_step(held, "b", "succeeded", ADMIN, world.now)


def test_a_manual_run_binds_the_time_of_the_request_where_the_triggers_bind_the_due_time(world):
    job = {"parameters": [{"name": "at", "type": "datetime", "required": True}]}
    world.schedule(job, cron="@yearly", trigger_time_input_key="at")
    run = world.start()
    world.work()
    clear_run(run, ADMIN, world.now)
    assert run.settings["time_input"] == "at"
    assert "time_input" not in world.start(inputs={"at": "2026-01-01T00:00:00Z"}).settings


@pytest.mark.parametrize("when", ["all_success", "one_failed"])
@pytest.mark.parametrize("seed", range(2))
def test_a_wide_fan_in_starts_on_cue_without_reading_every_need_each_time(world, monkeypatch, when, seed):
    needs = [f"s{number}" for number in range(200)]
    graph(world, **{name: [] for name in needs}, last={"needs": needs, "when": when})
    world.start()
    attempts, rows, query = world.claim(200), [], sql.query
    Random(seed).shuffle(attempts)
    monkeypatch.setattr(sql, "query", lambda *asked: rows.append(query(*asked)) or rows[-1])
    cue = 100 if when == "one_failed" else 199
    for number, attempt in enumerate(attempts):
        world.finish(attempt, "failed" if when == "one_failed" and number >= cue else "succeeded")
        assert names(world.claim()) == ["last"] * (number == cue)
    assert sum(map(len, rows)) < 200 * 200 / 4
