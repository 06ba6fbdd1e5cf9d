from schedapp.models import Run
from schedapp.models.queries.queue import live_claims

MINUTELY = "* * * * *"


def first_run_is_going(world, **policy):
    world.schedule(cron=MINUTELY, **policy)
    world.tick("+1m")
    return world.claim()


def test_skip_records_each_fire_and_names_the_run_in_the_way(world):
    going = first_run_is_going(world)
    for _ in range(3):
        world.tick("+1m")
    run, skip = world.runs()
    assert (skip.count, skip.other_run_id, skip.reason) == (3, run.pk, f"Run {run.pk} was still unfinished.")
    assert world.trigger().skips_in_a_row == 3
    world.finish(going)
    world.work("+1m")
    assert world.history() == ["12:01 succeeded", "12:02 skipped x3", "12:05 succeeded"]
    assert world.trigger().skips_in_a_row == 0


def test_queue_holds_ten_then_skips_and_runs_them_in_order(world):
    going = first_run_is_going(world, overlap="queue")
    for _ in range(12):
        world.tick("+1m")
    assert world.history()[-2:] == ["12:11 queued", "12:12 skipped x2"]
    assert "previous run is unfinished" in world.reason(world.runs()[1])
    order = []
    while going:
        assert len(going) == 1
        order.append(going[0].run.scheduled_for)
        world.finish(going)
        going = world.claim()
    assert order == sorted(order) and len(order) == 11


def test_replace_starts_the_new_run_once_the_old_has_stopped(world):
    [going] = first_run_is_going(world, overlap="replace")
    world.tick("+1m")
    assert live_claims([going.id])[going.claim] == "cancelled"
    assert world.claim() == []
    world.tick("+1m")
    world.finish(going, "cancelled")
    world.work()
    assert world.history() == ["12:01 cancelled", "12:02 cancelled", "12:03 succeeded"]
    assert world.runs()[0].reason == "A newer fire replaced it."


def test_allow_runs_side_by_side(world):
    first_run_is_going(world, overlap="allow")
    world.tick("+1m")
    assert len(world.claim()) == 1


def test_manual_runs_do_not_count(world):
    world.schedule(cron=MINUTELY)
    world.start()
    world.claim()
    world.tick("+1m")
    assert len(world.claim()) == 1


def test_an_hour_without_workers_leaves_a_bounded_backlog(world):
    bounds = {"skip": 1, "replace": 1, "queue": 11, "allow": 10}
    for policy in bounds:
        world.schedule({"name": policy}, cron=MINUTELY, overlap=policy)
    for _ in range(60):
        world.tick("+1m")
    assert {policy: Run.objects.filter(job__name=policy, state="queued").count() for policy in bounds} == bounds
    assert [sum(run.count for run in world.runs(policy)) for policy in bounds] == [60] * 4
    assert world.history("skip")[-1] == "13:00 queued"


def test_a_run_that_waits_for_a_retry_is_not_superseded(world):
    world.schedule({"retries": 1, "retry_delay": "5m"}, cron=MINUTELY)
    world.work("+1m", fail=["main"])
    world.tick("+1m")
    assert world.history() == ["12:01 running", "12:02 skipped"]


def test_missed_all_drops_nothing_to_overlap(world):
    going = first_run_is_going(world, missed="all")
    for _ in range(20):
        world.tick("+1m")
    assert len(world.runs()) == 1
    world.finish(going)
    assert len(world.work()) == 20


def test_max_active_runs_does_not_let_a_backlog_grow_while_workers_are_down(world):
    world.schedule({"max_active_runs": 1}, every="1m", overlap="allow")
    for _ in range(30):
        world.tick("+1m")
    assert len(world.work()) == 10


def test_being_replaced_costs_no_run_its_clean_up(world):
    steps = [{"name": "work", "shell": "x"}, {"name": "tidy", "shell": "x", "needs": "work", "when": "always"}]
    world.schedule({"steps": steps}, every="1m", overlap="replace")
    world.tick("+1m")
    world.finish(world.claim())
    world.tick("+1m")
    world.tick("+1m")
    assert [attempt.step_name for attempt in world.work()] == ["tidy", "work", "tidy"]
    assert world.history() == ["12:01 cancelled", "12:02 cancelled", "12:03 succeeded"]
