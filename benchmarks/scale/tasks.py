"""Enqueues `--size` calls of a Django task one by one, and then runs them, beside django-tasks-db, huey and Celery."""

import subprocess
import sys
import time
from collections import defaultdict
from statistics import median

from benchmarks.scale.driving import ROUNDS
from tests.support.installation import eventually
from tests.support.servers import Redis

SETTINGS = """
import environ
SECRET_KEY, ROOT_URLCONF = "benchmark", "urls"
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", {app!r}]
DATABASES = {{"default": environ.Env.db_url_config({database!r})}}
if "sqlite" in {database!r}:
    DATABASES["default"]["OPTIONS"] = {{"init_command": "PRAGMA journal_mode=WAL", "transaction_mode": "IMMEDIATE"}}
TASKS = {{"default": {{"BACKEND": {backend!r}}}}}
SILENCED_SYSTEM_CHECKS = ["schedapp.E005", "schedapp.W002", "schedapp.W003"]
"""
TASK = """
import os, time
{declare}
def add(a, b):
    with open(os.environ["STARTS"], "a") as starts:
        starts.write(f"{{a}} {{time.time()}}\\n")
    return a + b
"""
DJANGO = """
import django
from importlib import import_module
@import_module("django.tasks" if django.VERSION >= (6,) else "django_tasks").task"""
HUEY = """
from huey import PostgresHuey, SqliteHuey
app = PostgresHuey(dsn=url) if (url := os.environ["SCHEDAPP_DATABASE_URL"]) else SqliteHuey(filename="huey.db")
@app.task()"""
CELERY = """
from celery import Celery
app = Celery(broker=os.environ["REDIS"], backend=os.environ["REDIS"])
@app.task"""
ENQUEUE = """
import os, time
if "DJANGO_SETTINGS_MODULE" in os.environ:
    import django
    django.setup()
from {module} import add
{call}(0, 1)
began = time.perf_counter()
for number in range(1, {size}):
    {call}(number, 1)
print((time.perf_counter() - began) / ({size} - 1))
"""
BACKENDS = {"schedapp": "schedapp.backends.TaskBackend", "django_tasks_db": "django_tasks_db.DatabaseBackend"}
# How each declares its task, how it is called, and the module that runs it. huey's own API is its fastest.
CONTENDERS = {
    "schedapp": (DJANGO, "add.enqueue", "django schedapp up"),
    "django_tasks_db": (DJANGO, "add.enqueue", None),
    "huey": (HUEY, "add", "huey.bin.huey_consumer sums_huey.app -q -k process -w 2"),
    "celery": (CELERY, "add.delay", "celery -A sums_celery worker -c 2"),
}


def tasks(site, options):
    site.write("urls.py", "urlpatterns = []")
    site.command = [sys.executable, "-m"]
    figures = defaultdict(list)
    with Redis() as redis:
        site.env |= {"REDIS": redis.url, "STARTS": str(site.folder / "starts")}
        environments = {name: _set_up(site, name) for name in CONTENDERS}
        for _ in range(ROUNDS):
            for name, (_, call, worker) in CONTENDERS.items():
                code = ENQUEUE.format(module=f"sums_{name}", call=call, size=options.size)
                figures["enqueue", name].append(1 / float(_python(site, environments[name], "-c", code)))
                if worker:
                    figures["run", name].append(_run(site, environments[name], worker, options.size))
    print("Celery uses a Redis that keeps nothing on disk. The others use the same database, and sync each commit.")
    for (what, name), rates in sorted(figures.items()):
        ratio = median(figures[what, "schedapp"]) / median(rates)
        print(f"{what}, {name}: {median(rates):,.0f} a second; schedapp is {ratio:.2f} times as fast")


def _set_up(site, name):
    """Returns the variables that its processes need."""
    site.write(f"sums_{name}.py", TASK.format(declare=CONTENDERS[name][0]))
    if name not in BACKENDS:
        return {}
    database = site.env["SCHEDAPP_DATABASE_URL"] or f"sqlite:///{site.folder}/{name}.db"
    site.write(f"settings_{name}.py", SETTINGS.format(app=name, backend=BACKENDS[name], database=database))
    env = {"DJANGO_SETTINGS_MODULE": f"settings_{name}"}
    _python(site, env, "-m", "django", "migrate")
    return env


def _python(site, env, *arguments):
    return subprocess.check_output([sys.executable, *arguments], cwd=site.folder, env=site.env | env, text=True)


def _run(site, env, worker, size):
    """Returns the calls a second, from the first start to the last."""
    starts = site.write("starts", "")
    process = site.start(*worker.split(), env=env)
    eventually(lambda: process.poll() is not None or starts.read_bytes().count(b"\n") >= size, 600)
    time.sleep(0.5)  # For the last results to be stored.
    process.terminate()
    process.wait()
    rows = [line.split() for line in starts.read_text().splitlines()]
    assert sorted(int(number) for number, _ in rows) == list(range(size)), process.log.read_text()
    process.log.unlink()  # Or it is printed at the end.
    times = [float(at) for _, at in rows]
    return (size - 1) / (max(times) - min(times))
