"""The Python SDK, at a tenth of a size and at that size. It needs no running server."""

import random
import subprocess
import sys
from collections import deque
from datetime import UTC, datetime
from itertools import islice
from zoneinfo import available_timezones

import schedapp
from benchmarks.scale.driving import show_times, timed
from schedapp.sdk.deploy.loading import read_python

ROUNDS = 5
_HEAD = "from datetime import datetime\nimport schedapp\nenv = schedapp.TaskEnvironment({name!r})\n"
_TASK = """
@env.task(triggers=schedapp.Trigger("t", schedapp.Cron({cron!r}, {zone!r}), inputs={{"due": schedapp.TriggerTime}}))
def task_{number}(due: datetime, rows: list[int] | None = None, limit: int = {number}) -> int:
    return limit
"""
_IN_A_LOOP = "for number in range({count}):\n    env.task(lambda limit=1: limit, name=f'task-{{number}}')\n"
_IN_PAIRS = """for number in range({count} // 2):
    env.task(lambda: 1, name=f"first-{{number}}") >> env.task(lambda: 2, name=f"second-{{number}}")
"""


def sdk(site, options):
    for what, code in (("Python alone", "pass"), ("importing schedapp", _HEAD.format(name="import"))):
        _show(what, subprocess.check_call, [sys.executable, "-c", code])
    site.python("")  # Makes the database.
    for scale in (options.size // 100, options.size // 10):
        _definitions(site, scale)
        _flows(max(scale // 2, 2))
        _fires(scale * 10)


def _definitions(site, count):
    tasks = (_TASK.format(number=number, cron=cron, zone=zone) for number, (cron, zone) in enumerate(_schedules(count)))
    bodies = {
        "with triggers": "".join(tasks),
        "made in a loop": _IN_A_LOOP.format(count=count),
        "joined in pairs": _IN_PAIRS.format(count=count),
    }
    for what, body in bodies.items():
        name = f"{what.replace(' ', '_')}_{count}"
        path = site.write(f"{name}.py", _HEAD.format(name=name) + body)
        _show(f"loading {count:,} tasks {what}", read_python, path)
        _show("deploying them (the first creates, the rest change nothing)", site.cli, "deploy", "-f", path)


def _flows(count):
    env = schedapp.TaskEnvironment("flows")
    first, *rest = (env.task(lambda: 1, name=f"step-{number}") for number in range(count))

    def chain():
        flow = first
        for task in rest:
            flow = flow >> task
        return flow

    for what, join in (("in a chain", chain), ("side by side", lambda: first >> rest)):
        _show(f"joining {count:,} steps {what}", join)
        _show("running them locally", schedapp.run, env.job("job", join()))


def _fires(count):
    now, schedules = datetime.now(UTC), _schedules(count * ROUNDS)

    def first_fires():
        for schedule in islice(schedules, count):
            next(schedapp.Cron(*schedule).fires(now))

    _show(f"the first fire of {count:,} new expressions", first_fires)
    cron = schedapp.Cron("*/7 6-22 * * MON-SAT", "Europe/London")
    _show(f"{count * 10:,} fires of one", lambda: deque(islice(cron.fires(now), count * 10), 0))


def _schedules(count):
    draw, zones = random.Random(count), sorted(zone for zone in available_timezones() if zone.startswith("America/"))
    for _ in range(count):
        minutes = ",".join(map(str, draw.sample(range(60), 3)))
        yield f"{minutes} {draw.randrange(24)} {draw.randint(1, 28)} * *", draw.choice(zones)


def _show(what, action, *arguments):
    show_times(what, [timed(action, *arguments) for _ in range(ROUNDS)])
