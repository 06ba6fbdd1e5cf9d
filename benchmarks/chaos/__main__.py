"""python -m benchmarks.chaos [fleet|up|tokens] [OPTIONS]; see --help."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.chaos.run import run_chaos

parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos")
parser.add_argument(
    "target",
    nargs="?",
    choices=["fleet", "up", "tokens"],
    default="fleet",
    help="PostgreSQL and Redis, SQLite, or token workers",
)
parser.add_argument("--fires", type=int, default=20_000, help="the least number of due times")
parser.add_argument("--seconds", type=int, default=240, help="how long they are spread over")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--light", action="store_true", help="use mostly jobs that keep their process, for many fires")
parser.add_argument("--upgrade", action="store_true", help="run the first half under the released version")
parser.add_argument("--break-claim", action="store_true", help="make the database forget some claims; it must fail")
options = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix="schedapp-chaos-"))
report = run_chaos(
    folder,
    options.target,
    options.fires,
    options.seconds,
    options.seed,
    options.break_claim,
    options.light,
    options.upgrade,
)
totals = {
    "Faults": report.inflicted,
    "Due times": report.outcomes,
    "Events": report.events,
    "Attempts": report.attempts,
}
for title, counts in totals.items():
    print(f"{title}: {counts.total():,} ({', '.join(f'{name} {count:,}' for name, count in counts.most_common())})")
for promise, faults in report.faults.items():
    print(f"FAILED  {promise}: {len(faults):,}, such as: {faults[0]}" if faults else f"ok      {promise}")
if not report.passed:
    sys.exit(f"The logs and the evidence are in {folder}.")
shutil.rmtree(folder)
