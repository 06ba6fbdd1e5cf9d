"""Firing, claiming and finishing read no more when the history or the queue is long. Nothing is timed."""

import re
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

import pytest
from django.db import connection

from schedapp.alerts.channels import set_channel
from schedapp.alerts.detect import detect
from schedapp.engine.access import SYSTEM
from schedapp.engine.execution.create import NewRun
from schedapp.engine.execution.propagate import create_runs
from schedapp.engine.execution.recover import recover_expired
from schedapp.engine.operations.backfill import start_backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.clear import clear_run
from schedapp.engine.scheduling.pause import pause_triggers, resume_triggers
from schedapp.models import Attempt, Run, Trigger, sql
from schedapp.models.enums import RunKind
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.installation import Claimant
from schedapp.spec.alerts import ChannelSpec
from tests.support.world import ADMIN
from tests.web.test_every_route import routes

JOBS = """
pools: {db: 1}
x-each-minute: &t {name: t, cron: "* * * * *"}
jobs:
  - {name: plain, shell: a, retries: 1, retry_delay: 5, triggers: [{<<: *t, max_late: 30, deadline: 1h}]}
  - {name: limited, shell: a, max_active_runs: 1, triggers: [{<<: *t, overlap: allow}]}
  - {name: queued, shell: a, pool: db, triggers: [{<<: *t, overlap: queue}]}
  - {name: replaced, shell: a, cache: true, triggers: [{<<: *t, overlap: replace}]}
  - {name: ordered, shell: a, depends_on_past: true, max_active_runs: 2, triggers: [{<<: *t, missed: all}]}
  - name: graph
    steps:
      - {name: wait, wait_for: {job: plain}, timeout: 90}
      - {name: check, shell: a, sensor: {every: 20, timeout: 50}, window: {from: "01:00", to: "23:00"}}
      - {name: last, shell: a, needs: [wait, check], when: all_done}
    triggers: [*t]
"""
WORKER = Claimant("worker", frozenset({"default"}), give_up_after=30)
RUNS_EACH = 3000
TABLES = ["schedapp_run", "schedapp_attempt", "schedapp_logchunk"]


@pytest.fixture(autouse=True)
def history(world):
    """One run in twenty failed, and each printed something."""
    if sql.is_postgres():  # Rows that other tests rolled back would be counted, and would sway the planner.
        sql.query("TRUNCATE schedapp_job CASCADE")
    world.deploy(JOBS)
    due = f"{to_micros(world.now - timedelta(days=1))} - n * {60 * SECOND}"
    sql.query(
        f"""WITH RECURSIVE series (n) AS (
            SELECT CAST(1 AS bigint) UNION ALL SELECT n + 1 FROM series WHERE n < {RUNS_EACH}
        ) INSERT INTO schedapp_run (job_id, trigger_id, revision_id, labels, settings, kind, on_schedule, state,
            scheduled_for, interval_start, interval_end, queued_at, started_at, finished_at, worked, created_by)
        SELECT job_id, id, revision_id, labels, '{{}}', 'scheduled', true,
            CASE WHEN n % 20 = 0 THEN 'failed' ELSE 'succeeded' END, {", ".join([due] * 6)}, 0, 'history'
        FROM series, schedapp_trigger ORDER BY n DESC"""
    )
    sql.query(
        """INSERT INTO schedapp_attempt (run_id, revision_id, state, queued_at, finished_at, step, number, lane, rank)
        SELECT id, revision_id, state, queued_at, finished_at, 'old', 1, 'default//0', 0 FROM schedapp_run
        WHERE created_by = 'history'"""
    )
    sql.query(
        """INSERT INTO schedapp_logchunk (attempt_id, position, line, stream, at, data)
        SELECT id, 0, 1, 'stdout', queued_at, ? FROM schedapp_attempt WHERE step = 'old'""",
        b"a line",
    )
    if sql.is_postgres():  # As autovacuum would. SQLite never has statistics here.
        sql.query(f"ANALYZE schedapp_job, schedapp_revision, schedapp_trigger, {', '.join(TABLES)}")


def pile_up(world, name, **keys):
    """A job with thousands of unfinished runs."""
    world.deploy({"jobs": [{"name": name, "shell": "a", **keys}]}, source=name)
    job, now = world.job(name), to_micros(world.now)
    request = partial(
        NewRun,
        kind=RunKind.MANUAL,
        job_id=job.pk,
        trigger_id=None,
        revision_id=job.current.pk,
        plan_digest=job.current.plan_digest,
        max_active_runs=job.max_active_runs,
        not_before=now,
        labels="{}",
        settings_text="{}",
    )
    world.start(name)
    create_runs([request(scheduled_for=n, interval_start=n) for n in range(RUNS_EACH)], now)


