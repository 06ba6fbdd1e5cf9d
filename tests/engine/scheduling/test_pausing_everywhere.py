import pytest


@pytest.mark.parametrize("door", ["page", "bulk action", "admin", "api", "cli"])
def test_nothing_runs_until_the_next_due_time_whichever_door_paused_and_resumed(
    shown_world, pages, api, terminal, door
):
    world = shown_world
    key, client, caller = world.schedule(cron="0 * * * *").pk, pages("operator"), api("operator")
    other = world.schedule({"name": "other"}, cron="@yearly").pk
    switch = {
        "page": lambda verb: client.post("/triggers/act/", {"do": verb, "trigger": key}),
        "bulk action": lambda verb: client.post("/triggers/act/", {"do": verb, "trigger": [other, key]}),
        "admin": lambda verb: client.post("/admin/schedapp/trigger/", {"action": verb, "_selected_action": key}),
        "api": lambda verb: caller.post(f"/api/v1/jobs/job/triggers/t/{verb}", {}, "application/json"),
        "cli": lambda verb: terminal("triggers", verb, "job/t"),
    }[door]
    switch("pause")
    world.work("2026-06-01 13:00:30")
    switch("resume")
    assert world.work() == []
    world.work("2026-06-01 14:00")
    assert world.history() == ["13:00 skipped", "14:00 succeeded"]
