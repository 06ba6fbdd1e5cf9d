"""An installation in which every kind of private text of one team holds a mark, and everybody who may look for it."""

import hashlib
import io
import json
import re
import zipfile
from datetime import timedelta
from typing import NamedTuple

from django.test import Client

from schedapp.alerts.channels import set_channel
from schedapp.alerts.detect import detect
from schedapp.engine.access import SYSTEM
from schedapp.engine.accounts.users import create_token
from schedapp.engine.external.pings import Report, Signal, record_report
from schedapp.engine.operations.approve import answer_approval
from schedapp.engine.operations.backfill import start_backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.operations.clear import clear_run
from schedapp.engine.scheduling.files import Seen, record_files
from schedapp.engine.scheduling.pause import pause_triggers, skip_fire, start_maintenance
from schedapp.engine.secrets.store import set_secret
from schedapp.engine.token_workers import NewWorker, add_worker
from schedapp.engine.webhooks.addresses import address_for, ping_address_for
from schedapp.engine.webhooks.deliveries import deliver
from schedapp.models import Channel, Grant, LogChunk, Membership, Secret, Team, Trigger, Watch
from schedapp.models.clock import current_time
from schedapp.models.installation import Claimant
from schedapp.spec.actions import Answer
from schedapp.spec.alerts import ChannelSpec

MARK = re.compile(r"zq[a-z]+")
OURS = ("payroll", "inbox", "gated", "remote")  # The jobs whose text is marked.


def marks_in(text, secrets=()):
    """Random text, such as a form's token, may look like a mark by chance."""
    return {*MARK.findall(re.sub(r"[\w=-]{32,}", "", text)), *filter(text.__contains__, secrets)}


class Person(NamedTuple):
    browser: Client
    program: Client

    def client_for(self, route):
        return self.program if route.is_api else self.browser


def person(django_user_model, name, role, **teams):
    user = django_user_model.objects.create(username=name)
    Grant.objects.create(user=user, role=role)
    for team, held in teams.items():
        Membership.objects.create(user=user, team=Team.objects.get(name=team), role=held)
    browser = Client()
    browser.force_login(user)
    return Person(browser, Client(headers={"Authorization": f"Bearer {create_token(user, SYSTEM, current_time())}"}))


def archive(text):
    made = io.BytesIO()
    with zipfile.ZipFile(made, "w") as opened:
        opened.writestr("tasks.py", f"def total(): return '{text}'")
    return hashlib.sha256(made.getvalue()).hexdigest(), made.getvalue()


def definitions(team, code, age="new"):
    steps = [
        {"name": "list", "shell": f"echo zqcommand {age}", "stdin": "zqstdin", "workdir": "/zqfolder", "pool": "db"},
        {"name": "each", "shell": "true", "for_each": "list"},
        {"name": "total", "python": "tasks:zqfunction", "code": code, "for_each": ["zqlisted"]},
        {"name": "call", "http": {"url": "http://127.0.0.1/zqurl", "headers": {"A": "zqheader"}}, "needs": "list"},
    ]
    overrides = {"inputs": {"who": "zqtriggerinput"}, "env_vars": {"B": "zqtriggervariable"}, "deadline": "1m"}
    payroll = {
        "name": "payroll",
        "labels": {"kind": "pay"},
        "steps": steps,
        "inputs": {"who": "zqinput"},
        "parameters": [{"name": "who"}, {"name": "zqparameter", "default": "zqdefault"}],
        "env_vars": {"A": "zqvariable"},
        "secrets": {"KEY": "zqsecretname"},
        "triggers": [
            {"name": "t", "schedule": "hourly", "annotations": {"a": "zqannotation"}, **overrides},
            {"name": "resting", "cron": "0 9 * * *", "calendar": "office"},
        ],
    }
    events = [{"name": "hook", "webhook": True}, {"name": "files", "files": "/zqpattern/*.csv"}]
    inbox = {"name": "inbox", "shell": "zqinbox", "triggers": events}
    asking = [{"name": "ask", "approval": {"message": "zqquestion"}}, {"name": "do", "shell": "zqdo", "needs": "ask"}]
    gated = {"name": "gated", "steps": asking}
    remote = {"name": "remote", "external": True, "triggers": [{"name": "t", "cron": "0 * * * *"}]}
    return {
        "defaults": {"team": team} if team else {},
        "jobs": [payroll, inbox, gated, remote],
        "schedules": [{"name": "hourly", "cron": "0 * * * *"}],
        "calendars": [{"name": "office", "weekends": ["sun"]}],
        "pools": [{"name": "db", "slots": 2}],
    }


