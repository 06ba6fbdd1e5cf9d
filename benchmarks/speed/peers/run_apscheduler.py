"""APScheduler with a database store, threads, no history, and misfire grace off. Reads its plan from plan.json."""

import json
import threading
from pathlib import Path

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler

plan = json.loads(Path("plan.json").read_text())
scheduler = BackgroundScheduler(
    jobstores={"default": SQLAlchemyJobStore(plan["database"])},
    executors={"default": ThreadPoolExecutor(plan["slots"])},
    job_defaults={"misfire_grace_time": None},
    timezone="UTC",
)
scheduler.start(paused=True)
for name, due in plan["triggers"].items():
    time = {"hour": due // 3600 % 24, "minute": due // 60 % 60, "second": due % 60}
    scheduler.add_job("bench_job:record", "cron", args=[name, plan["evidence"]], id=name, **time)
scheduler.resume()
Path("ready").touch()
threading.Event().wait()
