"""What a large fleet costs where nothing is kept from before: a new web server's first calendar, and a deploy."""

import statistics
import time
from datetime import datetime

from benchmarks.scale.driving import deploy, signed_in, timed
from benchmarks.scale.history import fleet, wait_for_summaries, write_history
from tests.support.installation import eventually

ROUNDS = 3


def calendar(site, options):
    """Only each job's last five runs bear on it, so this has a short history."""
    deploy(site, "fleet", fleet(options.size))
    write_history(site, options.size, 10 * options.size)
    site.up()
    wait_for_summaries(site)
    first_calendar(site, signed_in(site))


def first_calendar(site, client):
    def first_view(*earlier):
        web = site.serve("web", "--port", 0)
        address = web.log.read_text().partition("schedapp is at ")[2].split()[0]
        for path in earlier:
            client.get(address + path)
        seconds = timed(client.get, f"{address}calendar/")
        web.terminate()
        web.wait()
        return seconds

    for when, earlier in (("as its first page", ["healthz"]), ("after two other pages", ["", "triggers/"])):
        median = statistics.median(first_view(*earlier) for _ in range(ROUNDS))
        print(f"a new web server's first calendar, {when}: {median * 1000:.0f} ms", flush=True)


def deploys(site, options):
    site.up()
    held_fires(site, options.size)


def held_fires(site, size):
    """A job fires every second and reads the clock, while each deploy changes the whole of a fleet of its own."""
    starts = site.write("starts", "")
    shell = f"echo $SCHEDAPP_SCHEDULED_FOR $(date +%s.%N) >> {starts}"
    trigger = {"name": "t", "every": 1, "overlap": "allow"}
    deploy(site, "clock", [{"name": "clock", "shell": shell, "triggers": [trigger]}])
    eventually(starts.read_text)
    changes = {
        "creates": lambda job: job,
        "revises": lambda job: job | {"shell": "true"},
        "retimes": lambda job: job | {"shell": "true", "triggers": [job["triggers"][0] | {"cron": "7 3 * * 0"}]},
    }
    worst = []
    for verb, change in changes.items():
        jobs = [change(job | {"name": f"other-{job['name']}"}) for job in fleet(size + 1)[1:]]
        starts.write_text("")
        seconds = timed(deploy, site, "others", jobs)
        time.sleep(2)
        lines = map(str.split, starts.read_text().splitlines())
        late = [float(started) - datetime.fromisoformat(due).timestamp() for due, started in lines]
        worst.append(max(late))
        fires = f"the latest of {len(late)} fires: {max(late) * 1000:.0f} ms"
        print(f"a deploy that {verb} {size:,} jobs: {seconds:.1f} s; {fires}", flush=True)
    print(f"fires held up by a deploy, median of those three: {statistics.median(worst) * 1000:.0f} ms", flush=True)
