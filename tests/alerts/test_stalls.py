"""Work that should run and does not is on the overview and is alerted, both from the same minute."""

from datetime import timedelta

import pytest

from schedapp.alerts.channels import set_channel
from schedapp.alerts.detect import detect
from schedapp.engine.operations.backfill import start_backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.operations.clear import clear_run
from schedapp.engine.scheduling.pause import start_maintenance
from schedapp.models import Alert, Attempt, Run
from schedapp.models.fields import SECOND
from schedapp.reports.catalog.search import select_triggers
from schedapp.reports.health.problems import overview
from schedapp.spec.alerts import ChannelSpec
from tests.support.workers import report_in
from tests.support.world import ADMIN

MINUTELY, ONCE_A_DAY = "* * * * *", "1 12 * * *"
EVENING = {"from": "20:00", "to": "21:00"}
_OCCASIONS = {"skipping": "skipped", "failing": "failed"}


@pytest.fixture(autouse=True)
def channel(world):
    set_channel(ChannelSpec.parse({"name": "ops", "url": "json://127.0.0.1/", "default": True}), ADMIN, world.now)


def watch(world, minutes, every=1, worker=None):
    """Lets time pass, and returns when each kind of trouble first showed, which must be when it was first alerted.

    `worker` is called after each tick. Without it, no worker is alive.
    """
    shown, told = {}, {}
    for _ in range(0, minutes, every):
        world.tick(f"+{every}m")
        if worker:
            worker()
            report_in(world)
        detect(world.now)
        for problem in overview(world.now, 100).problems:
            shown.setdefault(_OCCASIONS.get(problem.kind, problem.kind), f"{world.now:%H:%M}")
        for occasion in Alert.objects.values_list("occasion", flat=True):
            told.setdefault(occasion, f"{world.now:%H:%M}")
    assert shown == told
    return shown


def cause(world, kind):
    [problem] = [problem for problem in overview(world.now, 100).problems if problem.kind == kind]
    return problem.cause


def busy():
    """A worker that takes nothing."""


def set_jitter(trigger, minutes):
    """A deploy would pick it at random."""
    trigger.jitter, trigger.next_fire_at = minutes * 60 * SECOND, trigger.next_due_at + timedelta(minutes=minutes)
    trigger.save()


def after(first, second):
    return {"steps": [{"name": "a", "shell": "x", **first}, {"name": "b", "shell": "x", "needs": "a", **second}]}


def waiting_for(job, **step):
    return {"steps": [{"name": "wait", "wait_for": {"job": job}, **step}]}


@pytest.mark.parametrize("worker", [None, busy])
@pytest.mark.parametrize("job", [{}, {"max_active_runs": 1}])
@pytest.mark.parametrize(
    "policy", [{}, {"overlap": "replace"}, {"overlap": "queue"}, {"overlap": "allow"}, {"missed": "all"}]
)
def test_lateness_counts_from_the_oldest_unserved_due_time(world, policy, job, worker):
    trigger = world.schedule(job, cron=MINUTELY, **policy)
    assert watch(world, 8, worker=worker) == {"late": "12:07"}
    assert cause(world, "late").startswith("It has not started after 7m.")
    assert Alert.objects.get().body.startswith("It has not started after 6m.")
    assert list(select_triggers(world.now)["late"]) == [trigger]
    world.work()
    assert overview(world.now, 5).problems == []


def test_the_wait_outlives_a_backlog_that_is_always_young(world):
    world.schedule(every="10s", overlap="allow")
    for _ in range(32):
        world.tick("+10s")
    assert cause(world, "late").startswith("It has not started after 5m")


def test_triggers_that_take_turns_at_being_held_are_late(world):
    triggers = [{"name": name, "cron": MINUTELY, "overlap": "allow"} for name in "ab"]
    world.deploy({"jobs": [{"name": "job", "shell": "x", "max_active_runs": 1, "triggers": triggers}]})
    assert watch(world, 15) == {"late": "12:07"}
    assert overview(world.now, 5).counts.late == 2


def test_a_stall_that_ends_before_anybody_looks_is_told_and_leaves_nothing_behind(world):
    world.schedule(cron="*/2 * * * *")
    for _ in range(5):
        world.tick("+2m")
    world.work()
    detect(world.now)
    assert Alert.objects.get().body.splitlines()[:2] == [
        "It started 8m late.",
        "It took the place of runs that had waited since 2026-06-01 12:02:00 UTC.",
    ]
    Alert.objects.all().delete()
    assert watch(world, 4) == {}


def test_a_quick_look_tells_of_a_new_stall_and_then_loads_no_run_for_it(world, monkeypatch):
    world.schedule(cron=ONCE_A_DAY)
    world.tick("+1m")
    detect(world.set("+6m").now, world.now)
    assert Alert.objects.get().title == "job/t is late to start"
    monkeypatch.setattr(Run, "from_db", lambda *_: pytest.fail("a run was loaded"))
    detect(world.set("+2s").now, world.now)


def test_jitter_is_not_lateness_and_does_not_hide_it(world):
    set_jitter(world.schedule(cron=MINUTELY), minutes=20)
    assert watch(world, 28) == {"late": "12:27"}


