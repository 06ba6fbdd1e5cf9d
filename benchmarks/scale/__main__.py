"""python -m benchmarks.scale PART [--size N] [--runs N] [--minutes N] [--postgres]"""

import argparse
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.scale.celery_sends import celery_sends
from benchmarks.scale.customers import customers
from benchmarks.scale.features import features
from benchmarks.scale.fleet_costs import calendar, deploys
from benchmarks.scale.interfaces import commands, requests
from benchmarks.scale.pages import pages
from benchmarks.scale.sdk import sdk
from benchmarks.scale.set_trigger import set_trigger
from benchmarks.scale.soak import soak
from benchmarks.scale.tasks import tasks
from benchmarks.scale.token_workers import token_workers
from benchmarks.scale.work import work
from tests.support.installation import Installation
from tests.support.servers import Postgres

PARTS = {
    "pages": pages,
    "calendar": calendar,
    "deploys": deploys,
    "work": work,
    "features": features,
    "sdk": sdk,
    "customers": customers,
    "set-trigger": set_trigger,
    "tasks": tasks,
    "celery": celery_sends,
    "token-workers": token_workers,
    "commands": commands,
    "requests": requests,
    "soak": soak,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--size", type=int, default=10_000, help="jobs; the sizes of other work follow from it")
    parser.add_argument("--runs", type=int, default=1_000_000, help="runs of history, for pages and work")
    parser.add_argument("--minutes", type=int, default=20, help="for soak")
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    if options.size < 100 or (options.part in ("pages", "work") and options.runs < 10 * options.size):
        parser.error("use a size of 100 or more, and at least ten runs for each job")
    with ExitStack() as stack:
        url = stack.enter_context(Postgres(durable=True)).new_database() if options.postgres else ""
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="schedapp-scale-")))
        site = stack.enter_context(closing(Installation(folder, SCHEDAPP_DATABASE_URL=url)))
        PARTS[options.part](site, options)


main()
