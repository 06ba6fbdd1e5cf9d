"""The process that runs Prefect's flows when they come due. Its server alone runs nothing."""

from pathlib import Path

import bench_job
from prefect import flow


@flow
def record():
    bench_job.record("yearly", "evidence.txt")


Path("ready").touch()
record.serve(cron="0 0 1 1 *")
