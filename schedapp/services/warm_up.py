"""Does at start-up the work that the first fire would otherwise wait for."""

import gc

from schedapp.spec.schedule import ScheduleSpec
from schedapp.spec.step import StepSpec


def warm_up() -> None:
    # Validators are built on first use, so that commands which never need them start sooner.
    StepSpec.parse({"name": "step", "shell": "true"})
    ScheduleSpec.parse({"cron": "@daily"}).timetable(0).next_after(0)
    # A batch makes thousands of objects that all go when it ends, so looking for cycles among them is wasted.
    gc.freeze()
    gc.set_threshold(20_000)
