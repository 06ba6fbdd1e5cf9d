"""A tenth of `--size` of a project's Celery tasks, due at once, until all are in the broker: schedapp, then beat."""

import json
import time
from collections import defaultdict
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from statistics import median

import psutil

from benchmarks.scale.driving import ROUNDS
from tests.project.django_project import DjangoProject
from tests.support.installation import eventually
from tests.support.servers import Redis, new_database

SETTINGS = """
import environ, os
INSTALLED_APPS += ["schedapp", "django_celery_beat"]
DEBUG, CELERY_BROKER_URL = False, os.environ["SHOP_BROKER"]
ALLOWED_HOSTS = ["127.0.0.1"]
if url := os.environ["SHOP_DATABASE"]:
    DATABASES["default"] = environ.Env.db_url_config(url)
DATABASES["default"]["CONN_MAX_AGE"] = None
"""
APP = """
import os
from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
app = Celery("shop")
app.config_from_object("django.conf:settings", namespace="CELERY")

@app.task(name="digest")
def digest(customer): ...
"""
# A crontab has no seconds, so a daily interval that last ran a day before stands in.
BEAT_ROWS = """
from datetime import UTC, datetime
from django_celery_beat.models import IntervalSchedule, PeriodicTask
daily, last = IntervalSchedule.objects.create(every=1, period="days"), datetime.fromtimestamp({due} - 86_400, UTC)
PeriodicTask.objects.bulk_create(
    PeriodicTask(name=n, task="digest", args=[n], interval=daily, last_run_at=last) for n in range({count})
)
"""
LEAD_SECONDS = 9


def celery_sends(site, options):
    figures = defaultdict(list)
    with Redis() as redis:
        for number, (name, start) in enumerate(ROUNDS * list(CONTENDERS.items())):
            (folder := site.folder / f"shop-{number}").mkdir()
            url = site.env["SCHEDAPP_DATABASE_URL"]
            env = {"SHOP_BROKER": redis.url, "SHOP_DATABASE": url and new_database(url)}
            with closing(DjangoProject(folder, "shop", **env)) as shop:
                shop.append("shop/settings.py", SETTINGS)
                shop.write("shop/celery.py", APP)
                shop.write("shop/__init__.py", "from shop.celery import app")
                shop.manage("migrate")
                due, count = int(time.time()) + LEAD_SECONDS + options.size // 10_000, options.size // 10
                figures[name].append(measure(start(shop, due, count), redis, due, count))
    medians = {name: list(map(median, zip(*rounds, strict=True))) for name, rounds in figures.items()}
    print("Both use the same database and Redis. schedapp commits each run, and beat saves every three minutes.")
    for name, (first, last, cpu) in medians.items():
        ratio = f"{medians['beat'][1] / last:.2f} times as fast as beat"
        print(f"{name}: the first after {first:.2f} s, all after {last:.2f} s, {ratio}; {cpu:.2f} s of CPU")


def start_schedapp(shop, due, count, is_warm=False):
    at = datetime.fromtimestamp(due, UTC).isoformat()
    triggers = [{"name": f"customer-{n}", "at": at, "inputs": {"customer": n}} for n in range(count)]
    job = {"name": "digest", "connector": {"type": "celery", "config": {"task": "digest"}}, "triggers": triggers}
    other = {"name": "other", "connector": {"type": "celery", "config": {"task": "other", "follow": False}}}
    shop.deploy(json.dumps({"jobs": [job, other]}), "--yes", name="jobs.json")
    process = shop.start("up")
    if is_warm:
        shop.cli("run", "other", "--wait")
    return process


def start_beat(shop, due, count):
    shop.manage("shell", "-c", BEAT_ROWS.format(due=due, count=count))
    return shop.start_python("-m", "celery", "-A", "shop", "beat", "-S", "django")


CONTENDERS = {
    "schedapp, after another task": partial(start_schedapp, is_warm=True),
    "schedapp, from cold": start_schedapp,
    "beat": start_beat,
}


def measure(process, redis, due, count):
    """Returns the seconds until the first was sent and until the last was, and the seconds of CPU."""
    redis.flush()
    assert time.time() < due - 1, "The machine is too busy to get ready in time."
    time.sleep(due - 0.5 - time.time())
    before = cpu_seconds(process)
    with redis.client() as client:
        first = eventually(lambda: client.llen("celery") and time.time(), 300)
        last = eventually(lambda: client.llen("celery") >= count and time.time(), 300)
    process.log.unlink()  # Or it is printed at the end.
    return first - due, last - due, cpu_seconds(process) - before


def cpu_seconds(process):
    total, top = 0, psutil.Process(process.pid)
    for each in (top, *top.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total
