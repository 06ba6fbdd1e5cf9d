"""An event gets one run, or a record of why not."""

import pytest

from schedapp.engine.operations.clear import clear_run
from schedapp.engine.operations.run_now import start_run
from schedapp.engine.scheduling.events import Occurrence
from schedapp.engine.scheduling.outside_events import fire_event
from schedapp.engine.scheduling.pause import end_pause, pause_triggers, resume_triggers, start_maintenance
from schedapp.engine.transactions import write_transaction
from schedapp.reports.catalog.export import export_definitions
from schedapp.reports.upcoming.fires import statuses
from schedapp.spec.problems import InvalidInput
from tests.support.world import ADMIN


def send(world, **event):
    with write_transaction():
        return fire_event(world.trigger().pk, Occurrence("a test", **event), world.now)


def test_a_trigger_with_no_automation_is_a_named_set_of_inputs(world):
    trigger = world.schedule(inputs={"region": "eu"})
    assert world.tick("+400d") is None
    assert (world.runs(), statuses(world.now)) == ([], {trigger.pk: "active"})
    assert start_run(trigger, ADMIN, world.now).settings["inputs"] == {"region": "eu"}
    exported = export_definitions()
    assert "exported" not in exported
    assert world.deploy(exported).changes == []


def test_a_trigger_can_lose_its_schedule_and_get_one_back(world):
    world.schedule(cron="* * * * *")
    world.work("+1m")
    world.schedule()
    world.work("+10m")
    world.schedule(cron="* * * * *")
    world.work("+1m")
    assert world.history() == ["12:01 succeeded", "12:12 succeeded"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"cron": None}, "is blank"), ({"jitter": 5}, "needs a schedule"), ({"missed": "all"}, "needs a schedule")],
)
def test_a_forgotten_schedule_is_noticed(world, keys, message):
    with pytest.raises(InvalidInput, match=message):
        world.schedule(**keys)


def test_events_of_one_instant_all_queue_and_a_key_counts_once(world):
    world.schedule()
    fired = [send(world, inputs={"n": n}, key=str(n % 15)) for n in range(17)]
    assert [each.is_repeat for each in fired] == [False] * 15 + [True] * 2
    for number in range(15):
        [attempt] = world.claim()
        assert attempt.run.settings["inputs"] == {"n": number}
        world.finish(attempt)
    assert world.history() == ["12:00 succeeded"] * 15


def test_a_pause_records_an_event_and_the_record_can_be_run(world):
    trigger = world.schedule()
    pause_triggers([trigger], ADMIN, world.now)
    record = send(world, inputs={"n": 1}).run
    assert (record.state, record.cause, record.reason) == ("skipped", "paused", "Paused by admin.")
    resume_triggers([trigger], ADMIN, world.now)
    assert world.work() == []
    assert send(world).run.state == "queued"
    clear_run(record, ADMIN, world.now)
    assert [attempt.run.settings["inputs"] for attempt in world.work() if attempt.run.id == record.pk] == [{"n": 1}]


def test_maintenance_makes_an_event_wait(world):
    world.schedule()
    pause = start_maintenance(ADMIN, world.now, None)
    send(world.set("+1m"))
    assert world.work() == []
    end_pause(pause, ADMIN, world.now)
    assert len(world.work("+1s")) == 1


def test_inputs_that_do_not_fit_are_a_record(world):
    world.schedule({"parameters": [{"name": "n", "type": "int", "required": False}]})
    assert send(world, inputs={"n": "many"}).run.cause == "unfit"