def followers():
    """Jobs of the team `ops` that depend on the marked ones in every way that there is."""
    after = {"name": "t", "after": {"jobs": ["payroll"], "state": "any"}, "deadline": "1m"}
    waiting = {"name": "waiter", "wait_for": "payroll", "triggers": [{"name": "t", "cron": "0 * * * *"}]}
    late = {"name": "t", "after": "payroll", "deadline": "1m"}
    jobs = [{"name": name, "shell": "true", "triggers": [each]} for name, each in (("next", after), ("late", late))]
    return {"defaults": {"team": "ops"}, "jobs": [*jobs, waiting]}


def plant(world, team, webhook):
    """`team` is `data`, or None to mark jobs of no team. Return the secret addresses, which are private too."""
    teams = {name: Team.objects.create(name=name, uses_shared_workers=True) for name in ("data", "ops")}
    world.set(current_time().replace(minute=10, second=0, microsecond=0) - timedelta(hours=2))
    set_secret("zqsecretname", "a value", SYSTEM, world.now)
    Secret.objects.update(team=teams.get(team))
    for name, owner in {"marked": team, "others": "ops", **({"shared": None} if team else {})}.items():
        set_channel(ChannelSpec.parse({"name": name, "url": webhook.url, "default": True}), SYSTEM, world.now)
        Channel.objects.filter(name=name).update(team=teams.get(owner))
    for age in ("old", "new"):
        digest, code = archive(f"zqcode {age}")
        world.deploy(definitions(team, digest, age), bundles={digest: code})
    world.deploy(followers(), source="ops.yaml")
    world.tick("+1h")
    world.start("payroll", inputs={"who": "zqtyped"})
    address = address_for(world.trigger("inbox", "hook"), SYSTEM, world.now).rpartition("/")[2]
    deliver(address, {"Content-Type": "application/json"}, lambda _: b'{"a": "zqevent"}', world.now)
    watch = Watch.objects.get()
    record_files(watch, {"zqarrived.csv": Seen(1, 1, 1, "handled")}, world.now, "/in")
    record_files(watch, {"zqexisting.csv": Seen(1, 1, 1, "existing")}, world.now)
    answer_approval(world.start("gated"), Answer(note="zqnote"), SYSTEM, world.now, approved=False)
    ping = ping_address_for(world.job("remote"), SYSTEM, world.now).rpartition("/")[2]
    record_report(ping, Report(Signal.FAIL, 1, body=b"zqreported"), world.now)
    add_worker(NewWorker(name="host", team=team), SYSTEM, world.now)
    _work(world)
    clear_run(world.runs("payroll")[-1], SYSTEM, world.now)
    _work(world)
    detect(world.set("+5m").now)
    _leave_unfinished(world)
    return [address, ping]


def _work(world):
    while claimed := world.claim():
        for attempt in claimed:
            if attempt.job_name not in OURS:
                world.finish(attempt)
                continue
            chunk = {"position": 0, "line": 1, "stream": "stdout", "at": world.now, "data": b"zqlog\n"}
            LogChunk.objects.create(attempt_id=attempt.id, **chunk)
            if attempt.step_name in ("call", "main"):
                world.finish(attempt, "failed", "It broke on zqreason.", output="zqerror", exit_code=3)
            else:
                links = json.dumps([{"name": "zqlink", "url": "https://example.com/zqlink"}])
                world.finish(attempt, output=["zqoutput"], links=links)
        world.tick()


def _leave_unfinished(world):
    """Give each action something to act on."""
    world.start("gated")
    world.start("inbox")
    world.claim(worker=Claimant("silent", give_up_after=86_400))
    trigger = world.trigger("payroll")
    world.start("payroll", inputs={"who": "zqdelayed"}, at=world.now + timedelta(1))
    start_backfill(plan_backfill(trigger, "2026-01-01", "2026-01-02", "none", world.now), SYSTEM, world.now)
    pause_triggers([world.trigger("payroll", "resting")], SYSTEM, world.now)
    skip_fire(trigger, trigger.next_due_at + timedelta(hours=5), SYSTEM, world.now)
    start_maintenance(SYSTEM, world.now, world.now + timedelta(3), start=world.now + timedelta(2), label="kind=pay")
    Trigger.objects.filter(pk=trigger.pk).update(problem="It met zqproblem.")
