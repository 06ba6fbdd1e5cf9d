"""Each process's memory, minute by minute, under steady work and a dashboard that stays open."""

import time
from itertools import cycle

import psutil

from benchmarks.scale.driving import deploy, signed_in
from benchmarks.scale.history import fleet
from tests.support.installation import eventually, part_pid

PARTS = ("web server", "scheduler", "worker")


def soak(site, options):
    kinds = [{"shell": "date"}, {"python": "time:ctime"}, {"shell": "exit 1", "retries": 1, "retry_delay": 0}]
    busy = [{"name": f"busy-{n}", **kinds[n % 3], "triggers": [{"name": "t", "every": 1}]} for n in range(12)]
    deploy(site, "fleet", fleet(options.size) + busy)
    up, began = site.up(), time.monotonic()
    # Found once, so that a part that dies and is restarted ends the soak instead of looking lean.
    parts = {part: psutil.Process(part_pid(up, part)) for part in PARTS}
    [parts["runner"]] = eventually(parts["worker"].children)
    client, paths = signed_in(site), cycle(["/", "/runs/", "/triggers/", "/calendar/"])
    for minute in range(1, options.minutes + 1):
        while time.monotonic() < began + minute * 60:
            client.get(next(paths))
            time.sleep(3)
        sizes = ", ".join(f"{name} {part.memory_info().rss / 1e6:.1f}" for name, part in parts.items())
        files = parts["runner"].num_fds()
        [(runs,)] = site.query("SELECT count(*) FROM schedapp_run")
        print(f"minute {minute}: {runs:,} runs; resident MB: {sizes}; the runner's open files: {files}", flush=True)
