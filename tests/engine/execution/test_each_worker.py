"""A step with `on_each_worker`, through the engine, with the workers played by the test."""

import pytest
from django.core.exceptions import PermissionDenied

from schedapp.engine.access import Actor, Role
from schedapp.engine.execution.each_worker import end_items_of_away_workers
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.clear import clear_run
from schedapp.engine.token_workers import revoke_worker
from schedapp.models import Attempt, Process, Team, TokenWorker
from schedapp.models.installation import Claimant
from schedapp.reports.health.status import warnings
from schedapp.reports.health.waiting import Waits
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput
from tests.support.world import ADMIN


def add(world, name, queue="default", token=True, **process):
    """Start a worker, with a token of that name or else on a host of that name."""
    kept = {"digest": name, "queues": [queue], "created_at": world.now, "team": process.get("team")}
    owner = TokenWorker.objects.get_or_create(name=name, defaults=kept)[0] if token else None
    facts = {"role": "worker", "host": name, "pid": 1, "started_at": world.now, "seen_at": world.now, "slots": 1}
    key = f"{name}-{Process.objects.count()}"
    return Claimant.of(Process.objects.create(name=key, queues=[queue], token_worker=owner, **facts, **process))


def start(world, **keys):
    world.deploy({"jobs": [{"name": "job", "shell": "true", "on_each_worker": True, **keys}]})
    run = world.start()
    world.tick()
    return run


def work(world, *workers):
    ran = []
    for worker in workers:
        for attempt in world.claim(worker=worker):
            world.finish(attempt, output=f"on {worker.steady_name}")
            ran.append(worker.steady_name)
    return ran


def ending(run):
    whole = Attempt.objects.of_steps().get(run=run, current=True)
    return whole.state, whole.reason, whole.output


def test_each_worker_of_the_queue_runs_it_once(world):
    workers = [add(world, "b"), add(world, "a"), add(world, "host", token=False), add(world, "host", token=False)]
    others = [add(world, "db", "db"), add(world, "spot", interruptible=True)]
    others.append(add(world, "theirs", team=Team.objects.create(name="data")))
    run = start(world)
    assert work(world, *others, *workers, *workers) == ["b", "a", "host"]
    assert ending(run) == ("succeeded", "", {"a": "on a", "b": "on b", "host": "on host"})


@pytest.mark.parametrize("keys", [{}, {"sensor": {"every": 1}}])
def test_a_worker_that_is_away_fails_its_item_and_a_retry_runs_only_there(world, keys):
    add(world, "away")
    world.set("+100s")
    here = add(world, "here")
    run = start(world, **keys)
    assert work(world, here) == ["here"]
    end_items_of_away_workers(world.now)
    assert Waits(world.now).of_attempt(Attempt.objects.get(state="queued")).startswith("The worker is away.")
    assert not any("serves" in line for line in warnings(world.now))
    end_items_of_away_workers(world.set("+21s").now)
    reason = "1 of 2 workers failed. away: The worker is away, and was last heard from at 2026-06-01 12:00 UTC. "
    reason += "If it has gone for good, run: schedapp workers revoke away"
    assert ending(run) == ("failed", reason, {"away": None, "here": "on here"})

    workers = [add(world, "away"), add(world, "a-new-one"), here]
    clear_run(run, ADMIN, world.now, failed_only=True)
    world.tick()
    assert work(world, *workers) == ["away"]
    clear_run(run, ADMIN, world.now)
    world.tick()
    assert work(world, *workers) == ["away", "a-new-one", "here"]


def test_retries_wait_for_a_worker_that_has_not_connected(world):
    TokenWorker.objects.create(name="late", digest="d", queues=["default"], created_at=world.now)
    run = start(world, retries=1, retry_delay="1h")
    end_items_of_away_workers(world.now)
    world.tick("+1h")
    assert work(world, add(world, "late")) == ["late"]
    assert ending(run)[0] == "succeeded"


def test_a_revoked_worker_is_skipped_and_max_parallel_goes_one_by_one(world):
    workers = [add(world, name) for name in "abc"]
    run = start(world, max_parallel=1)
    TokenWorker.objects.filter(name="b").update(revoked_at=world.now)
    assert work(world, workers[2], workers[0]) == ["a"]
    end_items_of_away_workers(world.now)
    assert work(world, workers[2]) == ["c"]
    assert ending(run) == ("succeeded", "", {"a": "on a", "b": None, "c": "on c"})


def test_a_host_that_has_left_the_queue_counts_until_it_is_revoked(world):
    add(world, "host", token=False)
    world.set("+1h")
    workers = [add(world, "host", "other", token=False), add(world, "a")]
    with pytest.raises(PermissionDenied):
        revoke_worker("host", Actor("editor", Role.EDITOR, ADMIN.door), world.now)
    run = start(world)
    revoke_worker("host", ADMIN, world.now)
    work(world, *workers)
    end_items_of_away_workers(world.now)
    assert ending(run) == ("succeeded", "", {"a": "on a", "host": None})
    assert Process.objects.filter(host="host").count() == 1


def test_a_host_can_be_forgotten_after_a_token_of_its_name_is_revoked(world):
    add(world, "db-1", token=False), add(world, "db-1")
    world.set("+1h")
    for _ in ("token", "host"):
        revoke_worker("db-1", ADMIN, world.now)
    assert ending(start(world))[1] == "It runs on each worker of the queue default, which has none."


def test_a_queue_without_workers_fails_the_step(world):
    assert ending(start(world, queue="db"))[:2] == ("failed", "It runs on each worker of the queue db, which has none.")


def test_a_cancel_ends_the_wait_for_a_worker(world):
    add(world, "a")
    cancel_run(run := start(world), ADMIN, world.now)
    world.tick()
    assert ending(run)[0] == "cancelled"


def test_it_cannot_go_with_for_each():
    with pytest.raises(InvalidInput, match="either for_each or on_each_worker"):
        JobSpec.parse({"name": "j", "on_each_worker": True, "steps": [{"name": "a", "shell": "x", "for_each": [1]}]})
