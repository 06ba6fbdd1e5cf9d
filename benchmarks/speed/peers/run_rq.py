"""RQ, which forks for each call. Its jobs are stored beforehand, and one command queues them all when they are due."""

import json
import time
from pathlib import Path

from redis import Redis
from rq import Queue, Worker

plan = json.loads(Path("plan.json").read_text())
queue = Queue(connection=Redis.from_url(plan["broker"]))
jobs = [queue.create_job("bench_job.record", args=(name, plan["evidence"])) for name in plan["triggers"]]
for job in jobs:
    job.save()
while Worker.count(queue=queue) < plan["slots"]:
    time.sleep(0.1)
Path("ready").touch()
time.sleep(max(min(plan["triggers"].values()) - time.time(), 0))
queue.connection.rpush(queue.key, *(job.id for job in jobs))
time.sleep(3600)
