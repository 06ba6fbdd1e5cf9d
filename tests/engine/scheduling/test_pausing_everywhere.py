import pytest

from schedapp.engine.scheduling.pause import pause_triggers
from schedapp.models import Pause
from tests.support.dashboard import words
from tests.support.world import ADMIN, utc


@pytest.fixture(params=["page", "bulk action", "admin", "api", "cli", "cli for many"])
def switch(request, shown_world, pages, api, terminal):
    """Pauses or resumes an hourly trigger, through one of the doors."""
    key, client, caller = shown_world.schedule(cron="0 * * * *").pk, pages("operator"), api("operator")
    other = shown_world.schedule({"name": "other"}, cron="@yearly").pk
    return {
        "page": lambda verb: client.post("/triggers/act/", {"do": verb, "trigger": key}),
        "bulk action": lambda verb: client.post("/triggers/act/", {"do": verb, "trigger": [other, key]}),
        "admin": lambda verb: client.post("/admin/schedapp/trigger/", {"action": verb, "_selected_action": key}),
        "api": lambda verb: caller.post(f"/api/v1/jobs/job/triggers/t/{verb}", {}, "application/json"),
        "cli": lambda verb: terminal("triggers", verb, "job/t"),
        "cli for many": lambda verb: terminal("triggers", verb, "--all"),
    }[request.param]


def test_nothing_runs_until_the_next_due_time_whichever_door_paused_and_resumed(world, switch):
    switch("pause")
    world.work("2026-06-01 13:00:30")
    switch("resume")
    assert world.work() == []
    world.work("2026-06-01 14:00")
    assert world.history() == ["13:00 skipped", "14:00 succeeded"]


def test_pausing_a_trigger_that_would_resume_by_itself_keeps_it_paused(world, switch):
    pause_triggers([world.trigger()], ADMIN, world.now, until=utc("2026-06-01 18:30"))
    switch("pause")
    assert world.work("2026-06-01 19:00") == []
    assert not world.trigger().active


def test_pausing_many_until_a_time_lengthens_pauses_and_shortens_none(shown_world, terminal):
    ends = {"sooner": utc("2026-06-01 13:00"), "later": utc("2026-06-09"), "never": None}
    for name, end in ends.items():
        pause_triggers([shown_world.schedule({"name": name}, cron="@daily")], ADMIN, shown_world.now, end)
    assert [row["job"] for row in terminal.json("triggers", "pause", "--all", "--until", "2h")] == ["sooner"]
    assert {name: shown_world.trigger(name).resume_at for name in ends} == ends | {"sooner": utc("2026-06-01 14:00")}


@pytest.mark.parametrize("until", ["2h", "2026-06-14 23:00"])
def test_maintenance_from_a_time_that_has_gone_by_is_refused(shown_world, pages, api, terminal, until):
    asked = {"start": "2025-06-14 22:00", "until": until}
    assert "has already gone by" in words(pages("operator").post("/maintenance/", asked))
    assert api("operator").post("/api/v1/maintenance", asked, "application/json").status_code == 422
    assert "gone by" in terminal("maintenance", "start", "--from", asked["start"], "--until", until, status=2).err
    assert not Pause.objects.exists()


def test_maintenance_from_a_moment_ago_begins_now_and_ends_when_it_was_meant_to(shown_world, pages):
    pages("operator").post("/maintenance/", {"start": "2026-06-01 11:58", "until": "2h"})
    assert list(Pause.objects.values_list("start", "end")) == [(shown_world.now, utc("2026-06-01 13:58"))]