@contextmanager
def reading(costs):
    """Rows on PostgreSQL. On SQLite, tens of its instructions, of which a row takes a few."""
    if sql.is_postgres():
        statement = """SELECT CAST(sum(pg_stat_get_xact_tuples_returned(c.oid)) AS bigint)
            FROM pg_class c LEFT JOIN pg_index i ON i.indexrelid = c.oid
            WHERE CAST(CAST(coalesce(i.indrelid, c.oid) AS regclass) AS text) IN ?"""
        before = sql.query(statement, TABLES)[0][0]
        yield
        costs.append(sql.query(statement, TABLES)[0][0] - before)
    else:
        steps = []
        connection.connection.set_progress_handler(lambda: steps.append(1), 10)
        yield
        connection.connection.set_progress_handler(None, 0)
        costs.append(len(steps))


def busy_minutes(world, each_minute=lambda now: None):
    """Returns the most that any one action read."""
    costs, began = [], world.now

    def do(action, *arguments):
        with reading(costs):
            return action(*arguments)

    for minute in range(6):
        do(world.tick, "+1m")
        held = do(world.claim, 100, WORKER)
        if minute % 3 == 1:  # These overlap the next fires, and are then lost.
            do(world.tick, "+1m")
            do(recover_expired, world.now)
        do(world.finish, held, "failed" if minute == 3 else "succeeded")
        do(each_minute, world.now)
    do(cancel_run, do(world.start, "graph"), ADMIN, world.now)
    do(clear_run, Run.objects.filter(job__name="limited", state="failed").latest("scheduled_for"), ADMIN, world.now)
    trigger = world.trigger("plain")
    do(pause_triggers, [trigger], ADMIN, world.now)
    do(world.tick, "+5m")
    do(resume_triggers, [trigger], ADMIN, world.now)
    do(start_backfill, do(plan_backfill, trigger, began, world.now, "failed", world.now), ADMIN, world.now, 3)
    for _ in range(3):
        do(world.tick, "+1s")
        do(world.finish, do(world.claim, 100, WORKER))
    return max(costs)


def test_no_action_of_the_scheduler_or_a_worker_reads_the_history(world):
    set_channel(ChannelSpec.parse({"name": "ops", "url": "json://127.0.0.1/", "default": True}), SYSTEM, world.now)
    assert busy_minutes(world, detect) < RUNS_EACH / 3
    assert {"lost", "cancelled", "skipped", "failed", "waiting"} <= set(Attempt.objects.values_list("state", flat=True))


def test_nor_does_any_read_the_backlogs_of_other_jobs(world):
    """They come after the statistics were gathered, as a burst does."""
    pile_up(world, "unserved", queue="elsewhere")
    pile_up(world, "held", queue="elsewhere", max_active_runs=1)
    pile_up(world, "waiting", window={"from": "20:00", "to": "21:00"})
    assert busy_minutes(world) < RUNS_EACH / 3


def test_a_claim_and_its_result_read_only_the_start_of_a_long_backlog(world):
    costs = []
    for name, keys in {"limit": {"max_active_runs": 1}, "pool": {"pool": "db"}, "slots": {}}.items():
        pile_up(world, name, queue=name, **keys)
        with reading(costs):
            assert world.finish(world.claim(1, Claimant("worker", frozenset({name}))))
    assert max(costs) < RUNS_EACH / 3


def test_a_fire_reads_only_its_own_trigger_among_the_many_of_its_job(world):
    others = [{"name": f"customer-{n}", "cron": "@once"} for n in range(RUNS_EACH // 3)]
    job = {"name": "digest", "shell": "a", "triggers": [{"name": "t", "cron": "* * * * *"}, *others]}
    pause_triggers(list(Trigger.objects.all()), ADMIN, world.now)
    world.deploy({"jobs": [job]}, source="digest", confirmed=True)
    world.tick("+1m")
    costs = []
    with reading(costs):
        world.tick("+1m")
    assert Run.objects.filter(job__name="digest", finished_at=None).count() == len(others) + 1
    assert Run.objects.filter(job__name="digest", cause="superseded").exists()
    assert costs[0] < len(others) / 2


@pytest.mark.parametrize("delayed", [0, 2])
def test_a_jobs_page_reads_only_its_latest_runs(world, pages, delayed):
    for days in range(delayed):
        world.start("plain", at=world.now + timedelta(days=days + 1))
    client, costs = pages(), []
    with reading(costs):
        assert client.get("/jobs/plain/").status_code == 200
    assert costs[0] < RUNS_EACH / 3


def test_no_page_or_route_reads_the_history(world, pages, api):
    world.tick("+1m")
    browser, program, costs = pages(), api(), {}
    for route in routes():
        url = re.sub(r"<(str:)?(job|name)>", "plain", route.pattern)
        if route.method == "GET" and "<" not in url:
            with reading(found := []):
                (program if route.is_api else browser).get(url)
            costs[url] = found[0]
    assert len(costs) > 60
    assert {url: cost for url, cost in costs.items() if cost > 3 * RUNS_EACH} == {}  # Half of all the runs.
