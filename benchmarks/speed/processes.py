"""Contenders that give each run a process of its own, and those that fan out. Each peer has a process for each core."""

import os
import sys

from benchmarks.speed.contenders import Contender, Schedapp

ITEMS = 10_000


class _Script(Contender):
    """A script in `peers` that starts the work when it is due, with any workers that it needs."""

    def __init__(self, **servers):
        super().__init__(**servers, slots=os.cpu_count())

    def start(self, triggers):
        self.write_plan(triggers)
        for arguments in self.commands():
            self.spawn(*arguments)
        self.expect((self.folder / "ready").exists)


class Rq(_Script):
    name = "RQ"
    set_up_seconds = (5, 0.001)

    def commands(self):
        return [["run_rq.py"], *[["-m", "rq.cli", "worker", "--quiet", "--url", self.redis.url]] * self.slots]


class NewPython(_Script):
    name = "starting python"

    def commands(self):
        return [
            ["run_xargs.py", sys.executable, "-c", f"import bench_job; bench_job.record('{{}}', '{self.evidence}')"]
        ]


class _Shell:
    """A shell cannot tell the time without another process, so every start counts as the file's last change."""

    def script(self, name):
        return f"echo {name} >> {self.evidence}"

    def starts(self):
        return dict.fromkeys(self.evidence.read_text().split(), self.evidence.stat().st_mtime)


class Xargs(_Shell, _Script):
    name = "xargs"

    def commands(self):
        return [["run_xargs.py", "sh", "-c", self.script("{}")]]


class SchedappShell(_Shell, Schedapp):
    def work(self, name):
        return {"shell": self.script(name)}


class Chord(_Script):
    name = "a Celery chord"
    set_up_seconds = (8, 0)

    def commands(self):
        worker = ["-m", "celery", "-A", "chord_app", "worker", "--concurrency", self.slots, "--loglevel", "ERROR"]
        return [worker, ["chord_app.py", ITEMS]]


class SchedappFanOut(Schedapp):
    def work(self, name):
        steps = [
            {"name": "numbers", "python": "bench_job:numbers"},
            {"name": "doubled", "python": "bench_job:double", "for_each": "numbers", "reuse": True},
            {"name": "sum", "python": "bench_job:add_up", "needs": ["doubled"]},
        ]
        return {"steps": steps, "inputs": {"count": ITEMS, "path": str(self.evidence)}}
