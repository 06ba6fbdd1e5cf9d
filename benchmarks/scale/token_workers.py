"""How soon work starts on a token worker, and what a fiftieth of `--size` idle ones cost the dashboard.

One worker is a real process. The others are threads with a real worker's transport, and no runner.
"""

import logging
import random
import threading
import time
from datetime import UTC, datetime

import psutil

from benchmarks.scale.celery_sends import cpu_seconds
from benchmarks.scale.driving import deploy, show_times, signed_in, timed
from schedapp.services.worker.remote.client import HttpTransport
from schedapp.services.worker.remote.connection import Connection
from schedapp.services.worker.remote.protocol import IDLE_BEAT_SECONDS
from schedapp.services.worker.remote.waiting import NewsWaiter
from schedapp.services.worker.transport import Profile, Report
from tests.support.installation import eventually, part_pid

SAMPLES = 30


def token_workers(site, options):
    web = psutil.Process(part_pid(site.up(), "web server"))
    client, count = signed_in(site), options.size // 50

    def add(name):
        return client.post("/api/v1/workers", json={"name": name, "queues": name}).json()["token"]

    far = {"SCHEDAPP_URL": site.url, "SCHEDAPP_TOKEN": add("far"), "SCHEDAPP_HOME": str(site.folder / "far")}
    site.start("worker", env=far)
    eventually(lambda: client.get("/api/v1/workers").json()["items"][0]["state"] == "running")
    measure(site, client, web, "with one token worker")
    for name in (f"idle-{number}" for number in range(count)):
        threading.Thread(target=idle, args=[site.url, name, add(name)], daemon=True).start()
    eventually(lambda: len(client.get("/api/v1/status").json()["processes"]) == count + 3, 120)
    measure(site, client, web, f"with {count} more, idle")
    logging.disable()  # Every thread would complain, and then raise, as the server stops.
    threading.excepthook = lambda _: None


def idle(url, name, token):
    time.sleep(random.uniform(0, IDLE_BEAT_SECONDS))
    server, profile = Connection(url, token), Profile(f"{name}@1", [name], 32, False)
    waiter = NewsWaiter(server, profile.name)
    transport = HttpTransport(server, profile, 900, waiter)
    waiter.start()
    while True:
        transport.exchange(Report(give_up_after=900))
        time.sleep(IDLE_BEAT_SECONDS)


def measure(site, client, web, when):
    for queue, worker in (("default", "the server's own worker"), ("far", "a token worker")):
        show_times(f"From a due time to its command on {worker}, {when}", start_delays(site, queue))
    for path in ("/", "/jobs/", "/runs/", "/status/"):
        client.get(path)
        before, times = cpu_seconds(web), [timed(client.get, path) for _ in range(SAMPLES)]
        show_times(f"{path} {when} ({(cpu_seconds(web) - before) / SAMPLES * 1000:.0f} ms of CPU)", times)
    before = cpu_seconds(web)
    time.sleep(IDLE_BEAT_SECONDS)
    share = (cpu_seconds(web) - before) / IDLE_BEAT_SECONDS
    print(f"The web server at rest, {when}: {share:.1%} of a core, {web.num_threads()} threads")


def start_delays(site, queue):
    starts, first = site.write("starts", ""), int(time.time()) + 8
    due = [first + second for second in range(SAMPLES)]
    triggers = [{"name": f"t{at}", "at": datetime.fromtimestamp(at, UTC).isoformat()} for at in due]
    deploy(site, queue, [{"name": queue, "queue": queue, "shell": f"date +%s.%N >> {starts}", "triggers": triggers}])
    time.sleep(due[-1] + 0.5 - time.time())
    lines = eventually(lambda: len(found := starts.read_text().split()) == SAMPLES and found)
    return [float(line) - at for line, at in zip(lines, due, strict=True)]
