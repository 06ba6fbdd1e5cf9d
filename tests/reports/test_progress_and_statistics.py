from schedapp.engine.operations.backfill import cancel_backfill, start_backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.models.lookup import find_backfill
from schedapp.reports.history.backfill_progress import progress_of
from schedapp.reports.history.job_statistics import job_statistics
from schedapp.reports.history.usual_times import usual_duration, usual_durations, usual_step_durations
from tests.support.world import ADMIN


def backfill_of_ten_days(world):
    plan = plan_backfill(world.schedule(cron="0 6 * * *"), "2026-05-01", "2026-05-10", "none", world.now)
    return start_backfill(plan, ADMIN, world.now, concurrency=2)


def progress(backfill):
    [found] = progress_of([find_backfill(backfill.pk)])
    return found.done, found.active, found.remaining, found.failed, found.percent


def test_progress_follows_a_backfill_to_its_end(world):
    backfill = backfill_of_ten_days(world)
    assert progress(backfill) == (0, 0, 10, 0, 0)
    world.tick()
    world.finish(world.claim()[0], "failed", "It broke.")
    assert progress(backfill) == (1, 1, 8, 1, 10)
    cancel_backfill(backfill, ADMIN, world.now)
    assert progress(backfill)[2] == 8


def test_a_finished_backfill_stays_complete_when_a_later_one_reuses_its_runs(world):
    first = backfill_of_ten_days(world)
    world.work()
    start_backfill(plan_backfill(world.trigger(), "2026-05-01", "2026-05-04", "all", world.now), ADMIN, world.now)
    world.work()
    assert progress(first) == (10, 0, 0, 0, 100)


def test_statistics_take_durations_from_successes_only(world):
    world.schedule(cron="0 * * * *")
    assert job_statistics(world.job()).success_rate is None
    for hour in range(1, 26):
        world.tick(world.trigger().next_fire_at)
        claimed = world.claim()
        world.set(f"+{hour}s").finish(claimed, *(("failed", "It broke.") if hour > 20 else ()))
    found = job_statistics(world.job())
    assert (found.runs, found.success_rate, found.median_duration, found.p95_duration) == (25, 0.8, 10, 19)


def test_the_usual_duration_is_the_median_of_the_latest_five_successes(world):
    job = world.schedule(cron="0 * * * *").job
    assert usual_durations([job.pk]) == {}
    for seconds, state in [*((n, "succeeded") for n in (900, 900, 900, 10, 20, 30, 40, 600)), (1, "failed")]:
        world.tick(world.trigger().next_fire_at)
        claimed = world.claim()
        world.set(f"+{seconds}s").finish(claimed, state)
    assert usual_durations([job.pk]) == {job.pk: 30}
    assert (usual_duration(job), usual_step_durations(job)) == (30, {"main": 30})
