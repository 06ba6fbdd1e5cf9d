from dataclasses import replace
from datetime import timedelta

import pytest

from schedapp.engine.scheduling.pause import end_pause, pause_triggers, resume_triggers, skip_fire, start_maintenance
from schedapp.engine.scheduling.tick import record_paused
from schedapp.engine.scheduling.wrong_clock import repair_clock
from schedapp.models import Run, Schedule
from schedapp.spec.problems import InvalidInput, NeedsConfirmation
from tests.support.world import ADMIN, utc

MINUTELY = "* * * * *"


def test_a_due_time_runs_once_and_carries_its_interval(world):
    world.schedule(cron=MINUTELY)
    assert world.tick("+59s") == utc("2026-06-01 12:01")
    assert world.history() == []
    world.work("+1s")
    world.work()
    [run] = world.runs()
    assert (run.state, run.interval_start, run.interval_end) == ("succeeded", utc("2026-06-01 12:00"), world.now)


def test_a_time_in_except_at_is_not_due(world):
    world.schedule(cron=MINUTELY, except_at="2026-06-01 12:02")
    for _ in range(3):
        world.work("+1m")
    assert sorted(run.scheduled_for for run in world.runs()) == [utc("2026-06-01 12:01"), utc("2026-06-01 12:03")]


def test_a_start_in_the_past_only_anchors_the_grid(world):
    world.set("2026-06-01 14:00")
    assert world.schedule(cron="0 15 * * *", start="2026-06-01 13:58").next_fire_at == utc("2026-06-01 15:00")
    assert world.schedule({"name": "b"}, every="1h", start="2026-01-01 00:20").next_fire_at == utc("2026-06-01 14:20")
    assert world.work() == []


def test_a_weekly_interval_survives_a_restart_and_a_redeploy_every_day(world):
    for _ in range(7):
        world.schedule(every="7d")
        assert world.history() == []
        world.work("+1d")
    assert world.history(clock="%d %H:%M") == ["08 12:00 succeeded"]


@pytest.mark.parametrize(
    ("missed", "history"),
    [("latest", ["12:01 missed x719", "00:00 succeeded"]), ("skip", ["12:01 missed x719", "00:00 succeeded"])],
)
def test_after_an_outage_the_missed_count_is_exact_and_the_fire_on_time_runs(world, missed, history):
    world.schedule(cron=MINUTELY, missed=missed)
    world.work("+12h30s")
    assert world.history() == history


@pytest.mark.parametrize(
    ("missed", "history"),
    [
        ("latest", ["13:00 missed x2", "15:00 succeeded"]),
        ("skip", ["13:00 missed x3"]),
        ("all", ["13:00 succeeded", "14:00 succeeded", "15:00 succeeded"]),
    ],
)
def test_missed_policies(world, missed, history):
    world.schedule(cron="0 * * * *", missed=missed)
    world.work("2026-06-01 15:30")
    assert world.history() == history


def test_sixty_seconds_late_is_on_time_and_more_is_missed(world):
    world.schedule(cron="0 * * * *", missed="skip")
    world.work("2026-06-01 13:01")
    world.work("2026-06-01 14:01:00.001")
    assert world.history() == ["13:00 succeeded", "14:00 missed"]


def test_catching_up_is_oldest_first_and_never_two_at_once(world):
    world.schedule(cron="0 * * * *", missed="all", overlap="allow")
    world.set("+10h30m")
    for hour in range(13, 23):
        world.tick()
        [attempt] = world.claim()
        assert [run.scheduled_for.hour for run in Run.objects.filter(finished_at=None)] == [hour]
        world.finish(attempt)
    assert world.tick() == utc("2026-06-01 23:00")


