"""One chaos run, from starting the servers to the verdict."""

import json
import logging
import random
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from threading import Event, Thread
from urllib.parse import urlsplit

from benchmarks.chaos import verdict
from benchmarks.chaos.havoc import Fleet, OneMachine, break_claim
from benchmarks.chaos.release import Release, released_code
from benchmarks.chaos.sender import Sender
from benchmarks.chaos.tokens import TokenWorkers
from benchmarks.chaos.workload import EVIDENCE, INCOMING, MODULE, Workload
from tests.support.installation import Installation
from tests.support.servers import Postgres, Redis

log = logging.getLogger(__name__)

_PAST_A_LEASE_SECONDS = 55
_LONG_FAULT_EVERY = 10
_SOMETIMES_PAST_A_LEASE = ("freeze a worker", "freeze the worker", "partition a worker", "lock the database")
_STUCK_SECONDS = 180
_PROGRESS_SECONDS = 60
VERDICT = "verdict.txt"


@dataclass
class Report:
    due: int
    outcomes: Counter  # Due times, by the state of their run or record.
    events: Counter  # Their runs, by job.
    attempts: Counter
    inflicted: Counter
    faults: dict[str, list[str]]

    @property
    def passed(self):
        return not any(self.faults.values())

    def lines(self):
        totals = {"Faults": self.inflicted, "Due times": self.outcomes, "Events": self.events}
        for title, counts in (totals | {"Attempts": self.attempts}).items():
            yield f"{title}: {counts.total():,} ({', '.join(f'{name} {n:,}' for name, n in counts.most_common())})"
        for promise, faults in self.faults.items():
            yield f"FAILED  {promise}: {len(faults):,}, such as: {faults[0]}" if faults else f"ok      {promise}"


def run_chaos(folder, target, fires, seconds, seed, broken_claim=False, light=False, upgrade=False):
    """A run too short to wait out a lease shares one home, and its faults are brief."""
    is_long, chance = seconds >= 2 * _PAST_A_LEASE_SECONDS, random.Random(seed)
    new_workload = partial(Workload, fires, seconds, light, target == "tokens", upgrade)
    with ExitStack() as stack:
        env = {"SCHEDAPP_DATABASE_URL": "", "SCHEDAPP_SECRET_KEY": "a key for the chaos run and nothing else " * 2}
        start = TokenWorkers if target == "tokens" else OneMachine
        if target == "fleet":
            postgres, redis = stack.enter_context(Postgres(durable=is_long)), stack.enter_context(Redis())
            env |= {"SCHEDAPP_DATABASE_URL": postgres.new_database(), "SCHEDAPP_BROKER_URL": redis.url}
            start = partial(Fleet, postgres=postgres, redis=redis, apart=is_long)
        installation = stack.enter_context(closing(Installation(folder, **env)))
        installation.write("witness.py", MODULE)
        (folder / INCOMING).mkdir()
        evidence, inflicted, killed = installation.write(EVIDENCE, ""), Counter(), set()
        stack.enter_context(_showing_progress(evidence))
        if upgrade:
            workload, inflicted = _run_the_release(installation, new_workload, chance)
        installation.python("")  # It makes the database, or migrates it.
        if upgrade:
            log.info("The database is migrated.")
            killed = set(installation.query(verdict.ENDED_BY_THE_RELEASE))
        if broken_claim:
            break_claim(installation)
        system = stack.enter_context(closing(start(installation)))
        workload = workload if upgrade else new_workload()
        sender = stack.enter_context(closing(Sender(workload, folder, _deploy(installation, workload), system.address)))
        time.sleep(max(workload.start.timestamp() - time.time(), 0))
        inflicted += _inflict(system, workload.end.timestamp(), chance, is_long)
        log.info("The faults are over.")
        _settle(system, installation, evidence, workload, sender)
        log.info("The work is over, and is being checked.")
        records = [verdict.Record(*row) for row in installation.query(verdict.RUNS)]
        attempts = {tuple(key): state for *key, state in installation.query(verdict.ATTEMPTS)}
        marks = verdict.read_marks(evidence.read_text())
        killed |= set(installation.query(verdict.WITH_A_KILLED_RUNNER))
        faults = verdict.find_faults(workload, records, attempts, marks, killed)
        faults["no sound job failed"] = [
            "run {}, attempt {}, on {}: {}".format(*row) for row in installation.query(verdict.FAILURES)
        ]
        faults["no process crashed"] = [f"see {process.log}" for process in system.strays()] + [
            f"see {p.log}" for p in installation.processes if "ended with status 1" in p.log.read_text()
        ]
        due = sum(len(workload.due_times(job)) for job in workload.jobs)
        report = Report(due, *_totals(records), Counter(attempts.values()), inflicted, faults)
        # Before anything is stopped, which can itself fail.
        every_fault = (f"{promise}: {fault}" for promise, found in faults.items() for fault in found)
        (folder / VERDICT).write_text("".join(f"{line}\n" for line in (*report.lines(), *every_fault)))
    return report


