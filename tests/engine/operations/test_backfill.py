import pytest

from schedapp.engine.operations.backfill import cancel_backfill, start_backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.scheduling.pause import pause_triggers, resume_triggers
from schedapp.engine.storage.prune import prune
from schedapp.models import Run
from schedapp.models.lookup import find_backfill
from schedapp.reports.history.backfill_progress import progress_of
from schedapp.spec.problems import InvalidInput
from tests.support.dashboard import words
from tests.support.world import ADMIN, utc

HOURLY = "0 * * * *"


def backfill(world, start, end, reprocess="none", **options):
    return start_backfill(plan_backfill(world.trigger(), start, end, reprocess, world.now), ADMIN, world.now, **options)


def test_the_dry_run_shows_each_due_time_with_its_interval_and_never_the_future(world):
    trigger = world.schedule(cron="@daily", timezone="Asia/Tokyo", start="2027-01-01")
    plan = plan_backfill(trigger, "2026-05-31", "2026-06-30", "none", world.now)
    assert [(entry.interval_start, entry.scheduled_for) for entry in plan.entries()] == [
        (utc("2026-05-29 15:00"), utc("2026-05-30 15:00")),
        (utc("2026-05-30 15:00"), utc("2026-05-31 15:00")),
    ]
    assert world.work() == []


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ("2026-07-01", "2026-07-02", "from: this is in the future"),
        ("2026-05-02", "2026-05-01", "to: the end is before"),
        ("01/02/2026", "2026-05-01", "from: .* is ambiguous"),
        ("1980-01-01", "2026-05-01", "the limit is 100,000"),
    ],
)
def test_bad_ranges_are_refused(world, start, end, message):
    with pytest.raises(InvalidInput, match=message):
        plan_backfill(world.schedule(cron=HOURLY), start, end, "none", world.now)


def test_it_runs_in_order_within_its_concurrency(world):
    world.schedule(every="1h")
    made = backfill(world, "2026-05-30", "2026-05-31", concurrency=5)
    order = []
    while world.tick() and (claimed := world.claim()):
        assert Run.objects.filter(finished_at=None).count() == len(claimed) <= 5
        order += [attempt.run.scheduled_for for attempt in claimed]
        world.finish(claimed)
    made.refresh_from_db()
    assert (made.state, made.total, len(order), order) == ("finished", 48, 48, sorted(order))


