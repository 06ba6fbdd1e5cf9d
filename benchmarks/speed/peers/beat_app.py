"""The Celery application. As a script: `install`, `edit NAME`, or `admin PORT`."""

import json
import os
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import bench_job
import django
from celery import Celery
from celery.signals import beat_init

os.environ["DJANGO_SETTINGS_MODULE"] = "beat_settings"
app = Celery("bench")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.task(name="record")(bench_job.record)


@beat_init.connect
def say_ready(sender, **_):
    len(sender.scheduler.schedule)
    Path("ready").touch()


def last_run(due):
    # Its crontab has no seconds, so a daily interval that last ran a day before stands in.
    return datetime.fromtimestamp(due, UTC) - timedelta(days=1)


def install():
    from django.conf import settings
    from django.core.management import call_command
    from django_celery_beat.models import IntervalSchedule, PeriodicTask

    call_command("migrate", verbosity=0)
    daily = IntervalSchedule.objects.create(every=1, period="days")
    PeriodicTask.objects.bulk_create(
        PeriodicTask(name=name, task="record", interval=daily, last_run_at=last_run(due), args=arguments)
        for name, due in settings.PLAN["triggers"].items()
        for arguments in [json.dumps([name, settings.PLAN["evidence"]])]
    )


def edit(name):
    """Makes it due at once, and prints when that was asked."""
    from django_celery_beat.models import PeriodicTask

    task = PeriodicTask.objects.get(name=name)
    print(time.time())
    task.last_run_at = last_run(time.time())
    task.save()


def admin(port):
    import waitress
    from django.core.wsgi import get_wsgi_application

    waitress.serve(get_wsgi_application(), host="127.0.0.1", port=int(port))


if __name__ == "__main__":
    django.setup()
    {"install": install, "edit": edit, "admin": admin}[sys.argv[1]](*sys.argv[2:])