def _totals(records):
    outcomes, events = Counter(), Counter()
    for record in records:
        if record.kind == "event":
            events[record.job.rstrip("-0123456789")] += 1
        else:
            outcomes[record.state] += record.count
    return outcomes, events


@contextmanager
def _showing_progress(evidence):
    def show():
        ended = 0
        with evidence.open("rb") as file:
            while not stop.wait(_PROGRESS_SECONDS):
                ended += sum(line.startswith(b"end") for line in file)
                log.info("%s attempts have reached their end.", f"{ended:,}")

    stop = Event()
    Thread(target=show, daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _run_the_release(installation, new_workload, chance):
    """Run the first half under the released version, and stop it. Return the workload and the faults."""
    with released_code(installation):
        system, workload = Release(installation), new_workload()
        installation.write("jobs.json", json.dumps(workload.definitions(released=True)))
        installation.python(f"""
            import datetime, json, pathlib
            from schedapp.engine.access import SYSTEM
            from schedapp.engine.deploy import deploy
            from schedapp.spec.definitions import DefinitionFile
            folder = {str(installation.folder)!r}
            file = DefinitionFile.read(json.loads(pathlib.Path(folder, "jobs.json").read_text()), "chaos", "", folder)
            deploy([file], SYSTEM, {workload.start!r} - datetime.timedelta(seconds=2))
        """)
        inflicted = _inflict(system, workload.new_from.timestamp(), chance, is_long=True, every=20)  # All hit one part.
        system.wait_for_heartbeats()  # A part that is still starting would not stop in good order.
        system.stop()
        log.info("The release has stopped.")
    return workload, inflicted + Counter(["upgrade"])


def _settle(system, installation, evidence, workload, sender):
    """Wait until all is over, or has stood still for long. The verdict then names what is left."""
    pending, size, moved_at = "SELECT count(*) FROM schedapp_trigger WHERE next_due_at IS NOT NULL", 0, time.time()
    starts = Counter()
    while time.time() < moved_at + _STUCK_SECONDS:
        system.revive()
        have_arrived = sender.is_done() and len(installation.query(verdict.FILE_RUNS)) >= len(workload.sent)
        if have_arrived and installation.query(pending) == installation.query(verdict.UNFINISHED) == [(0,)]:
            return
        with evidence.open() as file:
            file.seek(size)
            if lines := file.readlines():
                size, moved_at = file.tell(), time.time()
        new = [line for line in lines if line.startswith("start")]
        starts.update(new)
        if any(starts[line] > 1 for line in new):  # An attempt has run twice, and more may do so for ever.
            return
        time.sleep(max(0.1, len(workload.sent) / 500))


def _deploy(installation, workload):
    """Deployed as of a moment before its start, so that no fire is lost to a slow deploy. Gives the webhook's path."""
    path = installation.write("jobs.json", json.dumps(workload.definitions()))
    address = installation.python(f"""
        import datetime, pathlib
        from schedapp.engine.access import SYSTEM
        from schedapp.engine.definitions.deploy import deploy
        from schedapp.engine.webhooks.addresses import address_for
        from schedapp.models import Trigger
        from schedapp.sdk.definition_files import load_named
        from schedapp.spec.definitions import DefinitionFile
        loaded = load_named(pathlib.Path({str(path)!r}))
        file = DefinitionFile.read(loaded.data, "chaos", "", loaded.folder)
        now = {workload.new_from!r} - datetime.timedelta(seconds=2)
        deploy([file], SYSTEM, now, bundles=loaded.bundles)
        print(address_for(Trigger.objects.get(automation="webhook"), SYSTEM, now))
    """)
    return urlsplit(address.strip()).path


def _inflict(system, until, chance, is_long, every=6):
    """Each kind of fault in turn, in shuffled rounds, overlapping where their victims differ."""
    inflicted, names, suffering = Counter(), [], {}
    faults, next_at = system.faults, time.time()

    def is_over():
        return time.time() >= until and len(inflicted) == len(faults)

    while suffering or not is_over():
        for victim, (repair_at, damage) in list(suffering.items()):
            if time.time() >= repair_at:
                damage.close()
                del suffering[victim]
        if next_at <= time.time() and not is_over():
            names = names or chance.sample(list(faults), len(faults))
            if spared := [victim for victim in faults[names[-1]] if victim not in suffering]:
                name, victim, damage = names.pop(), chance.choice(spared), ExitStack()
                damage.enter_context(faults[name][victim]())
                lasts = chance.uniform(1, 4) if is_long else chance.uniform(0.2, 0.8)
                if is_long and name in _SOMETIMES_PAST_A_LEASE and inflicted[name] % _LONG_FAULT_EVERY == 0:
                    lasts = _PAST_A_LEASE_SECONDS
                suffering[victim], next_at = (time.time() + lasts, damage), time.time() + (every if is_long else 0.7)
                inflicted[name] += 1
        system.revive()
        time.sleep(0.05)
    return inflicted