@pytest.mark.parametrize(("missed", "first", "count"), [("latest", "2016-01-01", 1), ("all", "2015-12-01", 32)])
def test_waiting_for_the_interval_runs_only_finished_ones(world, missed, first, count):
    world.set("2016-01-02 06:00")
    trigger = {"name": "t", "cron": "@daily", "start": "2015-12-01", "wait_for_interval": True, "missed": missed}
    assert world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": [trigger]}]}).starts_at_once == count
    world.work()
    assert [run.interval_start for run in world.runs()] == [utc(first) + timedelta(days=n) for n in range(count)]
    assert world.trigger().next_fire_at == utc("2016-01-03")


@pytest.mark.parametrize("start", ["2026-03-06", "2026-10-30"])
def test_intervals_tile_across_clock_changes(world, start):
    world.set(utc(start) + timedelta(days=5))
    world.schedule(cron="30 1,2 * * *", timezone="America/New_York", start=start, missed="all")
    world.work()
    runs = world.runs()
    assert len(runs) == 10
    assert [run.interval_start for run in runs[1:]] == [run.interval_end for run in runs[:-1]]


def test_more_than_a_hundred_runs_at_once_need_a_yes(world):
    trigger = {"name": "t", "cron": "@daily", "start": "2026-01-01", "missed": "all"}
    with pytest.raises(NeedsConfirmation, match="152 runs"):
        world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": [trigger]}]})
    assert world.work() == []


def test_max_fires_counts_missed_due_times_but_not_paused_ones(world):
    trigger = world.schedule(cron="0 * * * *", max_fires=5, missed="skip")
    pause_triggers([trigger], ADMIN, world.now)
    resume_triggers([trigger], ADMIN, world.set("2026-06-01 14:30").now)
    world.work("2026-06-01 15:00")
    world.work("2026-06-03 00:30")
    assert world.history() == ["13:00 skipped x2", "15:00 succeeded", "16:00 missed x4"]
    assert world.trigger().next_fire_at is None


def test_once_at_and_end(world):
    world.schedule({"name": "once"}, cron="@once")
    world.schedule({"name": "at"}, at="2026-06-01 14:00", timezone="Europe/London")
    world.schedule({"name": "end"}, cron="0 23 * * *", end="2026-06-02")
    for when in ("+1s", "2026-06-01 13:00", "2026-06-01 23:00", "2026-06-02 23:00", "2026-06-03 23:00"):
        world.work(when)
    assert [len(world.runs(name)) for name in ("once", "at", "end")] == [1, 1, 2]
    assert world.history("at") == ["13:00 succeeded"]
    assert world.tick() is None


def test_jitter_delays_the_start_but_not_the_due_time(world):
    trigger = world.schedule(cron="0 13 * * *", jitter="30d")
    assert utc("2026-06-01 13:00") <= trigger.next_fire_at <= utc("2026-07-01 13:00")
    assert world.schedule({"inputs": {"a": 1}}, cron="0 13 * * *", jitter="30d").next_fire_at == trigger.next_fire_at
    assert world.work(trigger.next_fire_at - timedelta(seconds=1)) == []
    world.work(trigger.next_fire_at)
    assert world.history(clock="%d %H:%M") == ["01 13:00 succeeded"]


def test_a_run_that_does_not_start_within_max_late_is_missed(world):
    world.schedule(cron="0 * * * *", max_late="5m")
    world.tick("+1h")
    world.tick("+5m1s")
    world.tick("2026-06-01 14:00")
    assert world.set("+6m").claim() == []  # Even before a scheduler notices.
    assert world.history() == ["13:00 missed", "14:00 missed"]


def test_times_increase_when_the_scheduler_starts_inside_a_repeated_hour(world):
    world.set("2023-10-29 01:10")
    world.schedule(cron="0,15,30,45 6-22 * * *", timezone="Europe/Brussels")
    world.schedule({"name": "fixed"}, cron="30 2 * * *", timezone="Europe/Brussels")
    assert world.trigger("fixed").next_fire_at == utc("2023-10-30 01:30")
    for _ in range(3):
        world.work(world.tick())
    assert world.history() == ["05:00 succeeded", "05:15 succeeded", "05:30 succeeded"]