def test_a_jobs_own_limit_holds_on_the_overview_too(world):
    world.schedule({"alerts": {"late_after": "90s"}}, cron=MINUTELY)
    assert watch(world, 4) == {"late": "12:03"}
    world.schedule({"alerts": {"late_after": "1h"}}, cron=MINUTELY)
    Alert.objects.all().delete()
    assert watch(world, 10) == {}


def test_runs_that_keep_passing_their_max_late_are_a_problem_until_one_starts(world):
    world.schedule(cron="*/2 * * * *", max_late=30)
    assert watch(world, 6) == {"missed": "12:03"}
    assert "max_late" in cause(world, "missed")
    world.work()
    assert overview(world.now, 5).problems == []


def test_a_job_that_is_always_replaced_before_it_ends(world):
    world.schedule(cron=MINUTELY, overlap="replace")
    going = []

    def hang_until_stopped():
        world.finish(going, "cancelled")
        going[:] = world.claim()

    assert watch(world, 5, worker=hang_until_stopped) == {"skipped": "12:04"}
    assert Alert.objects.get().title == "job/t keeps being replaced"
    assert overview(world.now, 5).problems[0].title == "job/t replaced 4 runs in a row"
    world.finish(going)
    world.work("+1m")
    assert overview(world.now, 5).problems == []


@pytest.mark.parametrize("policy", [{"missed": "all"}, {"overlap": "queue"}])
def test_due_times_behind_a_run_that_hangs_are_late(world, policy):
    world.schedule(cron=MINUTELY, **policy)
    assert watch(world, 9, worker=world.claim) == {"late": "12:08"}


def test_a_manual_run_behind_a_full_pool(world):
    world.deploy({"pools": {"db": 1}, "jobs": [{"name": name, "shell": "x", "pool": "db"} for name in ("hog", "job")]})
    world.start("hog")
    world.start()
    assert watch(world, 7, worker=world.claim) == {"late": "12:06"}
    assert cause(world, "late") == "It has not started after 7m. Pool db is full: 1 of 1."


@pytest.mark.parametrize("worker", [None, busy])
def test_a_later_step_that_no_worker_takes(world, worker):
    world.schedule(after({}, {}), cron=ONCE_A_DAY)
    world.tick("+1m")
    first = world.claim()
    world.set("+3m").finish(first)
    assert watch(world, 7, worker=worker) == {"late": "12:10"}
    assert cause(world, "late").startswith("A step has waited 7m to start. Step b: ")


def test_the_steps_of_a_wide_run_may_take_turns(world):
    world.schedule({"steps": [{"name": f"s{n}", "shell": "x"} for n in range(9)]}, cron=ONCE_A_DAY)
    going = []

    def one_at_a_time():
        world.finish(going)
        report_in(world)
        assert overview(world.now, 5).problems == []
        going[:] = world.claim(1)

    assert watch(world, 20, every=2, worker=one_at_a_time) == {}


def test_a_backfill_may_wait_for_slots_but_not_for_a_queue_without_workers(world):
    trigger = world.schedule(cron="0 11 * * *")
    start_backfill(
        plan_backfill(trigger, world.now - timedelta(days=1), world.now, "none", world.now), ADMIN, world.now, 1
    )
    assert watch(world, 8, worker=busy) == {}
    assert watch(world, 1) == {"late": "12:09"}


def test_a_cleared_run_is_late_from_when_it_was_cleared(world):
    world.schedule(cron=ONCE_A_DAY)
    world.work("+1m")
    clear_run(world.runs()[0], ADMIN, world.set("+2h").now)
    assert watch(world, 7) == {"late": "14:07"}


@pytest.mark.parametrize("other", ["has no trigger", "is due at another time", "failed"])
def test_a_wait_for_a_run_that_is_not_coming(world, other):
    triggers = {"has no trigger": [], "is due at another time": "0 15 * * *", "failed": ONCE_A_DAY}[other]
    triggers = triggers and [{"name": "t", "cron": triggers}]
    world.deploy({"jobs": [{"name": "other", "shell": "x", "triggers": triggers}]}, source="other.yaml")
    world.schedule(waiting_for("other"), cron=ONCE_A_DAY)
    assert watch(world, 8, worker=lambda: world.work(fail=["main"]))["late"] == "12:07"
    assert "Waiting for other to succeed" in cause(world, "late")


@pytest.mark.parametrize(("job", "jitter"), [({"window": EVENING}, 0), ({}, 479)])
def test_a_wait_for_a_run_that_is_on_its_way_is_by_design(world, job, jitter):
    set_jitter(world.schedule({"name": "other", **job}, cron=ONCE_A_DAY), minutes=jitter)
    steps = [{"name": "wait", "wait_for": {"job": "other"}}, {"name": "then", "shell": "x", "needs": "wait"}]
    daily = [{"name": "t", "cron": ONCE_A_DAY}]
    world.deploy({"jobs": [{"name": "job", "steps": steps, "triggers": daily}]}, source="second.yaml")
    world.work("+1m")
    assert watch(world, 12, worker=world.work) == {}
    assert world.steps() == {"wait": "waiting"}
    world.work("2026-06-01 20:00")
    assert (watch(world, 1, worker=world.work), world.history()) == ({}, ["12:01 succeeded"])


