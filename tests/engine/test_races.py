"""Several connections at once, on whichever database the suite uses."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest
from django.db import connection

from schedapp.engine.cancel import cancel_run
from schedapp.engine.manual import start_run
from schedapp.engine.recover import recover_expired
from schedapp.models import Attempt, Run
from schedapp.models.installation import Claimant
from schedapp.spec.problems import InvalidInput
from tests.support.world import ADMIN

pytestmark = pytest.mark.django_db(transaction=True)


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
