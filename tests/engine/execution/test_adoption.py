"""What becomes of claims whose worker has gone or fallen silent."""

import pytest

from schedapp.engine.execution.adoption import adopt, release_unlaunched
from schedapp.engine.execution.recover import recover_expired
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.clear import clear_run
from schedapp.engine.transactions import write_transaction
from schedapp.models import Attempt
from schedapp.models.installation import Claimant
from schedapp.runner.reasons import RUNNER_KILLED
from tests.support.world import ADMIN


def running(world, runs=1, **job):
    world.deploy({"pools": {"one": 1}, "jobs": [{"name": "job", "shell": "true", "retry_delay": 0, **job}]})
    for _ in range(runs):
        world.start()
    return world.claim(worker=Claimant("worker", give_up_after=900))


def states():
    return list(Attempt.objects.order_by("id").values_list("state", flat=True))


@pytest.mark.parametrize("limit", [{"pool": "one"}, {"max_active_runs": 1}])
def test_a_silent_workers_attempt_keeps_its_place_and_its_late_result_counts(world, limit):
    [attempt] = running(world, runs=2, retries=1, **limit)
    recover_expired(world.set("+14m").now)
    assert world.claim(worker=Claimant("other")) == []
    assert world.finish(attempt) == [attempt.id]
    assert (world.runs()[0].state, len(world.claim())) == ("succeeded", 1)


def test_an_attempt_with_no_deadline_is_never_given_up(world):
    world.deploy({"jobs": [{"name": "job", "shell": "true"}]})
    world.start()
    world.claim(worker=Claimant("worker", give_up_after=None))
    recover_expired(world.set("+30d").now)
    assert states() == ["running"]


def test_a_connector_is_polled_by_another_worker_once_its_own_is_out_of_touch(world):
    world.finish(running(world, shell=None, connector={"type": "remote"}), "waiting", handle='"ticket"')
    world.tick("+5s")
    [poll] = world.claim(worker=Claimant("worker"))
    recover_expired(world.set("+31s").now)
    world.tick("+5s")
    assert [(again.id, bool(again.handle)) for again in world.claim(worker=Claimant("other"))] == [(poll.id, True)]


def test_a_success_that_comes_before_the_retry_starts_withdraws_it(world):
    [attempt] = running(world, retries=1)
    recover_expired(world.set("+16m").now)
    assert states() == ["lost", "queued"]
    world.set("+1m").finish(attempt, output=42)
    assert (states(), world.runs()[0].state, Attempt.objects.get().output) == (["succeeded"], "succeeded", 42)


@pytest.mark.parametrize("since", ["the retry started", "the run was cleared"])
def test_a_result_that_comes_too_late_is_only_noted(world, since):
    [attempt] = running(world, retries=int(since == "the retry started"))
    recover_expired(world.set("+16m").now)
    world.set("+1m")
    world.claim() if since == "the retry started" else clear_run(world.runs()[0], ADMIN, world.now)
    before = states()
    assert [world.finish(attempt) for _ in range(2)] == [[], []]
    assert (states(), len(before)) == (before, 2)
    assert Attempt.objects.get(pk=attempt.id).reason.count("later reported that it succeeded") == 1


@pytest.mark.parametrize("state", ["lost", "timed_out"])
def test_work_that_may_have_finished_is_not_retried(world, state):
    world.finish(running(world, retries=3), state, "It was stopped.", may_have_finished=True)
    assert (len(states()), world.runs()[0].state) == (1, "failed")
    assert "may have finished" in world.reason()


@pytest.mark.parametrize(("may_have_started", "state"), [(False, "queued"), (True, "lost")])
def test_a_claim_that_never_reached_the_runner_is_queued_again_without_a_retry(world, may_have_started, state):
    launched, _, cancelled = running(world, runs=3)
    cancel_run(world.runs()[2], ADMIN, world.now)
    with write_transaction():
        assert list(adopt("worker", [launched.claim, (cancelled.id, 5)], "next")) == [launched.claim]
        release_unlaunched("worker", [launched.claim], may_have_started, world.now)
    assert Attempt.objects.filter(state="lost", reason=RUNNER_KILLED).exists() == may_have_started
    assert states() == ["running", state, "cancelled"]
    assert list(Attempt.objects.filter(adopted_by="next").values_list("id", flat=True)) == [launched.id]
