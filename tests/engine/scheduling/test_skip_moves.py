"""A skipped fire, when its schedule changes."""

import pytest

from schedapp.engine.scheduling.pause import end_pause, skip_fire, start_maintenance
from schedapp.engine.scheduling.tzdata_upgrade import recompute_if_data_changed
from schedapp.models import Event, Pause, Schedule
from schedapp.reports.upcoming.pauses import coming_skips
from schedapp.spec.problems import InvalidInput
from tests.support.dashboard import words
from tests.support.world import ADMIN, utc

# The world begins on Monday 1 June 2026 at 12:00 UTC.
TOMORROW = utc("2026-06-02 07:15")


def deploy(world, shared=False, **schedule):
    trigger = {"name": "t", **({"schedule": "s"} if shared else schedule)}
    jobs = [{"name": "job", "shell": "true", "triggers": [trigger]}]
    return world.deploy({"schedules": {"s": schedule} if shared else {}, "jobs": jobs})


def skipped():
    return [f"{start:%a %H:%M}" for start in Pause.objects.order_by("start").values_list("start", flat=True)]


@pytest.mark.parametrize("shared", [False, True])
def test_a_skip_follows_its_fire_and_the_edit_says_so(world, shared):
    deploy(world, shared, cron="15 7 * * *")
    skip_fire(world.trigger(), TOMORROW, ADMIN, world.now)
    result = deploy(world, shared, cron="45 7 * * *")
    assert result.notices == [
        "The skip of job/t on Tue 2 Jun 2026 07:15 UTC moves with its fire, to Tue 2 Jun 2026 07:45 UTC."
    ]
    assert result.changes[-1].next_run_at == utc("2026-06-03 07:45")
    assert Event.objects.latest("id").action == "trigger.skip_moved"
    world.work("2026-06-03 07:45")
    assert world.history(clock="%a %H:%M") == ["Tue 07:45 skipped", "Wed 07:45 succeeded"]


@pytest.mark.parametrize(
    ("old", "new", "left", "said"),
    [
        ("15 7 * * *", {"cron": "0 23 * * *"}, ["Tue 23:00"], "moves"),
        ("15 7 * * *", {"cron": "15 7 * * *", "timezone": "Asia/Tokyo"}, ["Mon 22:15"], "moves"),
        ("15 * * * *", {"cron": "50 * * * *"}, ["Tue 07:50"], "moves"),
        ("15 7 * * *", {"cron": "15 7,19 * * *"}, ["Tue 07:15"], None),
        ("15 7 * * *", {"cron": "0 6,18 * * *"}, [], "dropped"),
        ("15 7 * * *", {"cron": "15 7 * * FRI"}, [], "dropped"),
        ("15 * * * *", {"cron": "15 * * * *", "max_fires": 2}, [], "dropped"),
        ("15 7 * * *", {"cron": "0 0 * * *", "timezone": "Pacific/Kiritimati"}, [], "dropped"),  # Already past.
    ],
)
def test_a_skip_keeps_its_place_in_its_day_or_is_dropped(world, old, new, left, said):
    skip_fire(world.schedule(cron=old), TOMORROW, ADMIN, world.now)
    notices = deploy(world, **new).notices
    assert skipped() == left
    assert [said in notice for notice in notices] == ([True] if said else [])


def test_two_skips_never_land_on_one_fire(world):
    trigger = world.schedule(cron="15 7,9 * * *")
    for due in (TOMORROW, utc("2026-06-02 09:15")):
        skip_fire(trigger, due, ADMIN, world.now)
    deploy(world, cron="15 9,11 * * *")
    assert skipped() == ["Tue 09:15"]


def test_new_zone_data_moves_a_skip_too(world):
    skip_fire(world.schedule(cron="15 7 * * *"), TOMORROW, ADMIN, world.now)
    Schedule.objects.update(definition={"cron": "15 7 * * *", "timezone": "Europe/London"})  # As if its offset changed.
    recompute_if_data_changed(world.now)
    assert skipped() == ["Tue 06:15"]


def test_a_time_past_max_fires_cannot_be_skipped(world):
    with pytest.raises(InvalidInput, match="not one of the coming due times"):
        skip_fire(world.schedule(cron="15 * * * *", max_fires=2), TOMORROW, ADMIN, world.now)


def test_a_skip_is_not_listed_once_max_fires_will_be_used_up_before_it(world):
    trigger, pause = world.schedule(cron="15 * * * *", max_fires=2), start_maintenance(ADMIN, world.now, TOMORROW)
    skip = skip_fire(trigger, TOMORROW, ADMIN, world.now)
    assert list(coming_skips(world.now)) == [skip]
    end_pause(pause, ADMIN, world.now)
    assert list(coming_skips(world.now)) == []


def test_the_editor_says_so_before_and_after_saving(shown_world, pages, form):
    trigger, client = shown_world.schedule(cron="15 7 * * *"), pages("editor")
    skip_fire(trigger, TOMORROW, ADMIN, shown_world.now)
    editor = form(f"/triggers/{trigger.pk}/edit/").fill({"cron": "45 7 * * *"})
    assert "moves with its fire" in editor.press("preview").text
    assert skipped() == ["Tue 07:15"]
    assert "moves with its fire" in words(editor.client.get(editor.save().response.url))
    assert "07:45" in words(client.get("/maintenance/")).partition("Fires that will be skipped")[2]


def test_the_command_says_so_and_a_dry_run_moves_nothing(shown_world, terminal):
    skip_fire(shown_world.schedule(cron="15 7 * * *"), TOMORROW, ADMIN, shown_world.now)
    for options, left in ((["--dry-run"], ["Tue 07:15"]), ([], [])):
        assert "is dropped" in terminal("triggers", "update", "job/t", "--cron", "0 9 * * FRI", *options).err
        assert skipped() == left
