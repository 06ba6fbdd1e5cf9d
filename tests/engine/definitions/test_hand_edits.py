"""A deploy keeps what was added by hand, and says when it undoes an edit."""

import pytest

from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions import edit
from schedapp.models import Trigger
from schedapp.spec.problems import InvalidInput
from tests.engine.definitions.test_changes import changes, job

EDITOR = Actor("editor", Role.EDITOR, "api")
EXTRA = {"name": "extra", "every": "5m"}
FILE = {"pools": {"db": 1}, "jobs": [job(triggers=[{"every": "1h"}])]}


def sources():
    return dict(Trigger.objects.live().values_list("name", "source"))


@pytest.fixture
def world(world):
    world.deploy(FILE)
    return world


def test_a_trigger_added_by_hand_outlives_its_jobs_deploys_and_follows_its_revisions(world):
    edit.save_trigger(world.job(), EXTRA, EDITOR, world.now)
    again = world.deploy(FILE, prune=True)
    assert (again.changes, again.notices, sources()) == ([], [], {"t": "jobs.yaml", "extra": "browser"})
    world.deploy({"jobs": [job(shell="changed", triggers=[])]}, prune=True)
    assert (sources(), world.trigger(name="extra").revision.number) == ({"extra": "browser"}, 2)


def test_it_joins_the_file_that_declares_it_as_it_is_and_is_not_overwritten_unasked(world):
    edit.save_trigger(world.job(), EXTRA, EDITOR, world.now)
    with pytest.raises(InvalidInput, match=r"source 'browser'.*--take-over"):
        world.deploy({"jobs": [job(triggers=[EXTRA | {"every": "1m"}])]})
    world.deploy({"jobs": [job(triggers=[EXTRA])]})
    assert changes(world.deploy({"jobs": [job(triggers=[])]})) == ["deleted trigger job/extra"]


HAND_EDITS = {
    "job job at 2026-06-01 12:00 UTC: retries.": lambda world: edit.save_job(
        FILE["jobs"][0] | {"retries": 3}, EDITOR, world.now, job=world.job()
    ),
    "trigger job/t at 2026-06-01 12:00 UTC: every.": lambda world: edit.save_trigger(
        world.job(), {"name": "t", "every": "2h"}, EDITOR, world.now, trigger=world.trigger()
    ),
    "trigger job/t at 2026-06-01 12:00 UTC: deleting it.": lambda world: edit.delete(
        world.trigger(), EDITOR, world.now
    ),
    "pool db at 2026-06-01 12:00 UTC: slots.": lambda world: edit.save_shared(
        "pools", {"name": "db", "slots": 5}, EDITOR, world.now, old_name="db"
    ),
}


@pytest.mark.parametrize("ending", HAND_EDITS)
def test_a_deploy_and_its_dry_run_say_once_whose_edit_they_undo(world, ending):
    HAND_EDITS[ending](world)
    said = [world.deploy(FILE, dry_run=dry_run).notices for dry_run in (True, False)]
    assert said == [[f"This deploy undoes what editor did to the {ending}"]] * 2
    assert world.deploy({"pools": {"db": 9}, "jobs": [job(retries=7, triggers=[{"every": "9h"}])]}).notices == []


def test_an_edit_that_the_file_has_caught_up_with_is_not_undone(world):
    edit.save_job(FILE["jobs"][0] | {"retries": 3}, EDITOR, world.now, job=world.job())
    assert world.deploy({"jobs": [FILE["jobs"][0] | {"retries": 3, "timeout": "1m"}]}).notices == []


def test_the_cli_keeps_what_it_added_and_warns_of_what_it_undoes(terminal):
    text = "jobs: [{name: report, shell: x}]"
    terminal.deploy(text)
    terminal("triggers", "create", "report/nightly", "--cron", "@daily")
    terminal("jobs", "update", "report", "--set", "retries=2")
    assert "undoes what" in terminal.deploy(text, "--dry-run").err
    assert "to the job report at" in terminal.deploy(text).err
    assert sources() == {"nightly": "browser"}
