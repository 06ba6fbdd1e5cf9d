"""python -m benchmarks.scale {pages,work,soak} [--size N] [--runs N] [--minutes N] [--postgres]"""

import argparse
import json
import math
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count, pairwise
from pathlib import Path

import httpx
import psutil

from benchmarks.scale.history import fleet
from tests.support.installation import Installation
from tests.support.servers import Postgres

PASSWORD = "only for the benchmark"
PAGES = [
    *("/", "/?range=7d", "/triggers/", "/triggers/?q=job-9", "/triggers/1/", "/triggers/1/edit/", "/triggers/new/"),
    *(
        "/jobs/",
        "/jobs/job-0/",
        "/runs/",
        "/runs/?state=failed",
        "/runs/?label=team=t3",
        "/runs/1/",
        "/search/?q=job-9",
    ),
    *("/calendar/", "/clock-changes/", "/why/?trigger=2&at=yesterday", "/audit/", "/status/", "/schedules/"),
    *("/admin/schedapp/run/", "/admin/schedapp/trigger/"),
    *(f"/api/v1/{path}" for path in ("jobs", "triggers", "runs", "overview", "forecast", "metrics")),
]
COMMANDS = ["preview @daily", "runs list", "triggers list", "jobs show job-0", "run job-1", "export"]


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def show_times(what, times):
    ordered = sorted(times)
    figures = times[0], statistics.median(times), ordered[math.ceil(len(times) * 0.95) - 1]
    print("{}: first {:.0f} ms, median {:.0f} ms, p95 {:.0f} ms".format(what, *(f * 1000 for f in figures)), flush=True)


def deploy(site, name, definitions):
    path = site.folder / f"{name}.json"
    path.write_text(json.dumps(definitions))
    return timed(partial(site.cli, "deploy", "-f", path, "--yes"))


def signed_in(site):
    """Returns a function that fetches a page or an API route."""
    site.cli("users", "create", "admin", "--role", "admin", "--password-stdin", input=PASSWORD)
    headers = {"Authorization": f"Bearer {site.cli('tokens', 'create', 'admin').stdout.strip()}"}
    client = httpx.Client(base_url=site.url, headers=headers, trust_env=False, timeout=120)
    token = client.get("/login/").cookies["csrftoken"]
    client.post("/login/", data={"username": "admin", "password": PASSWORD, "csrfmiddlewaretoken": token})
    return lambda path: client.get(path).raise_for_status()


def pages(site, options):
    print(f"deploying {options.size:,} jobs: {deploy(site, 'fleet', fleet(options.size)):.1f} s")
    site.python(f"from benchmarks.scale.history import write_history; write_history({options.runs})")
    site.up()
    fetch = signed_in(site)
    for path in PAGES:
        show_times(path, [timed(partial(fetch, path)) for _ in range(20)])
    fresh = [f"/preview/?cron={minute}+2+*+*+*&timezone=America/New_York" for minute in range(20)]
    show_times("/preview/", [timed(partial(fetch, each)) for each in fresh])
    for command in COMMANDS:
        show_times(f"schedapp {command}", [timed(partial(site.cli, *command.split())) for _ in range(3)])


def work(site, options):
    site.up()
    fetch, size = signed_in(site), options.size

    def settle(during=lambda: time.sleep(0.2)):
        unfinished = "SELECT 1 FROM schedapp_run WHERE finished_at IS NULL LIMIT 1"
        while site.query(unfinished) or site.query("SELECT 1 FROM schedapp_backfill WHERE finished_at IS NULL"):
            during()

    def span(prefix):
        [(done, seconds)] = site.query(
            f"""SELECT count(*), (max(r.finished_at) - min(r.queued_at)) / 1e6 FROM schedapp_run r
            JOIN schedapp_job j ON j.id = r.job_id WHERE j.name LIKE '{prefix}%' AND state = 'succeeded'"""
        )
        return f"{done:,} in {seconds:.2f} s"

    once = [{"name": "t", "cron": "@once"}]
    deploy(
        site, "shell", {"jobs": [{"name": f"shell-{n}", "shell": f"echo {n}", "triggers": once} for n in range(size)]}
    )
    overview = [timed(partial(fetch, "/"))]
    settle(lambda: (overview.append(timed(partial(fetch, "/"))), time.sleep(0.2)))
    print(f"shell runs due at once: {span('shell-')}")
    show_times("the overview meanwhile", overview)

    steps = [{"name": f"s{n}", "shell": "true", "needs": [f"s{n - 1}"] if n else []} for n in range(size // 20)]
    deploy(site, "chain", {"jobs": [{"name": "chain", "steps": steps}]})
    site.cli("run", "chain")
    settle()
    ends = site.query("SELECT started_at, finished_at FROM schedapp_attempt WHERE step <> 'main' ORDER BY id")
    print(f"a chain of {len(steps)} steps: {span('chain')}")
    show_times("from one step's end to the next's start", [(b[0] - a[1]) / 1e6 for a, b in pairwise(ends)])
    show_times("its job page", [timed(partial(fetch, "/jobs/chain/")) for _ in range(5)])

    deploy(site, "chatty", {"jobs": [{"name": "chatty", "shell": f"seq -f '%48.0f' {size * 100}"}]})
    run = site.json("run", "chatty")["id"]
    settle()
    print(f"a log of {size * 100:,} lines: {span('chatty')}")
    show_times("its run page", [timed(partial(fetch, f"/runs/{run}/")) for _ in range(5)])

    deploy(
        site, "past", {"jobs": [{"name": "past", "python": "os:getpid", "triggers": [{"name": "t", "every": "1h"}]}]}
    )
    end = datetime.now(UTC)
    start = end - timedelta(hours=size * 10, seconds=-2)
    site.cli("backfill", "past/t", "--from", start.isoformat(), "--to", end.isoformat(), "--concurrency", 32, "--yes")
    settle()
    print(f"a backfill: {span('past')}")


def soak(site, options):
    kinds = [{"shell": "date"}, {"python": "time:ctime"}, {"shell": "exit 1", "retries": 1, "retry_delay": 0}]
    definitions = fleet(options.size)
    definitions["jobs"] += [
        {"name": f"busy-{n}", **kinds[n % 3], "triggers": [{"name": "t", "every": 1}]} for n in range(12)
    ]
    deploy(site, "fleet", definitions)
    up, began = psutil.Process(site.up().pid), time.monotonic()
    fetch = signed_in(site)
    for minute in range(1, options.minutes + 1):
        for turn in count():
            if time.monotonic() > began + minute * 60:
                break
            fetch(["/", "/runs/", "/triggers/"][turn % 3])
            time.sleep(3)
        sizes = [f"{part.memory_info().rss / 1e6:.1f}" for part in up.children()]
        [(runs,)] = site.query("SELECT count(*) FROM schedapp_run")
        print(f"minute {minute}: {runs:,} runs; resident MB of web, scheduler, worker: {', '.join(sizes)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["pages", "work", "soak"])
    parser.add_argument("--size", type=int, default=10_000, help="jobs; the sizes of other work follow from it")
    parser.add_argument("--runs", type=int, default=1_000_000, help="runs of history, for pages")
    parser.add_argument("--minutes", type=int, default=20, help="for soak")
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        url = stack.enter_context(Postgres(durable=True)).new_database() if options.postgres else ""
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="schedapp-scale-")))
        site = stack.enter_context(closing(Installation(folder, SCHEDAPP_DATABASE_URL=url)))
        {"pages": pages, "work": work, "soak": soak}[options.part](site, options)


main()
