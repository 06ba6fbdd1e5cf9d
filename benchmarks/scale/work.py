"""Heavy work on an installation with a long history: bursts, a long chain, a chatty log and a large backfill."""

import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from benchmarks.scale.driving import deploy, show_times, signed_in, timed
from benchmarks.scale.history import fleet, wait_for_summaries, write_history

BACKFILL_SECONDS = 300  # It is then left unfinished, and the line says how far it got.
_UNFINISHED = """SELECT 1 FROM schedapp_run WHERE finished_at IS NULL
    UNION ALL SELECT 1 FROM schedapp_backfill WHERE finished_at IS NULL
    UNION ALL SELECT 1 FROM schedapp_trigger WHERE next_fire_at < {now} LIMIT 1"""


def work(site, options):
    idle = [job | {"triggers": [job["triggers"][0] | {"auto_activate": False}]} for job in fleet(options.size)]
    deploy(site, "fleet", idle)
    write_history(site, options.size, options.runs)
    site.up()
    wait_for_summaries(site)
    client = signed_in(site)
    for part in (_burst, _limited_burst, _chain, _chatty_log, _backfill):
        part(site, client, options.size)


def _burst(site, client, size):
    once = [{"name": "t", "cron": "@once"}]
    deploy(site, "shell", [{"name": f"shell-{n}", "shell": f"echo {n}", "triggers": once} for n in range(size)])
    overview = [timed(client.get, "/")]
    while _is_busy(site):
        overview.append(timed(client.get, "/"))
    _show_runs(site, f"{size:,} shell runs due at once", "shell-", size)
    show_times("the overview meanwhile", overview)


def _limited_burst(site, client, size):
    """Each job has two runs due at once and room for one, and shares its pool with nineteen others."""
    twice = [{"name": name, "cron": "@once"} for name in "ab"]
    limits = [{"max_active_runs": 1, "pool": f"pool-{n // 20}"} for n in range(size // 2)]
    jobs = [
        {"name": f"limited-{n}", "python": "os:getpid", "reuse": True, "triggers": twice, **keys}
        for n, keys in enumerate(limits)
    ]
    deploy(site, "limited", jobs, pools={keys["pool"]: 2 for keys in limits})
    while _is_busy(site):
        pass
    _show_runs(site, f"{size:,} Python runs due at once, under limits and pools", "limited-", size // 2 * 2)


def _chain(site, client, size):
    steps = [{"name": f"s{n}", "shell": "true", "needs": [f"s{n - 1}"] if n else []} for n in range(size // 20)]
    deploy(site, "chain", [{"name": "chain", "steps": steps}])
    run = _run(site, "chain")
    _show_runs(site, f"a chain of {len(steps)} steps", "chain", 1)
    starts = site.query(f"SELECT started_at FROM schedapp_attempt WHERE run_id = {run} ORDER BY started_at")
    show_times("from one step's start to the next's", [(b - a) / 1e6 for (a,), (b,) in pairwise(starts)])
    show_times("its job page", [timed(client.get, "/jobs/chain/") for _ in range(5)])
    show_times("its run page", [timed(client.get, f"/runs/{run}/") for _ in range(5)])


def _chatty_log(site, client, size):
    deploy(site, "chatty", [{"name": "chatty", "shell": f"seq -f '%48.0f' {size * 100}"}])
    run = _run(site, "chatty")
    _show_runs(site, f"a log of {size * 100:,} lines", "chatty", 1)
    show_times("its run page", [timed(client.get, f"/runs/{run}/") for _ in range(5)])


def _backfill(site, client, size):
    deploy(
        site,
        "past",
        [{"name": "past", "python": "os:getpid", "reuse": True, "triggers": [{"name": "t", "cron": "0 * * * *"}]}],
    )
    end = datetime.now(UTC) - timedelta(days=1)
    start = end - timedelta(hours=size * 10)
    site.cli("backfill", "past/t", "--from", start.isoformat(), "--to", end.isoformat(), "--concurrency", 256)
    deadline = time.monotonic() + BACKFILL_SECONDS
    while _is_busy(site) and time.monotonic() < deadline:
        pass
    ends = site.query("SELECT finished_at FROM schedapp_run WHERE kind = 'backfill' AND state = 'succeeded' ORDER BY 1")
    [(began,)], half = site.query("SELECT created_at FROM schedapp_backfill"), len(ends) // 2
    first, second = (ends[half][0] - began) / 1e6, (ends[-1][0] - ends[half][0]) / 1e6
    print(f"a backfill of {size * 10:,} runs: {len(ends):,} in {first + second:.2f} s", end="; ")
    print(f"their first half took {first:.2f} s and their second {second:.2f} s")


def _is_busy(site):
    """After a short wait, so that asking does not slow the work."""
    time.sleep(0.2)
    return bool(site.query(_UNFINISHED.format(now=int(time.time() * 1e6))))


def _run(site, job):
    run = site.json("run", job)["id"]
    while _is_busy(site):
        pass
    return run


def _show_runs(site, what, prefix, expected):
    [(done, seconds)] = site.query(
        f"""SELECT count(*), (max(r.finished_at) - min(r.queued_at)) / 1e6 FROM schedapp_run r
        JOIN schedapp_job j ON j.id = r.job_id WHERE j.name LIKE '{prefix}%' AND state = 'succeeded'"""
    )
    if done < expected:
        raise AssertionError(f"{what}: only {done:,} of {expected:,} runs succeeded")
    print(f"{what}: {seconds:.2f} s", flush=True)
