"""An `approval` step waits, holding no slot, for one answer from somebody with its role."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.core.exceptions import PermissionDenied
from django.db import connection

from schedapp.alerts.channels import set_channel
from schedapp.alerts.detect import detect
from schedapp.engine.access import Actor, Role
from schedapp.engine.operations.approve import answer_approval
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.clear import clear_run, mark_step
from schedapp.models import Alert, Event, Run
from schedapp.reports.health.problems import overview
from schedapp.services.worker.tasks import prepare_task
from schedapp.spec.actions import Answer
from schedapp.spec.alerts import ChannelSpec
from schedapp.spec.problems import InvalidInput
from tests.support.world import ADMIN, World

OPERATOR, EDITOR = Actor("operator", Role.OPERATOR, "page"), Actor("editor", Role.EDITOR, "page")


def asked(world, **keys):
    gate = {"name": "gate", "needs": "build", "approval": {"role": "editor", "message": "Ship it?"}, **keys}
    world.schedule({"steps": [{"name": "build", "shell": "x"}, gate, {"name": "ship", "shell": "x", "needs": "gate"}]})
    run = world.start()
    assert [attempt.step_name for attempt in world.work()] == ["build"]
    return run


def answer(world, run, actor=EDITOR, approved=True, **given):
    return answer_approval(run, Answer.parse(given), actor, world.now, approved=approved)


def test_approving_lets_the_run_go_on_and_says_who(world):
    run = asked(world, timeout="1h")
    [problem] = overview(world.now, 5).problems
    assert problem.title == "job needs approval"
    assert problem.cause == "Step gate: Waiting for an editor to approve it, until 13:00 UTC. Ship it?"
    answer(world, run, note="Looks right")
    assert [attempt.step_name for attempt in world.work()] == ["ship"]
    gate, event = run.attempts.get(step="gate"), Event.objects.get(action="run.approved")
    assert (gate.reason, gate.output["by"]) == ("Approved by editor: Looks right", "editor")
    assert (event.actor, event.after) == ("editor", {"step": "gate", "note": "Looks right"})
    assert (world.runs()[0].state, overview(world.now, 5).problems) == ("succeeded", [])


def test_a_rejection_is_final_whatever_the_retries(world):
    run = asked(world, retries=2)
    answer(world, run, approved=False, note="No")
    assert (run.state, run.reason) == ("failed", "Step gate: Rejected by editor: No")
    with pytest.raises(InvalidInput, match="Rejected by editor"):
        answer(world, run, ADMIN)


def test_a_lesser_role_can_neither_answer_nor_mark_its_way_past(world):
    run = asked(world)
    with pytest.raises(PermissionDenied, match="editor"):
        answer(world, run, OPERATOR)
    for step in ("gate", "ship"):
        with pytest.raises(PermissionDenied, match="editor"):
            mark_step(run, step, "succeeded", OPERATOR, world.now)
    answer(world, run)
    mark_step(run, "ship", "succeeded", OPERATOR, world.now)


def test_it_times_out_even_while_no_scheduler_looks(world):
    run = asked(world, timeout="1h")
    with pytest.raises(InvalidInput, match="has run out"):
        answer(world.set("+1h"), run)
    world.tick()
    assert world.steps() == {"build": "succeeded", "gate": "timed_out", "ship": "upstream_failed"}
    assert world.reason() == "Step gate: Nobody approved it within its time-out of 1h."


def test_a_cancelled_run_asks_no_more(world):
    cancel_run(run := asked(world), ADMIN, world.now)
    with pytest.raises(InvalidInput, match="Cancelled by admin"):
        answer(world, run)


def test_each_asking_is_told_once_and_clearing_asks_again(world):
    set_channel(ChannelSpec.parse({"name": "ops", "url": "json://127.0.0.1/", "default": True}), ADMIN, world.now)
    run = asked(world)
    for times in (1, 2):
        detect(world.now)
        detect(world.set("+1d").now)
        assert Alert.objects.count() == times
        answer(world, run)
        world.work()
        clear_run(run, OPERATOR, world.now)
        world.work()
    assert Alert.objects.last().title == "job needs approval"
    with pytest.raises(InvalidInput, match="no longer waits"):
        answer(world, run, attempt=run.attempts.get(step="gate", number=1).pk)


def test_of_several_waiting_steps_one_must_be_named(world):
    world.schedule({"steps": [{"name": "a", "approval": True}, {"name": "b", "approval": "Admin"}]})
    run = world.start()
    with pytest.raises(InvalidInput, match="name one of a, b"):
        answer(world, run)
    with pytest.raises(InvalidInput, match="No step called 'c'"):
        answer(world, run, step="c")
    assert (answer(world, run, OPERATOR, step="a"), answer(world, run, ADMIN), run.state) == ("a", "b", "succeeded")


@pytest.mark.parametrize("value", [False, "viewer", "ops", {"role": "nobody"}])
def test_a_role_that_cannot_answer_is_refused(world, value):
    with pytest.raises(InvalidInput, match="'operator', 'editor' or 'admin'"):
        world.schedule({"steps": [{"name": "a", "approval": value}]})


def test_two_people_at_once_give_one_answer(transactional_db):
    world, together = World(), Barrier(2)
    run_id = asked(world).pk

    def give(approved):
        try:
            run = Run.objects.get(pk=run_id)
            together.wait()
            return answer(world, run, approved=approved)
        except InvalidInput:
            return "too late"
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(give, (True, False))) == ["gate", "too late"]
    assert Event.objects.filter(action__in=["run.approved", "run.rejected"]).count() == 1


def test_an_answer_is_not_sent_to_a_celery_task_whose_parameters_are_unknown(world):
    task = {"type": "celery", "config": {"task": "publish", "broker": "memory://"}}
    world.schedule({"steps": [{"name": "gate", "approval": True}, {"name": "b", "needs": "gate", "connector": task}]})
    answer(world, world.start())
    assert prepare_task(world.claim()[0], world.now).context["celery"]["only_if_asked"] == ["gate"]
