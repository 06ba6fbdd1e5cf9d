"""python -m benchmarks.chaos [fleet|up|tokens] [OPTIONS]; see --help."""

import argparse
import logging
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.chaos.run import VERDICT, log, run_chaos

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
parser.add_argument("--keep", action="store_true", help="keep its folder even if it passes")
options = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix="schedapp-chaos-"))
logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
log.setLevel(logging.INFO)
log.info("It works in %s.", folder)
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
print(*report.lines(), sep="\n")
if options.keep or not report.passed:
    print(f"The logs, the database, the evidence and {VERDICT} are in {folder}.")
    sys.exit(not report.passed)
shutil.rmtree(folder)