@pytest.mark.parametrize(("reprocess", "hours"), [("none", [15]), ("failed", [14, 15]), ("all", [13, 14, 15, 16])])
def test_reprocessing_clears_the_existing_run(world, reprocess, hours):
    world.schedule(cron=HOURLY)
    world.work("+1h"), world.work("+1h", fail=["main"]), world.work("+2h")
    backfill(world, "2026-06-01 13:00", "2026-06-01 16:00", reprocess)
    assert [attempt.run.scheduled_for // 3_600_000_000 % 24 for attempt in world.work()] == hours
    assert [run.count for run in world.runs()] == [1] * 4


@pytest.mark.parametrize("zone_of_skip", ["UTC", "Dropped/Since"])
def test_it_supersedes_just_its_part_of_a_skip(world, zone_of_skip):
    trigger = world.schedule(cron=HOURLY)
    pause_triggers([trigger], ADMIN, world.now)
    resume_triggers([trigger], ADMIN, world.set("2026-06-01 20:30").now)
    skip = Run.objects.get()
    skip.settings["timing"]["schedule"]["timezone"] = zone_of_skip
    skip.save()
    backfill(world, "2026-06-01 15:00", "2026-06-01 16:00")
    world.work()
    assert world.history() == ["13:00 skipped x2", "15:00 succeeded", "16:00 succeeded", "17:00 skipped x4"]


def test_due_times_that_it_ran_ahead_of_the_scheduler_are_not_run_or_recorded_again(world):
    trigger = world.schedule(cron=HOURLY)
    pause_triggers([trigger], ADMIN, world.now)
    world.set("2026-06-01 17:30")
    backfill(world, "2026-06-01 14:00", "2026-06-01 15:00")
    world.work()
    resume_triggers([trigger], ADMIN, world.now)
    assert world.history() == ["13:00 skipped", "14:00 succeeded", "15:00 succeeded", "16:00 skipped x2"]


def test_live_fires_go_first_and_are_never_skipped_for_it(world):
    world.schedule({"priority": 0}, cron=HOURLY)
    backfill(world, "2026-05-01", "2026-05-31", concurrency=10)
    world.tick()
    assert len(world.claim(4, backfill_slots=3)) == 3
    world.tick("+1h")
    assert [attempt.run.kind for attempt in world.claim(1)] == ["scheduled"]


def test_live_fires_wait_rather_than_skip_when_it_fills_max_active_runs(world):
    world.schedule({"max_active_runs": 1}, cron=HOURLY)
    backfill(world, "2026-05-31 00:00", "2026-05-31 02:00")
    world.tick()
    slow = world.claim()
    world.tick("+1h"), world.tick("+1h")
    world.finish(slow)
    assert [attempt.run.kind for attempt in world.work()] == ["scheduled", "scheduled", "backfill", "backfill"]


def test_only_the_latest_due_time_says_whether_a_job_is_failing(world):
    world.schedule(cron=HOURLY)
    world.work("+1h")
    backfill(world, "2026-05-01 00:00", "2026-05-01 00:00")
    world.work(fail=["main"])
    assert not (world.job().failing or world.trigger().failing)
    world.work("+1h", fail=["main"])
    backfill(world, "2026-05-01 00:00", "2026-05-01 00:00", "failed")
    world.work()
    assert world.job().failing and world.trigger().failing


def test_cancelling_stops_what_runs_and_starts_no_more(world):
    world.schedule(cron=HOURLY)
    made = backfill(world, "2026-05-01", "2026-05-31", concurrency=2)
    world.tick()
    going = world.claim(1)
    cancel_backfill(made, ADMIN, world.now)
    world.finish(going, "cancelled")
    assert world.work() == []
    assert [run.state for run in world.runs()] == ["cancelled"] * 2


def test_backfills_are_listed_by_their_triggers_labels(world, api):
    world.schedule({"labels": {"team": "data"}}, cron=HOURLY)
    backfill(world, "2026-05-01", "2026-05-01")
    listed = {
        team: api().get("/api/v1/backfills", {"label": f"team={team}"}).json()["items"] for team in ("data", "web")
    }
    assert (len(listed["data"]), listed["web"]) == (1, [])


@pytest.mark.parametrize("has_stopped", [True, False])
def test_a_due_time_that_a_cancel_cut_short_is_offered_again(world, has_stopped):
    world.schedule(cron="@daily")
    first = backfill(world, "2026-05-01", "2026-05-03")
    world.tick(), world.finish(world.claim()), world.tick()
    killed = world.claim()
    cancel_backfill(first, ADMIN, world.now)
    if has_stopped:
        world.finish(killed, "cancelled")
    plan = plan_backfill(world.trigger(), "2026-05-01", "2026-05-03", "none", world.now)
    assert plan.actions == ["keep", "clear", "run"]
    start_backfill(plan, ADMIN, world.now)
    if not has_stopped:
        assert world.work() == []
        world.finish(killed, "cancelled")
    assert len(world.work()) == 2
    assert [run.state for run in world.runs()] == ["succeeded"] * 3
    [progress] = progress_of([find_backfill(first.pk)])
    assert (progress.done, progress.cancelled, progress.remaining) == (1, 1, 1)


def test_it_keeps_its_result_when_a_later_one_takes_over_its_runs(world, pages, api):
    world.schedule(cron="@daily")
    first = backfill(world, "2026-05-01", "2026-05-04")
    world.work(fail=["main"])
    for failing in (["main"], []):
        backfill(world, "2026-05-01", "2026-05-04", "failed")
        world.work(fail=failing)
    page = words(pages("viewer").get(f"/backfills/{first.pk}/"))
    assert "Some runs failed" in page and "Failed 4 These runs have since been" in page
    assert [each["failed"] for each in api().get("/api/v1/backfills").json()["items"]] == [0, 4, 4]


def test_it_keeps_its_result_when_its_runs_are_pruned(world):
    world.schedule(cron=HOURLY)
    made = backfill(world, "2026-05-01", "2026-05-01", concurrency=24)
    world.work(fail=["main"])
    list(prune(world.set("+4000d").now))
    [progress] = progress_of([find_backfill(made.pk)])
    assert (Run.objects.count(), progress.done, progress.failed) == (20, 24, 24)
