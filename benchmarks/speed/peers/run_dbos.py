"""DBOS's scheduled workflows, with its telemetry off. Reads its plan from plan.json."""

import json
import threading
from pathlib import Path

import bench_job
from dbos import DBOS

plan = json.loads(Path("plan.json").read_text())
DBOS(config={"name": "bench", "system_database_url": plan["database"], "enable_otlp": False, "log_level": "ERROR"})


@DBOS.workflow()
def record(scheduled_time, name):
    bench_job.record(name, plan["evidence"])


DBOS.launch()
DBOS.apply_schedules(
    [
        {"schedule_name": name, "workflow_fn": record, "context": name, "schedule": cron}
        for name, due in plan["triggers"].items()
        for cron in [f"{due % 60} {due // 60 % 60} {due // 3600 % 24} * * *"]
    ]
)
Path("ready").touch()
threading.Event().wait()