@pytest.mark.parametrize("spoiled", [{"cron": "0 0 30 2 *"}, {"cron": 5}, {}, {"every": 60, "timezone": "Mars"}])
def test_a_spoiled_schedule_is_flagged_and_the_others_fire(world, spoiled):
    with pytest.raises(InvalidInput, match="never fire"):
        world.schedule(cron="0 0 30 2 *")
    bad = world.schedule({"name": "bad"}, cron=MINUTELY)
    world.schedule(cron=MINUTELY)
    Schedule.objects.filter(pk=bad.schedule_id).update(definition=spoiled)
    world.work("+1m")
    assert (world.history(), world.history("bad")) == (["12:01 succeeded"], [])
    assert "cannot be read" in world.trigger("bad").problem
    assert world.schedule({"name": "bad"}, cron=MINUTELY).problem == ""
    world.work("+1m")
    assert world.history("bad") == ["12:02 succeeded"]


def test_firing_goes_on_after_the_clock_jumps_ten_years_and_back(world):
    world.schedule(every=1)
    world.work("+1s")
    world.work("2036-06-01 12:00")
    assert sum(run.count for run in world.runs()) == (world.now - utc("2026-06-01 12:00")).total_seconds()
    assert len(world.runs()) < 70
    repair_clock(world.set("2026-06-01 12:00:30").now)
    assert "clock" in world.trigger().problem
    world.work("+1s")
    past = [run for run in world.runs() if run.scheduled_for <= world.now]
    assert [(run.state, run.count) for run in past] == [("succeeded", 1), ("missed", 29), ("succeeded", 1)]


def test_setting_the_clock_back_makes_no_second_run(world):
    world.schedule(cron="0 * * * *")
    world.work("2026-06-01 13:00")
    repair_clock(world.set("2026-06-01 12:55").now)
    world.schedule(cron="0 * * * *", end="2030-01-01")
    world.work("2026-06-01 13:00")
    assert world.history() == ["13:00 succeeded"]


@pytest.mark.parametrize("missed", ["latest", "skip", "all"])
def test_paused_time_is_recorded_and_never_replayed(world, missed):
    trigger = world.schedule(cron="0 * * * *", missed=missed)
    pause_triggers([trigger], ADMIN, world.now)
    assert world.work("+90m") == []
    record_paused(world.now)
    assert world.history() == ["13:00 skipped"]
    resume_triggers([trigger], ADMIN, world.set("2026-06-01 15:00").now)
    assert world.work() == []
    world.work("+1h")
    assert world.history() == ["13:00 skipped x3", "16:00 succeeded"]
    assert world.runs()[0].reason == "Paused by admin."


def test_a_skip_does_not_take_in_times_at_which_another_schedule_stood(world):
    pause_triggers([world.schedule(cron="0 * * * *")], ADMIN, world.now)
    world.set("+90m").schedule(cron="0 0 * * *")
    world.set("+1h").schedule(cron="0 * * * *")
    record_paused(world.set("+1h").now)
    assert world.history() == ["13:00 skipped", "15:00 skipped"]


def test_pausing_during_an_outage_starts_nothing(world):
    trigger = world.schedule(cron="0 * * * *")
    pause_triggers([trigger], ADMIN, world.set("2026-06-01 14:30").now)
    assert world.work() == []
    assert world.history() == ["13:00 missed x2"]


def test_a_pause_until_a_date_ends_by_itself(world):
    pause_triggers([world.schedule(cron="0 * * * *")], ADMIN, world.now, until=utc("2026-06-01 15:00"))
    assert world.tick() == utc("2026-06-01 15:00")
    world.work("2026-06-01 15:00:00.5")
    assert world.history() == ["13:00 skipped x2", "15:00 succeeded"]


