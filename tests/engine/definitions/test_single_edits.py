import pytest
from django.core.exceptions import PermissionDenied

from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions import edit
from schedapp.engine.scheduling.pause import pause_triggers, suspend_jobs
from schedapp.models import Trigger
from schedapp.spec.problems import Conflict, InvalidInput
from tests.engine.definitions.test_changes import changes, job, stored
from tests.support.world import ADMIN


def test_a_stale_version_is_refused_naming_who_changed_it(world):
    world.schedule(every="1h")
    version = world.job().version
    edit.save_trigger(world.job(), {"name": "u", "every": 5}, Actor("editor", Role.EDITOR, "page"), world.now)
    with pytest.raises(Conflict, match="editor changed job"):
        edit.save_job(job(), ADMIN, world.now, job=world.job(), version=version)
    assert Trigger.objects.live().count() == 2


def test_a_new_job_cannot_replace_one_that_exists(world):
    edit.save_job(job(), ADMIN, world.now)
    with pytest.raises(InvalidInput, match="already exists"):
        edit.save_job(job(shell="other"), ADMIN, world.now)


def test_problems_are_seen_from_the_trigger(world):
    world.schedule(every="1h")
    with pytest.raises(InvalidInput) as refused:
        edit.save_trigger(world.job(), {"name": "u", "schedule": "none"}, ADMIN, world.now)
    assert refused.value.problems[0].field == "schedule"


def test_a_renamed_trigger_keeps_its_history_and_its_pause(world):
    trigger = world.schedule(every="1h")
    world.work("+1h")
    pause_triggers([trigger], ADMIN, world.now)
    before, renamed = stored(), {"name": "u", "every": "1h"}
    edit.save_trigger(world.job(), renamed, ADMIN, world.now, trigger=trigger, dry_run=True)
    assert stored() == before
    saved = edit.save_trigger(world.job(), renamed, ADMIN, world.now, trigger=trigger)
    assert changes(saved) == ["updated trigger job/u"]
    assert not Trigger.objects.get().active
    assert world.runs()[0].trigger.name == "u"


def test_a_revert_is_a_new_revision_and_leaves_the_triggers(world):
    world.schedule(every="1h")
    world.schedule({"shell": "changed"}, every="2h")
    assert changes(edit.revert_job(world.job(), 1, ADMIN, world.now)) == ["updated job job"]
    revision = world.trigger().revision
    assert (revision.number, revision.definition["shell"], world.trigger().timing().spec.every) == (3, "true", 7200)


def test_an_edit_does_not_lift_a_suspension(world):
    world.schedule(every="1h")
    suspend_jobs([world.job()], "Its file has gone.", ADMIN, world.now)
    edit.save_job(job(shell="changed"), ADMIN, world.now, job=world.job())
    assert world.work("+1h") == []


def test_an_operator_can_neither_edit_nor_delete(world):
    trigger, operator = world.schedule(every="1h"), Actor("operator", Role.OPERATOR, "api")
    before = stored()
    with pytest.raises(PermissionDenied):
        edit.save_trigger(world.job(), {"name": "u", "every": 5}, operator, world.now, trigger=trigger)
    with pytest.raises(PermissionDenied):
        edit.delete(trigger, operator, world.now)
    assert stored() == before
