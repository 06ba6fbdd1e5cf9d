"""Several connections at once, on whichever database the suite uses."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest
from django.db import connection

from schedapp.engine.execution.recover import recover_expired
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.run_now import start_run
from schedapp.engine.transactions import Lock, write_transaction
from schedapp.models import Attempt, Run, sql
from schedapp.models.installation import Claimant
from schedapp.spec.problems import InvalidInput
from tests.support.world import ADMIN

pytestmark = pytest.mark.django_db(transaction=True)

BLOCKED = """SELECT 1 FROM pg_locks l JOIN pg_database d ON d.oid = l.database
    WHERE NOT granted AND datname = current_database()"""


def race(*runners):
    """What each returned. Each has its own connection, and all set off together."""
    gate = threading.Barrier(len(runners))

    def run(runner):
        connection.ensure_connection()
        gate.wait()
        try:
            return runner()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(runners)) as threads:
        return list(threads.map(run, runners))


def test_racing_schedulers_make_one_run_for_each_due_time(world):
    triggers = [{"name": f"t{n}", "every": "1m", "overlap": "allow"} for n in range(40)]
    world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": triggers}]})
    for _ in range(5):
        world.set("+1m")
        race(*[world.tick] * 4)
    fired = Counter(Run.objects.values_list("trigger_id", "scheduled_for", "kind"))
    assert (len(fired), set(fired.values()), Attempt.objects.count()) == (200, {1}, 200)


def test_racing_workers_share_no_attempt_and_keep_within_the_pool(world):
    world.deploy({"pools": {"narrow": 10}, "jobs": [{"name": "job", "shell": "true", "pool": "narrow"}]})
    for _ in range(30):
        start_run(world.job(), ADMIN, world.now)
    claims = race(*[partial(world.claim, 4, Claimant(f"worker-{n}")) for n in range(6)])
    claimed = [attempt.id for batch in claims for attempt in batch]
    assert len(claimed) == len(set(claimed)) == Attempt.objects.filter(state="running").count() == 10


@pytest.mark.parametrize("first", range(4))
def test_when_a_result_recovery_a_claim_and_a_cancel_race_exactly_one_ends_the_attempt(world, first):
    world.deploy({"jobs": [{"name": "job", "shell": "true", "retries": 1, "retry_delay": 0}]})
    for _ in range(5):
        run = start_run(world.job(), ADMIN, world.now)
        [held] = world.claim()
        world.set("+31s")

        def cancel(run=run):
            with suppress(InvalidInput):  # It has already ended.
                cancel_run(run, ADMIN, world.now)

        rivals = [partial(world.finish, held), partial(recover_expired, world.now), world.claim, cancel]
        results = race(*rivals[first:], *rivals[:first])
        accepted, retried = results[-first], results[2 - first]
        world.finish(retried, "cancelled")
        run.refresh_from_db()
        states = list(run.attempts.order_by("number").values_list("state", flat=True))
        if accepted:
            assert (states, retried) == (["succeeded"], [])
            assert run.state in ("succeeded", "cancelled")
        else:
            assert states in (["cancelled"], ["lost", "cancelled"])
            assert run.state == "cancelled"


def test_racing_workers_keep_within_max_active_runs(world):
    world.deploy({"jobs": [{"name": "job", "shell": "true", "max_active_runs": 3}]})
    for _ in range(10):
        world.start()
    assert sum(map(len, race(*[partial(world.claim, 2)] * 4))) == 3


@pytest.mark.parametrize(
    ("job", "trigger"),
    [
        ({}, {"overlap": "queue"}),
        ({"max_active_runs": 1}, {"overlap": "allow"}),
        ({"depends_on_past": True}, {"overlap": "allow"}),
        ({"name": "waiter", "steps": [{"name": "wait", "wait_for": {"job": "job", "offset": "1m"}}]}, {}),
    ],
)
def test_a_fire_that_meets_a_result_being_saved_is_not_left_waiting_for_it(world, job, trigger):
    name = job.get("name", "job")
    first = {"name": "job", "shell": "true", "triggers": [{"name": "t", "at": "2026-06-01 12:01"}]}
    jobs = {
        "job": first,
        name: {"name": name, **({} if "steps" in job else {"shell": "true"}), **job},
        "apart": {"name": "apart", "shell": "true", "triggers": [{"name": "t", "cron": "2 12 * * *"}]},
    }
    jobs[name]["triggers"] = [{"name": "t", "cron": "1,2 12 * * *" if name == "job" else "2 12 * * *", **trigger}]
    world.deploy({"jobs": list(jobs.values())})
    world.tick("+1m")
    held = world.claim()
    with ThreadPoolExecutor(1) as thread:
        with write_transaction(lock=Lock.WORK):
            world.finish(held)
            firing = thread.submit(race, partial(world.tick, "+1m"))
            if sql.is_postgres():  # There a fire that nothing bears on does not wait for the worker.
                deadline = time.monotonic() + 30
                while not (firing.done() or sql.query(BLOCKED)) and time.monotonic() < deadline:
                    time.sleep(0.005)
                assert world.history("apart") == ["12:02 queued"]
                assert "12:02 queued" not in world.history(name)
        firing.result()
    world.work()
    assert world.history(name)[-1] == "12:02 succeeded"
