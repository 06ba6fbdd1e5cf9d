"""A tenth of `--size` of a project's Celery tasks, due at once, until all are in the broker: schedapp, then beat."""

import json
import os
import signal
import time
from contextlib import closing, suppress
from datetime import UTC, datetime

import psutil

from tests.project.django_project import DjangoProject
from tests.support.installation import eventually
from tests.support.servers import Redis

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
LEAD_SECONDS = 25


def celery_sends(site, options):
    count, folder = options.size // 10, site.folder / "shop"
    folder.mkdir()
    database = site.env["SCHEDAPP_DATABASE_URL"]
    with (
        Redis() as redis,
        closing(DjangoProject(folder, "shop", SHOP_BROKER=redis.url, SHOP_DATABASE=database)) as shop,
    ):
        shop.append("shop/settings.py", SETTINGS)
        shop.write("shop/celery.py", APP)
        shop.write("shop/__init__.py", "from shop.celery import app")
        shop.manage("migrate")

        due = int(time.time()) + LEAD_SECONDS
        at = datetime.fromtimestamp(due, UTC).isoformat()
        triggers = [{"name": f"customer-{n}", "at": at, "inputs": {"customer": n}} for n in range(count)]
        job = {"name": "digest", "connector": {"type": "celery", "config": {"task": "digest"}}, "triggers": triggers}
        shop.deploy(json.dumps({"jobs": [job]}), "--yes", name="jobs.json")
        measure("schedapp", shop.start("up"), redis, due, count)

        due = int(time.time()) + LEAD_SECONDS
        shop.manage("shell", "-c", BEAT_ROWS.format(due=due, count=count))
        measure("beat", shop.start_python("-m", "celery", "-A", "shop", "beat", "-S", "django"), redis, due, count)


def measure(name, process, redis, due, count):
    redis.flush()
    time.sleep(due - 0.5 - time.time())
    before = cpu_seconds(process)
    with redis.client() as client:
        first = eventually(lambda: client.llen("celery") and time.time(), 300)
        last = eventually(lambda: client.llen("celery") >= count and time.time(), 300)
    used = cpu_seconds(process) - before
    print(f"{name}: the first after {first - due:.2f} s, all {count:,} after {last - due:.2f} s; {used:.2f} s of CPU")
    os.killpg(process.pid, signal.SIGKILL)


def cpu_seconds(process):
    total, top = 0, psutil.Process(process.pid)
    for each in (top, *top.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total
