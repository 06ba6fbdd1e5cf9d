"""Every route of the URLconf, and an installation with something to show at each."""

import re

from django.urls import get_resolver

from schedapp.alerts.channels import set_channel
from schedapp.alerts.detect import detect
from schedapp.engine.access import SYSTEM
from schedapp.engine.accounts.teams import create_team
from schedapp.engine.operations.backfill import start_backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.operations.run_now import start_run
from schedapp.engine.secrets.store import set_secret
from schedapp.engine.token_workers import NewWorker, add_worker
from schedapp.models import Attempt, Backfill, Calendar, Channel, Job, Pool, Run, Schedule
from schedapp.models.clock import current_time
from schedapp.spec.alerts import ChannelSpec

MARKUP = '<i id="x">'


def patterns(entries=None, prefix="/"):
    for entry in get_resolver().url_patterns if entries is None else entries:
        if hasattr(entry, "url_patterns"):
            yield from patterns(entry.url_patterns, prefix + str(entry.pattern))
        elif str(entry.pattern) != "<path:rest>":  # The API's answer to a path that it does not have.
            yield prefix + str(entry.pattern), entry.callback


def one_of_everything(world, viewer, webhook):
    """Values that only editors may read hold `editors-only`; those that nobody may, `private`."""
    world.set(current_time().replace(microsecond=0)).deploy(definitions("old"))
    world.deploy(definitions("new"))
    set_secret("key", "private-value", SYSTEM, world.now)
    set_channel(ChannelSpec.parse({"name": "ops", "url": webhook.url, "default": True}), SYSTEM, world.now)
    add_worker(NewWorker.parse({"name": "db-1", "queues": "db"}), SYSTEM, world.now)
    world.work("+1h", fail=["call"])
    start_run(world.trigger(), SYSTEM, world.now, {"note": MARKUP})
    start_backfill(plan_backfill(world.trigger(), "2026-01-01", "2026-01-02", "none", world.now), SYSTEM, world.now)
    detect(world.now)
    run = Run.objects.filter(state="failed").first()
    return {
        "job": ("job", run.job_id),
        "trigger": ("t", run.trigger_id),
        "schedule": ("hourly", Schedule.objects.get(name="hourly").pk),
        "run": ("", run.pk),
        "attempt": ("", Attempt.objects.filter(run=run).first().pk),
        "backfill": ("", Backfill.objects.get().pk),
        "channel": ("ops", Channel.objects.get().pk),
        "calendar": ("office", Calendar.objects.get().pk),
        "pool": ("db", Pool.objects.get().pk),
        "worker": ("db-1", 0),
        "secret": ("key", 0),
        "team": ("data", create_team("data", SYSTEM, world.now).pk),
        "user": ("viewer", viewer.pk),
    }


def definitions(age):
    hidden = {"HIDDEN": f"editors-only-{age}"}
    call = {"name": "call", "http": {"url": "http://127.0.0.1/", "headers": hidden}, "secrets": {"KEY": "key"}}
    words = {"description": MARKUP, "labels": {"note": MARKUP}, "inputs": {"note": MARKUP}}
    trigger = {"name": "t", "schedule": "hourly", "env_vars": hidden, **words}
    steps = [{"name": "prepare", "shell": "true", "env_vars": hidden}, call]
    job = {"name": "job", "env_vars": hidden, "steps": steps, "triggers": [trigger], **words}
    shared = {"calendars": [{"name": "office", "weekends": ["sun"]}], "pools": [{"name": "db", "slots": 2}]}
    return {"jobs": [job], "schedules": [{"name": "hourly", "cron": "0 * * * *", "description": MARKUP}], **shared}


def filled(pattern, site):
    """A parameter stands for the kind of thing that the segment before it names."""

    def value(found):
        if found[2].startswith("uuid:"):
            return f"{found[1]}/{(Job if found[1] == 'jobs' else Schedule).objects.exclude(name=None).get().uuid}"
        name, key = site.get(found[1].removesuffix("s"), ("1", 1))
        by_key = "int:" in found[2] or found[2].endswith(("id", ":pk")) or not name
        return f"{found[1]}/{key if by_key else name}"

    pattern = pattern.replace("^(?P<app_label>schedapp)/$", "schedapp/")
    return re.sub(r"<.*?>", "1", re.sub(r"([\w-]+)/<(.*?)>", value, pattern))
