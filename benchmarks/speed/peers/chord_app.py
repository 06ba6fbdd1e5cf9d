"""A Celery chord on Redis. As a script, it sends one with the given number of items when that is due."""

import json
import sys
import time
from pathlib import Path

import bench_job
from celery import Celery, chord

plan = json.loads(Path("plan.json").read_text())
app = Celery("bench", broker=plan["broker"], backend=plan["broker"])
double = app.task(name="double")(bench_job.double)
add_up = app.task(name="add_up")(bench_job.add_up)

if __name__ == "__main__":
    count = int(sys.argv[1])
    while not app.control.ping():
        pass
    Path("ready").touch()
    time.sleep(max(plan["triggers"]["sum"] - time.time(), 0))
    chord(double.s(item) for item in range(count))(add_up.s(count, plan["evidence"]))
    time.sleep(3600)
