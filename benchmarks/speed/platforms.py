"""Prefect and Airflow, which need virtual environments of their own and so are found on PATH.

Only their start and their idle cost are measured. They hold one schedule or none, which can only flatter them.
"""

import shutil
from pathlib import Path

from benchmarks.speed.contenders import Contender, answers


class Platform(Contender):
    program = ""

    @classmethod
    def is_installed(cls):
        return shutil.which(cls.program) is not None

    def command(self, *arguments):
        return [self.program, *map(str, arguments)]


class Prefect(Platform):
    name, program = "Prefect", "prefect"

    def start(self, _triggers):
        self.env |= {"PREFECT_HOME": str(self.folder), "PREFECT_SERVER_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}
        self.env["PREFECT_API_URL"] = f"http://127.0.0.1:{self.port}/api"
        self.up()
        self.spawn("run_prefect.py")
        self.expect((self.folder / "ready").exists)

    def command(self, first, *rest):
        if first.endswith(".py"):
            return [Path(shutil.which(self.program)).resolve().with_name("python"), first]
        return super().command(first, *rest)

    def up(self):
        self.spawn("server", "start", "--host", "127.0.0.1", "--port", self.port, "--analytics-off")
        self.expect(lambda: answers(f"http://127.0.0.1:{self.port}/api/health"))


class Airflow(Platform):
    name, program = "Airflow", "airflow"

    def start(self, _triggers):
        self.env |= {"AIRFLOW_HOME": str(self.folder), "AIRFLOW__CORE__LOAD_EXAMPLES": "false", "DO_NOT_TRACK": "1"}
        self.env["AIRFLOW__CORE__PARALLELISM"] = "2"  # Its executor keeps a process for each.
        self.run("db", "migrate")
        self.up()

    def up(self):
        """The parts of `airflow standalone` that every installation needs, without log servers that listen widely."""
        self.spawn("api-server", "--host", "127.0.0.1", "--port", self.port)
        self.spawn("scheduler", "--skip-serve-logs")
        self.spawn("dag-processor")
        self.expect(lambda: answers(f"http://127.0.0.1:{self.port}/"))
