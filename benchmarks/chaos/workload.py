"""The jobs. Each appends a line to one file when it starts and when it ends, and long ones also while they run."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import takewhile

import schedapp

POOL_SLOTS = 2
ITEMS = [1, 2, 3, 4, 5]
EVIDENCE, INCOMING = "evidence", "incoming"
_TICK_SECONDS = 0.2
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


def _shell(seconds=0):
    pause = f"sleep {seconds}; " if seconds else ""
    return {"shell": f'echo "start {_FACTS}" >> {EVIDENCE}; {pause}echo "end {_FACTS}" >> {EVIDENCE}'}


def _on_event(name, event, cause="", follows=None):
    """Its lines end with what its event gave it, which is also its output. Several kills in a row do not fail it."""
    lines = [f'echo "{edge} {_FACTS} {cause}" >> {EVIDENCE}' for edge in ("start", "end")]
    keys = {"shell": "; ".join([*lines, f'echo "{cause}"']), "retries": 5}
    return Job(name, None, keys, "queue", (name, 1), event, follows)


def _long_shell(ticks):
    """It works in the background, in a process group of its own, after its command has ended."""
    work = f'for _ in $(seq {ticks}); do sleep {_TICK_SECONDS}; echo "tick {_FACTS}"; done; echo "end {_FACTS}"'
    return {"shell": f"echo \"start {_FACTS}\" >> {EVIDENCE}; timeout 999 sh -c '{work}' >> {EVIDENCE} &"}


class Workload:
    def __init__(self, fires, seconds):
        self.start = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=2)
        self.end = self.start + timedelta(seconds=seconds - 1)
        each_second, pooled = "* * * * * ?", _shell(0.2) | {"pool": "narrow"}
        self.jobs = [
            *(Job(f"pooled-{n}", each_second, pooled, limit=("the pool", POOL_SLOTS)) for n in range(4)),
            Job("one-active", each_second, _shell(0.5) | {"max_active_runs": 1}, limit=("one-active", 1)),
            *(
                Job(overlap, each_second, _shell(1.2), overlap, limit=(overlap, 1))
                for overlap in ("skip", "queue", "replace")
            ),
            Job("fan-out", each_second, _shell(0.1) | {"for_each": ITEMS, "max_parallel": 2}, "skip", ("fan-out", 2)),
            Job("slow", "*/3 * * * * ?", _shell(4)),
        ]
        quick = [_shell(), {"python": "witness:run"}, _shell(), {"python": "witness:run", "reuse": True}]
        for n in range(math.ceil(fires / seconds) - len(self.jobs) + 1):
            self.jobs.append(Job(f"quick-{n}", each_second, quick[n % len(quick)]))
        ticks = round(seconds / 8 / _TICK_SECONDS) + 5
        alone = {"python": "witness:run", "inputs": {"name": "long-alone", "ticks": ticks}, "max_active_runs": 1}
        self.jobs += [
            *(
                Job(f"long-{n}", "*/2 * * * * ?", _long_shell(ticks) | {"pool": "one"}, "skip", ("the pool of one", 1))
                for n in range(2)
            ),
            Job("long-alone", "*/2 * * * * ?", alone, "skip", ("long-alone", 1)),
            *(
                Job(f"long-own-{n}", "*/2 * * * * ?", _long_shell(ticks), "skip", (f"long-own-{n}", 1))
                for n in range(4)
            ),
            _on_event("after-quick", {"after": "quick-0"}, follows="quick-0"),
            _on_event("after-fan-out", {"after": "fan-out"}, follows="fan-out"),
            _on_event(
                "on-file", {"files": {"pattern": f"{INCOMING}/*", "stable_for": 1}}, "${SCHEDAPP_INPUT_FILE##*/}"
            ),
            _on_event("on-webhook", {"webhook": True}, "$SCHEDAPP_INPUT_EVENT"),
            _on_event("second", {"after": "on-webhook"}, "$SCHEDAPP_OUTPUT_ON_WEBHOOK"),
            _on_event("third", {"after": "second"}, "$SCHEDAPP_OUTPUT_SECOND"),
        ]
        # By name, when each is both delivered to the webhook and written as a file.
        self.sent = {f"event-{n}": self.start.timestamp() + n for n in range(seconds)}

    def definitions(self):
        span = {"start": self.start.isoformat(), "end": self.end.isoformat()}
        jobs = [
            {"name": job.name, "inputs": {"name": job.name}, "retries": 1, "retry_delay": 0, **job.keys}
            | {"triggers": [{"name": "t", "overlap": job.overlap} | (job.event or span | {"cron": job.cron})]}
            for job in self.jobs
        ]
        return {"pools": {"narrow": POOL_SLOTS, "one": 1}, "jobs": jobs}

    def due_times(self, job):
        """As the preview gives them, in whole seconds."""
        if job.event:
            return []
        fires = schedapp.Cron(job.cron).fires(self.start - timedelta(seconds=1))
        return [int(fire.timestamp()) for fire in takewhile(lambda fire: fire <= self.end, fires)]
