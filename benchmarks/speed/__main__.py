"""python -m benchmarks.speed [WORK ...] [--repeat N] [--only NAME]"""

import argparse
import math
import random
import statistics
import subprocess
import sys
from functools import partial

from benchmarks.speed import fires, measures
from benchmarks.speed.contenders import APScheduler, Beat, Dbos, Schedapp, SchedappByDefault
from benchmarks.speed.platforms import Airflow, Prefect
from benchmarks.speed.processes import Chord, NewPython, Rq, SchedappFanOut, SchedappShell, Xargs
from tests.support.servers import Postgres, Redis


def next_fires(library):
    command = [sys.executable, "-m", "benchmarks.speed.fires", library, str(random.randrange(10**9))]
    first, iterating = map(float, subprocess.check_output(command).split())
    return {"first fire from text, a second": first, "iterating, a second": iterating}


def works(postgres, redis):
    """Each work's entries: a contender's name, and a function that measures it once."""

    def entries(measure, *contenders):
        return {kind.name: lambda kind=kind, on=on: measure(kind(**on)) for kind, on in contenders}

    on_postgres, on_redis = {"postgres": postgres}, {"redis": redis}
    on_both = on_postgres | on_redis
    ours, apscheduler, beat = (Schedapp, {}), (APScheduler, {}), (Beat, on_both)
    platforms = [(kind, {}) for kind in (Prefect, Airflow) if kind.is_installed()]
    table = {}
    for count in (1000, 10_000):
        burst = partial(measures.burst, count=count)
        table[f"burst-{count}-sqlite"] = entries(burst, ours, apscheduler)
        table[f"process-{count}-python"] = entries(burst, (SchedappByDefault, {}), (Rq, on_redis), (NewPython, {}))
        table[f"process-{count}-shell"] = entries(burst, (SchedappShell, {}), (Xargs, {}))
        table[f"burst-{count}-postgres"] = entries(
            burst, *((kind, on_postgres) for kind in (Schedapp, APScheduler, Dbos))
        )
    return table | {
        "burst-1000-celery": entries(partial(measures.burst, count=1000), (Schedapp, on_both), beat),
        "fan-out": entries(measures.fan_out, (SchedappFanOut, {}), (Chord, on_redis)),
        "lateness": entries(measures.lateness, ours, (SchedappByDefault, {}), apscheduler, beat),
        "lateness-beside-waiting": entries(measures.lateness_beside_waiting, ours),
        "failover": entries(measures.failover, (Schedapp, on_both)),
        "edit": entries(measures.edit, ours, beat),
        "fires": {library: partial(next_fires, library) for library in fires.LIBRARIES},
        "restart": entries(measures.restart, ours, *platforms),
        # Celery's own default is a process for each core.
        "idle-few": entries(partial(measures.idle, count=10), ours, (Beat, on_both | {"slots": 2}), *platforms),
        "idle-10000": entries(partial(measures.idle, count=10_000), ours, (Beat, on_both | {"slots": 2})),
    }


def report(work, medians):
    for figure in next(iter(medians.values())):
        values = {name: figures[figure] for name, figures in medians.items() if figure in figures}
        shown = [
            f"{name} {'did not finish' if math.isinf(value) else f'{value:,.3f}'}" for name, value in values.items()
        ]
        by_default = values.pop(SchedappByDefault.name, None)
        if ours := values.pop("schedapp", by_default):
            for peer, theirs in values.items():
                ratio = ours / theirs if figure.endswith("a second") and theirs else theirs / ours
                shown.append(f"{ratio:.2f} times as good as {peer}")
        print(f"{work}, {figure}: {'; '.join(shown)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", help="beginnings of the names of works; all by default")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--only", action="append", help="a contender's name; repeat it for several")
    options = parser.parse_args()
    with Postgres(durable=True) as postgres, Redis() as redis:
        for work, entries in works(postgres, redis).items():
            entries = {name: once for name, once in entries.items() if name in (options.only or entries)}
            if entries and work.startswith(tuple(options.works) or ""):
                rounds = [{name: once() for name, once in entries.items()} for _ in range(options.repeat)]
                median = {n: {f: statistics.median(r[n][f] for r in rounds) for f in rounds[0][n]} for n in entries}
                report(work, median)


main()
