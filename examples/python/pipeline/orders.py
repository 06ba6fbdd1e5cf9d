"""Three steps, the last on a job service. Try it with `python orders.py`, then `schedapp deploy -f orders.py`."""

import os

from pricing import total_of

import schedapp
from schedapp.connectors import HttpJobTask

env = schedapp.TaskEnvironment("orders")


@env.task(window={"from": "00:30", "to": "23:30", "timezone": "Europe/London"}, retries=1, retry_delay=1)
def extract(shop: str = "main") -> list[int]:
    day = schedapp.ctx().interval_start.date()
    print(f"Reading the orders of {shop} for {day}")
    return [day.day, 10, 20]


@env.task
def total(extract: list[int]) -> int:
    return total_of(extract)


publish = HttpJobTask(
    "publish",
    {"url": os.environ.get("JOB_SERVICE", "https://jobs.example.com/v1/jobs"), "output_field": "result"},
    inputs={"total": int},
    poll_every=1,
)

daily = env.job("daily", extract >> total >> publish, triggers=schedapp.Trigger.daily(timezone="Europe/London"))

if __name__ == "__main__":
    print(schedapp.run(daily))
