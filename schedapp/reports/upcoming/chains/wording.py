"""What is expected of runs and steps, in words. Times are microseconds."""

from zoneinfo import ZoneInfo

from schedapp.models.fields import SECOND
from schedapp.reports.upcoming.chains.runs import MINUTE, ExpectedRun, ExpectedStep
from schedapp.timetable.durations import format_duration
from schedapp.timetable.instants import DAY
from schedapp.timetable.wording import local_clock, local_moment


def what_it_does(step: ExpectedStep, zone: ZoneInfo) -> str:
    takes = f"takes about {rough(step.took)}"
    if step.hold == "pool":
        return f"waits about {rough(step.waited)} for the pool {step.spec.pool}, and then {takes}"
    if step.hold:
        cause = {"window": "for its window", "maintenance": "for maintenance", "retry": "for a retry"}[step.hold]
        return f"waits {cause} until {clock(step.start or 0, step.ready, zone)}, and then {takes}"
    if step.waited > step.took + MINUTE:
        return f"waits about {rough(step.waited)} to start, and then {takes}"
    return takes


def obstacle(run: ExpectedRun) -> str:
    """Say why a run is not expected to succeed."""
    for step in run.steps.values():
        if step.spec.wait_for and step.state != "succeeded":
            return f"It waits for a run of {step.spec.wait_for.job} that is not expected to come in time."
        if step.hold == "maintenance" and not step.state:
            return "It waits for a maintenance pause that has no end."
    if not run.state:
        return "It waits for an earlier run that is not expected to end."
    return "One of its steps has failed." if run.state == "failed" else f"It would be {run.state}."


def rough(micros: int) -> str:
    unit = MINUTE if micros >= 2 * MINUTE else SECOND
    return format_duration(max(round(micros / unit), 1) * unit // SECOND)


def clock(moment: int, since: int, zone: ZoneInfo) -> str:
    """The day is left out where it goes without saying."""
    return (local_clock if moment - since < DAY * SECOND else local_moment)(moment // SECOND, zone)
