"""For tests of the pages about jobs and runs."""

import re
from html import unescape

from schedapp.engine.access import SYSTEM
from schedapp.engine.operations.run_now import start_run
from schedapp.engine.transactions import write_transaction
from schedapp.models.fields import to_micros
from tests.support.attempt_log import Log

PIPELINE = """
jobs:
  - name: job
    steps:
      - {name: extract, shell: "true"}
      - {name: load, needs: [extract], shell: "true"}
      - {name: publish, needs: [load], shell: "true"}
"""


def words(response):
    """What a reader sees, on one line."""
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def started(world, job=None, **options):
    """A manual run. `job` is YAML for the job `job`, or the keys of a one-step one."""
    world.deploy(job if isinstance(job, str) else {"jobs": [{"name": "job", "shell": "true", **(job or {})}]})
    return start_run(world.job(), SYSTEM, world.now, **options)


class Printer:
    """Stores output as a worker does."""

    def __init__(self, world, attempt):
        self.world, self.log = world, Log(attempt.id)

    def __call__(self, data, stream="stdout"):
        with write_transaction():
            self.log.store(data, stream, to_micros(self.world.now))
