"""One task with a trigger: schedapp deploy -f reports.py"""

from datetime import datetime

import schedapp

env = schedapp.TaskEnvironment(name="reports")
nightly = schedapp.Trigger(
    "nightly",
    schedapp.Cron("0 0 * * *", timezone="Europe/London"),
    inputs={"start_time": schedapp.TriggerTime, "x": 1},
    custom_context={"team": "finance"},
)


@env.task(triggers=[nightly], retries=2, timeout=600)
def report(start_time: datetime, x: int) -> str:
    """Writes the nightly report."""
    return f"Report {x} for {schedapp.ctx().custom_context.get('team', 'everybody')}, as of {start_time:%Y-%m-%d}"


if __name__ == "__main__":
    print(schedapp.run(report, x=2))
