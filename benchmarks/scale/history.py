"""A fleet of all-different schedules, and a history for it that is written straight to the database."""

import json
import random
import time
from contextlib import closing

from schedapp.timetable.instants import DAY
from schedapp.timetable.zones import zone_names

_SECOND = 1_000_000
_SERIES = "WITH RECURSIVE series (n) AS (SELECT CAST(0 AS bigint) UNION ALL SELECT n + 1 FROM series WHERE n < {} - 1)"
_RUNS = """INSERT INTO schedapp_run (job_id, trigger_id, revision_id, labels, kind, on_schedule, settings, state,
        scheduled_for, interval_start, interval_end, queued_at, started_at, finished_at, worked)
    SELECT job_id, id, revision_id, labels, 'scheduled', true, '{{}}',
        CASE WHEN chance % 50 = 0 THEN 'failed' ELSE 'succeeded' END, due, due, due, due, due, due + {took}, {took}
    FROM ({dues}) dues ORDER BY due"""
_ATTEMPTS = """INSERT INTO schedapp_attempt
        (run_id, revision_id, state, queued_at, started_at, finished_at, step, number, lane, rank)
    SELECT id, revision_id, state, queued_at, started_at, finished_at, 'main', 1, 'default//0', 0 FROM schedapp_run"""
_CHANCE = "((n * 7919 + t.id * 104729) % 1000003 * (n + t.id + 611953) % 999983)"


def fleet(size):
    """The first job fires every second; the rest a few times a day, each by an expression and in a zone of its own.

    Twenty teams share the jobs, and only `job-7` has the label `tier=rare`.
    """
    chance, zones = random.Random(size), sorted(zone_names().values())
    jobs = [{"name": "job-0", "python": "os:getpid", "triggers": [{"name": "t", "every": 1}]}]
    for number in range(1, size):
        hours = ",".join(map(str, sorted(chance.sample(range(24), chance.randint(1, 4)))))
        cron = f"{chance.randrange(60)} {hours} * * {chance.choice(['*', '*', '1-5', chance.randrange(7)])}"
        trigger = {"name": "t", "cron": cron, "timezone": chance.choice(zones)}
        labels = {"team": f"t{number % 20}"} | ({"tier": "rare"} if number == 7 else {})
        jobs.append({"name": f"job-{number}", "shell": f"echo {number}", "labels": labels, "triggers": [trigger]})
    return jobs


def write_history(site, size, runs):
    """One run in fifty failed. A tenth are the first job's: one for each second from the start of yesterday in UTC,
    and what remains before that. Each other job ran about three times a day, for up to five minutes.
    """
    now, each = int(time.time()) - 600, (runs - runs // 10) // (size - 1)
    dense, spacing = runs - each * (size - 1), min(8 * 3600, 390 * DAY // each)
    dense_from = (now + 600) // DAY * DAY - max(DAY, dense)
    of_job = f"SELECT t.*, {_CHANCE} AS chance, {{}} * {_SECOND} AS due FROM series, schedapp_trigger t WHERE {{}}"
    first_job = "(SELECT id FROM schedapp_job WHERE name = 'job-0')"
    spread = of_job.format(f"({now} - n * {spacing} - {_CHANCE} % {spacing})", f"job_id <> {first_job}")
    every_second = of_job.format(f"({dense_from} + n)", f"job_id = {first_job}")
    is_postgres = bool(site.env["SCHEDAPP_DATABASE_URL"])
    with closing(site.connect()) as database:
        # Checking each row's foreign keys, or a small cache, would make this the longest part of the benchmark.
        database.execute("SET session_replication_role = replica" if is_postgres else "PRAGMA cache_size = -500000")
        database.execute(_RUNS.format(dues=f"{_SERIES.format(each)} {spread}", took=f"{_SECOND} + chance * 300"))
        database.execute(_RUNS.format(dues=f"{_SERIES.format(dense)} {every_second}", took=10_000))
        database.execute(_ATTEMPTS)
        # As autovacuum and the scheduler's checkpoints would have done while such a history grew.
        database.execute("VACUUM ANALYZE" if is_postgres else "PRAGMA wal_checkpoint(TRUNCATE)")


def wait_for_summaries(site):
    """A running scheduler would have summarised such a history as it grew."""
    while not json.loads(site.cli("jobs", "trends", "job-1", "--json").stdout)["complete"]:
        time.sleep(5)
