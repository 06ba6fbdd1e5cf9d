"""SDK tasks in real Podman, on a Python that has none of schedapp's dependencies."""

import os
import sys
from pathlib import Path

import pytest

from tests.runner.test_containers import IMAGE, podman, site  # noqa: F401

pytestmark = pytest.mark.once

TASKS = """
    import os
    from dataclasses import dataclass
    from datetime import datetime

    import schedapp
    from rates import RATE

    env = schedapp.TaskEnvironment("boxed", secrets="token", **{options!r})

    @dataclass
    class Order:
        at: datetime
        amount: int

    @env.task
    def extract(due: datetime) -> Order:
        return Order(due, len(os.environ["TOKEN"]))

    @env.task
    async def total(extract: Order) -> list:
        context = schedapp.ctx()
        return [extract.amount * RATE, extract.at == context.scheduled_for, context.custom_context, os.getsid(0)]

    env.job("orders", extract >> total, triggers=schedapp.Trigger.monthly("due", custom_context=dict(shop="main")))
"""


def test_steps_get_their_types_secrets_context_and_local_modules(site):  # noqa: F811
    lent = {sys.base_prefix, "/usr", "/lib", "/lib64"}
    mounts = [f"{path}:{path}:ro" for path in sorted(lent) if Path(path).exists()]
    options = {"image": IMAGE, "interpreter": os.path.realpath(sys.executable), "mounts": mounts}
    site.api("PUT", "secrets/token", {"value": "twelve-chars"})
    site.installation.write("rates.py", "RATE = 2")
    site.installation.cli("deploy", "-f", site.installation.write("tasks.py", TASKS.format(options=options)))
    run = site.ended(site.api("POST", "jobs/boxed.orders/runs", {"trigger": "monthly"})["id"])
    assert run["output"] == [24, True, {"shop": "main"}, 1], run
