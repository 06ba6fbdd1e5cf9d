"""Paths of the pages that alerts and reports link to, relative to the dashboard's address.

`reverse` would import every view and the API, which costs the scheduler and each command memory and start-up time.
A test checks these paths against the URLconf.
"""

from urllib.parse import quote

ALERTS = "/alerts/"
CLOCK_CHANGES = "/clock-changes/"
JOBS = "/jobs/"
MAINTENANCE = "/maintenance/"
PASSWORD = "/password/"
PROBLEMS = "/problems/"
RUNS = "/runs/"
SETUP = "/setup/"
STATUS = "/status/"
TRIGGERS = "/triggers/"
WORKERS = "/status/workers/"


def job(name: str) -> str:
    return f"/jobs/{quote(name)}/"


def trigger(trigger_id: int) -> str:
    return f"/triggers/{trigger_id}/"


def run(run_id: int) -> str:
    return f"/runs/{run_id}/"


def feed_file(secret: str) -> str:
    return f"/feeds/{secret}.ics"


def webhook(secret: str) -> str:
    return f"/hooks/{secret}"


def ping(secret: str) -> str:
    return f"/ping/{secret}"
