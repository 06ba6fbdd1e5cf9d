"""`set_trigger` beside creating a `PeriodicTask`, in one project: with none there, and with ten times `--size`."""

import json
from contextlib import closing

from benchmarks.scale.customers import customer_triggers
from benchmarks.scale.driving import ROUNDS
from tests.project.django_project import DjangoProject

SETTINGS = """
import environ, os
INSTALLED_APPS += ["schedapp", "django_celery_beat"]
DEBUG, ALLOWED_HOSTS = False, ["127.0.0.1"]
DATABASES["default"]["OPTIONS"] = {"init_command": "PRAGMA journal_mode=WAL"}
if url := os.environ["SHOP_DATABASE"]:
    DATABASES["default"] = environ.Env.db_url_config(url)
"""
CALLS = """
import json, time
from statistics import median
import schedapp
from django_celery_beat.models import CrontabSchedule, PeriodicTask

def crontab():
    return CrontabSchedule.objects.get_or_create(minute="0", hour="8", timezone="Europe/Paris")[0]

def set_trigger(name):
    schedapp.Client().set_trigger("digest", name, cron="0 8 * * *", timezone="Europe/Paris", inputs={{"n": name}})

def create(name, schedule=None):
    inputs = json.dumps({{"n": name}})
    PeriodicTask.objects.create(name=name, task="digest", kwargs=inputs, crontab=schedule or crontab())

def create_alone(name, schedule=crontab()):
    create(name, schedule)

daily = crontab()
PeriodicTask.objects.bulk_create(PeriodicTask(name=n, task="digest", crontab=daily) for n in range({count}))
calls = {{"set_trigger": set_trigger, "a PeriodicTask": create_alone, "its crontab and a PeriodicTask": create}}
took = {{what: [] for what in calls}}
for turn in range({rounds}):
    for what, call in calls.items():
        began = time.perf_counter()
        for n in range(200):
            call(f"{{call.__name__}}-{count}-{{turn}}-{{n}}")
        took[what].append((time.perf_counter() - began) / 200)
for what, times in took.items():
    ratio = median(times) / median(took["set_trigger"])
    print(f"  {{what}}: {{median(times) * 1000:.2f}} ms; set_trigger is {{ratio:.2f}} times as fast")
"""


def set_trigger(site, options):
    (folder := site.folder / "shop").mkdir()
    with closing(DjangoProject(folder, "shop", SHOP_DATABASE=site.env["SCHEDAPP_DATABASE_URL"])) as shop:
        shop.append("shop/settings.py", SETTINGS)
        shop.manage("migrate")
        print("All use the project's database, and sync each commit.")
        for count in (0, 10 * options.size):
            job = {"name": "digest", "shell": "true", "triggers": customer_triggers(count)}
            shop.deploy(json.dumps({"jobs": [job]}), "--yes", name="jobs.json")
            shop.write(f"calls_{count}.py", CALLS.format(count=count, rounds=ROUNDS))
            print(f"With {count:,} of each:", shop.manage("shell", "-v0", "-c", f"import calls_{count}"), sep="\n")