def test_a_job_that_sets_late_after_hears_of_any_wait_for_its_start(world):
    world.schedule({"name": "other", "window": EVENING}, cron=ONCE_A_DAY)
    job = {"name": "job", "alerts": {"late_after": "2m"}, "triggers": [{"name": "t", "cron": ONCE_A_DAY}]}
    world.deploy({"jobs": [job | waiting_for("other")]}, source="second.yaml")
    assert watch(world, 5, worker=world.work) == {"late": "12:04"}


def test_runs_that_wait_for_each_other_are_late_after_a_day(world):
    triggers = [{"name": "t", "cron": "1 12 1 * *"}]
    world.deploy({"jobs": [{"name": a, "triggers": triggers, **waiting_for(b)} for a, b in ("ab", "ba")]})
    world.tick("+1m")
    assert watch(world, 24 * 60, every=240) == {}
    assert watch(world, 1) == {"late": "12:02"}


def test_a_wait_for_a_past_that_failed(world):
    world.schedule({"depends_on_past": True}, cron="*/10 * * * *")
    world.work("+10m", fail=["main"])
    assert watch(world, 17, worker=world.work) == {"failed": "12:11", "late": "12:26"}


@pytest.mark.parametrize(
    ("job", "first_shown"),
    [
        ({}, "13:11"),
        ({"timeout": "2h"}, "14:11"),
        ({"alerts": {"long_after": "25m"}}, "12:31"),
        ({"alerts": {"long_after": "1d"}}, None),
    ],
)
def test_a_new_job_that_hangs(world, job, first_shown):
    world.schedule(job, cron=ONCE_A_DAY)
    world.tick("+1m")
    world.claim()
    assert watch(world, 140, every=10, worker=busy) == ({"long": first_shown} if first_shown else {})


def test_a_job_with_a_history_is_held_to_it_and_says_what_it_is_doing(world):
    world.schedule(cron="0 * * * *")
    for _ in range(5):
        world.work("+1h")
    world.tick("+1h")
    world.claim()
    Attempt.objects.filter(state="running").update(reason="Waiting for xz (pid 12).")
    assert watch(world, 6, worker=busy) == {"long": "18:06"}
    said = "It has been running for 6m; it should end within 5m. Waiting for xz (pid 12)."
    assert cause(world, "long") == Alert.objects.get().body.splitlines()[0] == said


@pytest.mark.parametrize(("minutes", "limit"), [([4] * 5, "12m"), ([9] * 6 + [1] * 5, "18m")])
def test_the_limit_follows_the_usual_duration_and_allows_for_longer_runs_before_that(world, minutes, limit):
    world.schedule(cron="0 * * * *")
    for length in [*minutes, None]:
        world.tick(world.trigger().next_fire_at)
        claimed = world.claim()
        if length:
            world.set(f"+{length}m").finish(claimed)
    assert list(watch(world, 20, every=10, worker=busy)) == ["long"]
    assert cause(world, "long").endswith(f"it should end within {limit}.")


@pytest.mark.parametrize(("sensor", "shown"), [({}, {"long": "13:11"}), ({"timeout": "6h"}, {})])
def test_a_sensor_that_is_never_ready_is_too_long_unless_it_has_a_time_out(world, sensor, shown):
    world.schedule({"sensor": {"every": "10m", **sensor}}, cron=ONCE_A_DAY)
    world.work("+1m", fail=["main"])
    assert watch(world, 90, every=10, worker=lambda: world.work(fail=["main"])) == shown


@pytest.mark.parametrize("second", [{"window": EVENING}, {"retries": 1, "retry_delay": "7h59m"}])
def test_a_started_run_may_wait_for_a_window_or_a_retry(world, second):
    world.schedule(after({}, second), cron=ONCE_A_DAY)
    world.work("+1m", fail=["b"])
    assert watch(world, 7 * 60, every=60, worker=world.work) == {}
    world.set("2026-06-01 19:59")
    assert watch(world, 10, worker=world.claim) == {}
    assert world.steps()["b"] == "running"


@pytest.mark.parametrize("policy", [{"overlap": "queue"}, {"overlap": "allow"}, {"missed": "all"}])
def test_runs_may_line_up_for_a_window(world, policy):
    world.schedule({"window": EVENING}, cron="0 * * * *", **policy)
    assert watch(world, 9 * 60, every=30, worker=world.work) == {}


def test_maintenance_stops_the_clock_but_not_for_a_run_started_during_it(world):
    world.schedule(cron=MINUTELY)
    watch(world, 3)
    start_maintenance(ADMIN, world.now + timedelta(seconds=1), world.now + timedelta(hours=1))
    for _ in range(6):
        world.tick("+5m")
        assert overview(world.now, 5).counts.late == 0
    world.start()
    world.tick("+6m")
    assert [p.title for p in overview(world.now, 5).problems if p.kind == "late"] == ["job is late"]
