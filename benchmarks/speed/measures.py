"""One measurement of one contender. Each returns its figures by name."""

import math
import sqlite3
import statistics
import time
from contextlib import closing, contextmanager

from benchmarks.speed.contenders import Schedapp, wait_until

IDLE = 10_000
_SETTLE_SECONDS = 2
_GIVE_UP_SECONDS = 120


def idle_triggers(count):
    """Each at its own time of day, none within the next two hours."""
    return {f"idle-{number}": int(time.time()) + 7200 + number * 7 % 70_000 for number in range(count)}


@contextmanager
def started(contender, count, triggers_at, **options):
    """Start it with triggers that come due a little after it is ready. Yields the first due time."""
    fixed, each = contender.set_up_seconds
    lead = fixed + each * count
    while True:
        with contender:
            due = math.ceil(time.time() + lead)
            contender.start(triggers_at(due), **options)
            if time.time() + _SETTLE_SECONDS < due:
                time.sleep(due - time.time() - 0.5)
                yield due
                return
        lead *= 2


def burst(contender, count):
    with started(contender, count, lambda due: {f"job-{number}": due for number in range(count)}) as due:
        # Counting lines is all that this does meanwhile, so as to leave the processors to the contender.
        finished = wait_until(lambda: contender.evidence.read_bytes().count(b"\n") >= count, _GIVE_UP_SECONDS, 0.5)
        starts = contender.starts()
        assert min(starts.values(), default=due) >= due, f"{contender.name} started a job early"
        figures = {"s": max(starts.values()) - due if finished and len(starts) == count else math.inf}
        if isinstance(contender, Schedapp) and not contender.database:
            figures["commits a run"] = _commits(contender, count) / count
        return figures


def fan_out(contender):
    """From the due time until the sum of the items' results has been checked."""
    with started(contender, 1, lambda due: {"sum": due}) as due:
        return {"s": wait_until(contender.starts, _GIVE_UP_SECONDS, 0.5).get("sum", math.inf) - due}


def _commits(contender, count):
    """Each transaction stamps its rows with one time of its own. Also checks that every run was recorded."""
    with closing(sqlite3.connect(contender.folder / "home" / "schedapp.db")) as database:
        succeeded = "SELECT count(*) FROM schedapp_run WHERE state = 'succeeded'"
        assert wait_until(lambda: database.execute(succeeded).fetchone()[0] == count, 30, 0.1)
        stamps = " UNION ".join(f"SELECT {name}_at FROM schedapp_run" for name in ("queued", "started", "finished"))
        return len(database.execute(stamps).fetchall())


def lateness(contender, samples=100, idle=IDLE, **options):
    """One fire a second, among triggers that stay idle."""

    def triggers_at(due):
        return idle_triggers(idle) | {f"probe-{number}": due + number for number in range(samples)}

    with started(contender, IDLE, triggers_at, **options) as due:
        time.sleep(samples + 1)
        wait_until(lambda: len(contender.starts()) >= samples, 60, 0.5)
        starts = contender.starts()
    late = sorted((starts.get(f"probe-{number}", math.inf) - due - number) * 1000 for number in range(samples))
    assert late[0] >= 0, f"{contender.name} started a job early"
    return {"median ms": statistics.median(late), "p99 ms": late[math.ceil(samples * 0.99) - 1]}


def lateness_beside_waiting(contender, samples=100):
    """The 10,000 others are now runs that wait: half for a window, half as sensors that check hourly."""
    hour = (time.gmtime().tm_hour + 12) % 24
    once = [{"name": "once", "cron": "@once"}]
    waits = [
        {"shell": "true", "window": {"from": f"{hour}:00", "to": f"{hour}:30"}},
        {"python": "builtins:bool", "sensor": {"every": "1h"}},
    ]
    jobs = [{"name": f"waiting-{number}", **waits[number % 2], "triggers": once} for number in range(IDLE)]
    contender.set_up_seconds = (20, 0.001)
    return lateness(contender, samples, idle=0, more_jobs=jobs)


def failover(contender, kills=3):
    """Lateness while further schedulers are killed, each at the moment that it would be firing."""
    with started(contender, 0, lambda due: {f"probe-{n}": due + n for n in range(kills * 3)}) as due:
        for number in range(kills):
            contender.spawn("-m", "schedapp", "scheduler")
            time.sleep(due + number * 3 + 2 - 0.009 - time.time())
            contender.processes[-1].kill()
        wait_until(lambda: len(contender.starts()) == kills * 3, 30, 0.5)
        starts = contender.starts()
    return {"worst ms": max(starts.get(f"probe-{n}", math.inf) - due - n for n in range(kills * 3)) * 1000}


def edit(contender, samples=5):
    """From asking for a trigger to be due at once until its job starts; and how late others are meanwhile."""
    probes = samples * 4

    def triggers_at(due):
        return idle_triggers(IDLE) | {f"probe-{number}": due + number for number in range(probes)}

    contender.set_up_seconds = (contender.set_up_seconds[0] + 4, contender.set_up_seconds[1])
    with started(contender, IDLE, triggers_at) as due:
        delays = []
        for number in range(samples):
            name = f"idle-{number}"
            asked = contender.make_due(name)
            started_at = wait_until(lambda name=name: contender.starts().get(name), _GIVE_UP_SECONDS, 0.05) or math.inf
            delays.append((started_at - asked) * 1000)
            time.sleep(2.97 - time.time() % 1)  # So that edits land just before another trigger is due.
        time.sleep(max(due + probes + 1 - time.time(), 0))
        starts = contender.starts()
    worst = max(starts.get(f"probe-{number}", math.inf) - due - number for number in range(probes))
    return {"ms": statistics.median(delays), "worst lateness of others, ms": worst * 1000}


def idle(contender, count, seconds=30):
    with contender:
        contender.start(idle_triggers(count))
        time.sleep(15)
        family = contender.family()
        used = sum(sum(process.cpu_times()[:2]) for process in family)
        time.sleep(seconds)
        used = sum(sum(process.cpu_times()[:2]) for process in family) - used
        return {
            "MB": sum(process.memory_full_info().pss for process in family) / 1e6,
            "% of a core": used / seconds * 100,
        }


def restart(contender):
    with contender:
        contender.start(idle_triggers(IDLE))
        times = []
        for _ in range(3):
            contender.stop()
            began = time.monotonic()
            contender.up()
            times.append(time.monotonic() - began)
    return {"s": statistics.median(times)}
