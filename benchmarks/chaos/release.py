"""The released version, taken from the repository's history, for a run that is upgraded halfway."""

import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.chaos.havoc import SLOTS, Parts

COMMIT = "79bc7b4"


@contextmanager
def released_code(installation):
    """Within this block, the installation's commands are the release's."""
    folder = installation.folder / COMMIT
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=Path(__file__).parents[2])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    with patch.dict(installation.env, PYTHONPATH=str(folder), PYTHONSAFEPATH="1"):
        assert installation.python("import schedapp; print(schedapp.__file__)").startswith(str(folder))
        yield


class Release(Parts):
    """A scheduler and two workers. Only the scheduler is broken, as that version's jobs die with their worker."""

    def __init__(self, installation):
        super().__init__(installation, [("scheduler", 0), ("worker", 0), ("worker", 1)])
        self.wait_for_heartbeats()
        self.faults = {"kill the release's scheduler": {"scheduler": partial(self._killed, "scheduler", 0)}}

    def stop(self):
        """As the changelog says: every part stops before the next version starts."""
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            process.wait()

    def _start(self, role, n):
        return self._installation.start(role, *(("--slots", SLOTS) if role == "worker" else ()))
