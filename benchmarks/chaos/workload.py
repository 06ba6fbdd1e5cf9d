"""The jobs. Each appends a line to one file when it starts and when it ends, and long ones also while they run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import takewhile

import schedapp

POOL_SLOTS = 2
ITEMS = [1, 2, 3, 4, 5]
EVIDENCE, INCOMING = "evidence", "incoming"
WORKERS = [1, 2, 3]  # The names of token workers, which are then also their items' numbers.
LOCAL_QUEUE = "local"  # Only a worker that has the database watches for files.
_TICK_SECONDS = 0.2
_LONGEST_JOB_SECONDS = 75  # It outlasts any fault. A run ends only after two of these in a row.
_FACTS = "$SCHEDAPP_RUN_ID ${SCHEDAPP_ITEM:-0} $SCHEDAPP_ATTEMPT $SCHEDAPP_INPUT_NAME $SCHEDAPP_SCHEDULED_FOR"
MODULE = f'''
import os, time

def run(name, ticks=0):
    facts = os.path.expandvars("{_FACTS.replace("${SCHEDAPP_ITEM:-0}", "0")}".replace("$SCHEDAPP_INPUT_NAME", name))
    for edge in ("start", *["tick"] * ticks, "end"):
        time.sleep({_TICK_SECONDS} if edge == "tick" else 0)
        with open("{EVIDENCE}", "a") as file:
            file.write(f"{{edge}} {{facts}}\\n")
'''


@dataclass
class Job:
    name: str
    cron: str | None
    keys: dict
    overlap: str = "allow"
    limit: tuple[str, int] | None = None  # What it shares, and how many may run in that at once.
    event: dict | None = None  # Its trigger's keys, if it has no cron.
    follows: str | None = None  # The scheduled job that it comes after. Any other event's job gets all that is sent.
    is_new: bool = False  # The release cannot run it, or a job that follows it.
    items: Sequence[int] = ()


def _shell(seconds=0):
    pause = f"sleep {seconds}; " if seconds else ""
    return {"shell": f'echo "start {_FACTS}" >> {EVIDENCE}; {pause}echo "end {_FACTS}" >> {EVIDENCE}'}


def _on_event(name, event, cause="", follows=None):
    """Its lines end with what its event gave it, which is also its output. Several kills in a row do not fail it."""
    lines = [f'echo "{edge} {_FACTS} {cause}" >> {EVIDENCE}' for edge in ("start", "end")]
    keys = {"shell": "; ".join([*lines, f'echo "{cause}"']), "retries": 5}
    return Job(name, None, keys, "queue", (name, 1), event, follows, is_new=True)


def _long_shell(ticks):
    """It works in the background, in a process group of its own, after its command has ended."""
    work = f'for _ in $(seq {ticks}); do sleep {_TICK_SECONDS}; echo "tick {_FACTS}"; done; echo "end {_FACTS}"'
    return {"shell": f"echo \"start {_FACTS}\" >> {EVIDENCE}; timeout 999 sh -c '{work}' >> {EVIDENCE} &"}


class Workload:
    """With `light`, most jobs keep their process and none is missed. With `upgrade`, the new ones start halfway."""

    def __init__(self, fires, seconds, light=False, tokens=False, upgrade=False):
        self.start = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=2)
        self.end = self.start + timedelta(seconds=seconds - 1)
        self.new_from = self.start + timedelta(seconds=seconds // 2 if upgrade else 0)
        self._runs_all = {"missed": "all", "overlap": None} if light else {}  # Each fire then waits for the last.
        each_second, pooled = "* * * * * ?", _shell(0.2) | {"pool": "narrow"}
        fan_out = _shell(0.1) | {"for_each": ITEMS, "max_parallel": 2}
        self.jobs = [
            *(Job(f"pooled-{n}", each_second, pooled, limit=("the pool", POOL_SLOTS)) for n in range(4)),
            Job("one-active", each_second, _shell(0.5) | {"max_active_runs": 1}, limit=("one-active", 1)),
            *(
                Job(overlap, each_second, _shell(1.2), overlap, limit=(overlap, 1))
                for overlap in ("skip", "queue", "replace")
            ),
            Job("fan-out", each_second, fan_out, "skip", ("fan-out", 2), is_new=True, items=ITEMS),
            Job("slow", "*/3 * * * * ?", _shell(4)),
        ]
        reusing = {"python": "witness:run", "reuse": True}
        quick = [_shell(), {"python": "witness:run"}, _shell(), reusing, *[reusing] * (36 if light else 0)]
        count = math.ceil(fires / seconds) - len(self.jobs) + 2
        self.jobs += [Job(f"quick-{n}", each_second, quick[n % len(quick)]) for n in range(count)]
        for n in range(count // 20 + 1 if light else 1):
            self.jobs += [
                Job(f"leader-{n}", each_second, reusing, is_new=True),
                _on_event(f"after-leader-{n}", {"after": f"leader-{n}"}, follows=f"leader-{n}"),
            ]
        if tokens:
            each = _shell() | {"on_each_worker": True, "retries": 3, "retry_delay": 30}
            self.jobs.append(Job("each-worker", "*/2 * * * * ?", each, "skip", is_new=True, items=WORKERS))
        ticks = round(min(seconds / 8, _LONGEST_JOB_SECONDS) / _TICK_SECONDS) + 5
        alone = {"python": "witness:run", "inputs": {"name": "long-alone", "ticks": ticks}, "max_active_runs": 1}
        long, each_two = _long_shell(ticks), "*/2 * * * * ?"
        on_file = {"files": {"pattern": f"{INCOMING}/*", "stable_for": 1}}
        on_file = _on_event("on-file", on_file, "${SCHEDAPP_INPUT_FILE##*/}")
        on_file.keys |= {"queue": LOCAL_QUEUE} if tokens else {}
        self.jobs += [
            *(
                Job(f"long-{n}", each_two, long | {"pool": "one"}, "skip", ("the pool of one", 1), is_new=True)
                for n in range(2)
            ),
            Job("long-alone", each_two, alone, "skip", ("long-alone", 1)),
            *(Job(f"long-own-{n}", each_two, long, "skip", (f"long-own-{n}", 1), is_new=True) for n in range(4)),
            _on_event("after-fan-out", {"after": "fan-out"}, follows="fan-out"),
            on_file,
            _on_event("on-webhook", {"webhook": True}, "$SCHEDAPP_INPUT_EVENT"),
            _on_event("second", {"after": "on-webhook"}, "$SCHEDAPP_OUTPUT_ON_WEBHOOK"),
            _on_event("third", {"after": "second"}, "$SCHEDAPP_OUTPUT_SECOND"),
        ]
        # By name, when each is both delivered to the webhook and written as a file.
        moments = range(int(self.new_from.timestamp()), int(self.end.timestamp()) + 1)
        self.sent = {f"event-{n}": moment for n, moment in enumerate(moments)}
        self._due_times = cache(self._walk)

    def definitions(self, released=False):
        """The release keeps every Python process, and has no key for that."""
        jobs = [
            {"name": job.name, "inputs": {"name": job.name}, "retries": 1, "retry_delay": 0}
            | {key: value for key, value in job.keys.items() if not (released and key == "reuse")}
            | {"triggers": [{"name": "t", "overlap": job.overlap} | (job.event or self._schedule(job))]}
            for job in self.jobs
            if not (released and job.is_new)
        ]
        return {"pools": {"narrow": POOL_SLOTS, "one": 1}, "jobs": jobs}

    def due_times(self, job):
        """As the preview gives them, in whole seconds."""
        return [] if job.event else self._due_times(job.cron, self._start_of(job))

    def _start_of(self, job):
        return self.new_from if job.is_new else self.start

    def _schedule(self, job):
        span = {"cron": job.cron, "start": self._start_of(job).isoformat(), "end": self.end.isoformat()}
        return span | (self._runs_all if job.name.startswith(("quick", "leader")) else {})

    def _walk(self, cron, start):
        fires = schedapp.Cron(cron).fires(start - timedelta(seconds=1))
        return [int(fire.timestamp()) for fire in takewhile(lambda fire: fire <= self.end, fires)]
