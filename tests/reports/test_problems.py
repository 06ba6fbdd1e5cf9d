from schedapp.engine.operations.run_now import start_run
from schedapp.engine.scheduling.pause import start_maintenance, suspend_jobs
from schedapp.models import Schedule, Setting
from schedapp.models.installation import BROKEN_FILES
from schedapp.reports.health.problems import overview
from tests.support.workers import renew_leases
from tests.support.world import ADMIN


def problems(world, most=5):
    renew_leases(world)
    return overview(world.now, most).problems


def fail(world, when=None):
    world.tick(when)
    world.finish(world.claim(), "failed", "It broke.")


def test_a_failure_names_its_cause_and_run_until_a_run_succeeds(world):
    world.schedule(cron="* * * * *")
    fail(world, "+1m")
    [problem] = problems(world)
    assert (problem.title, problem.path) == ("job/t is failing", f"/runs/{world.runs()[0].pk}/")
    assert "It broke." in problem.cause
    world.work("+1m")
    assert problems(world) == []


def test_a_job_without_triggers_can_be_failing(world):
    world.deploy({"jobs": [{"name": "job", "shell": "false"}]})
    start_run(world.job(), ADMIN, world.now)
    fail(world)
    assert [problem.title for problem in problems(world)] == ["job is failing"]
    assert overview(world.now, 5).counts.failed_by_hand == 1


def test_a_trigger_is_late_once_it_is_a_minute_overdue(world):
    world.schedule(cron="1 12 * * *")
    assert problems(world.set("+2m")) == []
    assert [(p.kind, p.cause) for p in problems(world.set("+1s"))] == [("late", "No scheduler is running.")]


def test_a_run_without_a_worker_is_late_but_one_that_waits_for_its_window_is_not(world):
    world.schedule(cron="1 12 * * *")
    world.schedule({"name": "windowed", "window": {"from": "20:00", "to": "21:00"}}, cron="1 12 * * *")
    world.tick("+1m")
    [problem] = problems(world.set("+6m"))
    assert problem.title == "job/t is late"
    assert "worker" in problem.cause


def test_three_skips_in_a_row_point_at_the_run_in_the_way(world):
    world.schedule(cron="* * * * *")
    world.tick("+1m")
    world.claim()
    for _ in range(3):
        assert problems(world) == []
        world.tick("+1m")
    [problem] = problems(world)
    assert (problem.title, problem.path) == ("job/t skipped 3 fires in a row", f"/runs/{world.runs()[0].pk}/")


def test_a_clock_change_shows_for_the_14_days_before_it(world):
    world.set("2027-02-27 12:00").schedule(cron="30 2 * * SUN", timezone="America/New_York")
    assert problems(world) == []
    world.work("2027-02-28 12:00")
    [problem] = problems(world)
    assert "America/New_York on Sun 14 Mar 2027" in problem.cause
    world.work("2027-03-14 12:00")
    assert problems(world) == []


def test_many_failures_do_not_hide_the_other_kinds(world):
    for number in range(7):
        world.schedule({"name": f"job-{number}"}, cron="1 12 * * *")
    spoiled = world.schedule(cron="1 12 * * *")
    Schedule.objects.filter(pk=spoiled.schedule_id).update(definition={"cron": "nonsense"})
    fail(world, "+1m")
    suspend_jobs([world.job()], "Its file has gone.", ADMIN, world.now)
    start_maintenance(ADMIN, world.now, None, label="team=data")
    Setting.objects.create(key=BROKEN_FILES, value={"jobs.yaml": ["line 3: unknown key"]})
    found = overview(world.now, 6)
    kinds = ["failing", "failing", "flagged", "broken_file", "suspended", "maintenance"]
    assert [problem.kind for problem in found.problems] == kinds
    assert found.counts.problems == len(problems(world, 100)) == 11