def test_one_fire_can_be_skipped_and_that_taken_back(world):
    trigger = world.schedule(cron="0 * * * *")
    skip_fire(trigger, utc("2026-06-01 13:00"), ADMIN, world.now)
    end_pause(skip_fire(trigger, utc("2026-06-01 14:00"), ADMIN, world.now), ADMIN, world.now)
    with pytest.raises(InvalidInput, match="not one of the coming"):
        skip_fire(trigger, utc("2026-06-01 13:30"), ADMIN, world.now)
    world.work("+1h"), world.work("+1h")
    assert world.history() == ["13:00 skipped", "14:00 succeeded"]


def test_maintenance_holds_only_its_label_and_ends_by_itself(world):
    world.schedule({"labels": {"team": "db"}}, cron="0 * * * *")
    world.schedule({"name": "other", "labels": {"team": "web"}}, cron="0 * * * *")
    start_maintenance(ADMIN, world.now, utc("2026-06-01 14:30"), label="team=db")
    for _ in range(3):
        world.work("+1h")
    assert world.history() == ["13:00 skipped x2", "15:00 succeeded"]
    assert len(world.history("other")) == 3


@pytest.mark.parametrize("missed", ["latest", "all"])
def test_nothing_late_starts_during_maintenance(world, missed):
    world.schedule(cron="0 * * * *", missed=missed)
    pause = start_maintenance(ADMIN, world.set("2026-06-01 14:30").now, None)
    assert world.work("+1m") == []
    end_pause(pause, ADMIN, world.now)
    assert len(world.work("+1m")) == (2 if missed == "all" else 0)


@pytest.mark.parametrize(("start", "history"), [("2020-01-01", "01 12:00"), ("2026-06-02", "02 00:00")])
def test_once_fires_at_activation_or_at_a_later_start(world, start, history):
    for _ in range(2):
        world.schedule(cron="@once", start=start)
        world.work()
        world.work("+12h")
    assert world.history(clock="%d %H:%M") == [f"{history} succeeded"]


def test_a_shared_schedule_that_fires_once_has_no_interval_to_wait_for(world):
    trigger = {"name": "t", "schedule": "launch", "wait_for_interval": True}
    jobs = [{"name": "job", "shell": "true", "triggers": [trigger]}]
    world.deploy({"schedules": {"launch": {"at": "2026-06-01 13:00"}}, "jobs": jobs})
    world.work("+1h")
    assert world.history() == ["13:00 succeeded"]


def test_a_first_resume_in_a_page_asks_before_it_starts_anything_and_no_earlier_pause_swallows_it(world):
    trigger = world.schedule(cron="@once", auto_activate=False)
    pause_triggers([trigger], ADMIN, world.now, until=utc("2026-07-01"))
    with pytest.raises(NeedsConfirmation, match="1 run at once"):
        resume_triggers([trigger], replace(ADMIN, door="page"), world.set("+1h").now)
    resume_triggers([trigger], ADMIN, world.now)
    world.work()
    assert world.history() == ["13:00 succeeded"]


@pytest.mark.parametrize("missed", ["latest", "all"])
def test_a_pause_stops_the_fire_that_only_waits_for_its_jitter(world, missed):
    trigger = world.schedule(cron="0 13 * * *", jitter="20h", missed=missed)
    pause_triggers([trigger], ADMIN, world.set(trigger.next_fire_at - timedelta(microseconds=1)).now)
    assert world.work("+1m") == []
    record_paused(world.now)
    assert world.history() == ["13:00 skipped"]


def test_what_missed_all_owes_waits_out_a_pause_even_if_it_is_on_time(world):
    trigger = world.schedule(every="10s", missed="all")
    world.tick("+10s")
    running = world.claim()
    world.tick("+15s")
    pause_triggers([trigger], ADMIN, world.now)
    world.set("+10s").finish(running)
    record_paused(world.now)
    assert world.work() == []
    resume_triggers([trigger], ADMIN, world.now)
    world.work("+5s")
    assert world.history(clock="%S") == ["10 succeeded", "20 succeeded", "30 skipped", "40 succeeded"]
