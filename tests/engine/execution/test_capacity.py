from datetime import timedelta

from schedapp.engine.execution.claim import renew_leases
from schedapp.engine.execution.recover import recover_expired
from schedapp.engine.heartbeats import beat, new_process
from schedapp.models import Attempt
from schedapp.models.installation import Claimant
from schedapp.models.queries.attempts import load_queued
from schedapp.services.scheduler import Scheduler

LIMITED = """
pools: {db: 2}
jobs:
  - {name: pooled, shell: pooled, pool: db, priority: 5}
  - {name: other-queue, shell: other-queue, pool: db, queue: gpu}
  - {name: limited, shell: limited, max_active_runs: 3}
  - {name: free, shell: free}
"""


def commands(attempts):
    return sorted(attempt.step.shell for attempt in attempts)


def test_a_full_pool_blocks_nothing_else_and_says_so(world):
    world.deploy(LIMITED)
    beat(new_process("worker", 8, ["*"]), world.now)
    waiting = [world.start("pooled") for _ in range(50)][-1]
    world.start("other-queue"), world.start("free")
    claimed = world.claim(8)
    assert commands(claimed) == ["free", "pooled", "pooled"]
    assert world.reason(waiting) == "Pool db is full: 2 of 2."
    world.finish(claimed[0])
    assert commands(world.claim(8)) == ["pooled"]


def test_queues_route_to_workers(world):
    world.deploy(LIMITED)
    run = world.start("other-queue")
    beat(new_process("worker", 8, ["default"]), world.now)
    assert world.claim(worker=Claimant("w", frozenset({"default"}))) == []
    assert world.claim(worker=Claimant("up", leaves=frozenset({"gpu"}))) == []
    assert world.reason(run) == "No worker serves the queue gpu."
    assert commands(world.claim(worker=Claimant("w", frozenset({"gpu"})))) == ["other-queue"]


def test_max_active_runs_admits_the_oldest_and_can_be_raised(world):
    world.deploy(LIMITED)
    runs = [world.start("limited") for _ in range(6)]
    claimed = world.claim()
    assert len(claimed) == 3 and "max_active_runs is 3" in world.reason(runs[-1])
    world.finish(claimed[0])
    assert [attempt.run.id for attempt in world.claim()] == [runs[3].pk]
    world.deploy(LIMITED.replace("runs: 3", "runs: 5"))
    assert len(world.claim()) == 2


def test_a_lost_attempt_is_repeated_only_if_its_retries_allow(world):
    world.deploy({"jobs": [{"name": "job", "shell": "true", "retries": 1, "retry_delay": 0}]})
    world.start()
    first = world.claim()
    renew_leases(first, world.set("+20s").now, give_up_after=30)
    recover_expired(world.set("+20s").now)
    assert world.steps() == {"main": "running"}
    recover_expired(world.set("+20s").now)
    world.claim()
    assert world.finish(first) == []
    recover_expired(world.set("+31s").now)
    assert list(Attempt.objects.values_list("state", flat=True)) == ["lost", "lost"]
    assert (world.history(), "out of touch for too long" in world.reason()) == (["12:00 failed"], True)


def test_a_worker_does_not_claim_a_revoked_check_that_it_is_still_ending(world):
    world.schedule({"sensor": {"every": 1}}, cron="@once")
    world.tick()
    [check] = world.claim()
    recover_expired(world.set("+31s").now)
    world.tick("+1s")
    assert world.claim(still_held={check.id}) == []
    assert [attempt.id for attempt in world.claim()] == [check.id]


def test_a_fire_is_claimed_just_ahead_but_never_starts_early(world):
    due = world.schedule(cron="0 13 * * *").next_fire_at
    scheduler = Scheduler()
    scheduler.turn(due - timedelta(milliseconds=11))
    assert world.runs() == []
    scheduler.turn(world.set(due - timedelta(milliseconds=9)).now)
    assert len(world.claim()) == 1
    assert world.runs()[0].started_at == due


def test_after_an_outage_recovery_waits_one_lease(world):
    world.deploy({"jobs": [{"name": "job", "shell": "true"}]})
    world.start()
    world.claim()
    scheduler = Scheduler()
    scheduler.turn(world.now)
    world.set("+1h")
    for _ in range(6):
        scheduler.turn(world.now)
        assert world.steps() == {"main": "running"}
        world.set("+5s")
    scheduler.turn(world.now)
    assert world.steps() == {"main": "lost"}


def test_a_claim_among_many_pools_takes_the_best_and_reads_only_a_few_lanes(world, monkeypatch):
    priorities = {f"job-{n}": n * 37 % 101 - 50 for n in range(100)}
    jobs = [{"name": name, "shell": name, "pool": name, "priority": rank} for name, rank in priorities.items()]
    world.deploy({"pools": dict.fromkeys(priorities, 2), "jobs": jobs})
    for name in [*priorities] * 3:
        world.start(name)
    loads = []
    monkeypatch.setattr("schedapp.engine.execution.claim.load_queued", lambda *a: loads.append(a) or load_queued(*a))
    best = sorted(priorities, key=priorities.get, reverse=True)
    assert commands(world.claim(4)) == sorted(best[:2] * 2)
    assert commands(world.claim(3)) == sorted([best[2], best[2], best[3]])
    assert len(loads) == 4 + 3


def test_queues_that_share_a_nearly_full_pool_leave_no_slot_idle(world):
    pooled = [{"name": f"q{n}", "shell": "pooled", "pool": "one", "queue": f"q{n}", "priority": 1} for n in range(3)]
    world.deploy({"pools": {"one": 1}, "jobs": [*pooled, {"name": "free", "shell": "free"}]})
    for name in ("q0", "q1", "q2", "free"):
        world.start(name)
    assert commands(world.claim(2)) == ["free", "pooled"]


def test_a_long_line_of_held_runs_goes_in_order_and_all_at_once_when_the_limit_rises(world):
    job = {"name": "job", "shell": "true", "max_active_runs": 1}
    world.deploy({"jobs": [job]})
    runs = [world.set("+1s").start().pk for _ in range(80)]
    world.finish(world.claim())
    world.deploy({"jobs": [job | {"max_active_runs": 50}]})
    assert [attempt.run.id for attempt in world.claim()] == runs[1:51]
