"""Enqueues `--size` calls of a Django task one by one, and then runs them: here, and on django-tasks-db."""

import subprocess
import sys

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
import django
from importlib import import_module

@import_module("django.tasks" if django.VERSION >= (6,) else "django_tasks").task
def add(a, b):
    return a + b
"""
MEASURE = """
import statistics, subprocess, sys, time
from sums import add

results, took, began_cpu = [], [], time.process_time()
for number in range({size}):
    began = time.perf_counter()
    results.append(add.enqueue(number, 1))
    took.append(time.perf_counter() - began)
cpu = (time.process_time() - began_cpu) / {size}
print(f"  enqueue: median {{statistics.median(took) * 1000:.2f}} ms, and {{cpu * 1000:.2f}} ms of the caller's CPU")
worker = subprocess.Popen([sys.executable, "-m", "django", *{worker!r}], stderr=subprocess.DEVNULL)
try:
    for result in results[::-1][:100]:
        while not result.is_finished and worker.poll() is None:
            time.sleep(0.1)
            result.refresh()
finally:
    worker.terminate()
    worker.wait()
results = [add.get_result(result.id) for result in results]
assert [result.return_value for result in results] == list(range(1, {size} + 1))
span = (max(result.finished_at for result in results) - min(result.started_at for result in results)).total_seconds()
print(f"  run: {{span:.1f}} s from the first start to the last end, or {{{size} / span:,.0f}} a second")
"""
CONTENDERS = {
    "schedapp": ("schedapp.backends.TaskBackend", ["schedapp", "up"]),
    "django_tasks_db": ("django_tasks_db.DatabaseBackend", ["db_worker", "-v0", "--no-reload"]),
}


def tasks(site, options):
    site.write("sums.py", TASK)
    site.write("urls.py", "urlpatterns = []")
    for app, (backend, worker) in CONTENDERS.items():
        database = site.env["SCHEDAPP_DATABASE_URL"] or f"sqlite:///{site.folder}/{app}.db"
        site.write(f"settings_{app}.py", SETTINGS.format(app=app, backend=backend, database=database))
        site.write(f"measure_{app}.py", MEASURE.format(size=options.size, worker=worker))
        print(app, flush=True)
        for command in (["migrate"], ["shell", "-c", f"import measure_{app}"]):
            env = site.env | {"DJANGO_SETTINGS_MODULE": f"settings_{app}"}
            subprocess.run([sys.executable, "-m", "django", *command, "-v0"], cwd=site.folder, env=env, check=True)
