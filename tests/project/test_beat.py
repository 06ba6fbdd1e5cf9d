"""A project that runs django-celery-beat: importing it, switching over, and picking its tasks in the editor."""

import json
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest
import yaml
from playwright.sync_api import expect

from tests.project.test_in_a_project import Project, sign_in
from tests.support.installation import eventually
from tests.support.servers import Redis, running

pytestmark = pytest.mark.long

SETTINGS = """
import time
from celery.schedules import crontab
INSTALLED_APPS += ["django_celery_beat"]
LANGUAGE_CODE = "en"
CELERY_BROKER_URL, CELERY_TIMEZONE = os.environ["SHOP_BROKER"], "Europe/London"
CELERY_BEAT_SCHEDULER = "django_celery_beat.schedulers:DatabaseScheduler"
far_off = crontab(0, 6, month_of_year=(time.gmtime().tm_mon + 2) % 12 + 1)
CELERY_BEAT_SCHEDULE = {
    "stock": {"task": "people.tasks.stock", "schedule": far_off, "options": {"countdown": 5}},
}
"""
APP = """
from celery import Celery
app = Celery("shop")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
"""
TASKS = '''
import django
from celery import shared_task
from shop.celery import app

if django.VERSION < (6,):
    from django_tasks import task
else:
    from django.tasks import task

@shared_task(bind=True)
def digest(self, customer, style="short"):
    """Send a customer <b>their</b> digest."""
    with open("sent.txt", "a") as sent:
        print(customer, style, file=sent)

@shared_task
def stock(*shelves):
    pass

@task(takes_context=True)
def receipt(context, order: int):
    pass

@app.on_after_finalize.connect
def add_entries(sender, **_):
    sender.add_periodic_task(86_400, stock.s("top", "bottom"), name="shelves")
'''
COMMAND = """
from django.core.management import BaseCommand

class Command(BaseCommand):
    help = "Delete old carts."

    def add_arguments(self, parser):
        parser.add_argument("--days", type=int)

    def handle(self, **options):
        pass
"""
ROWS = """
from datetime import timedelta
from django.utils import timezone
from django_celery_beat.models import *

now, hour, day = timezone.now().replace(microsecond=0), timedelta(hours=1), timedelta(days=1)
daily = IntervalSchedule.objects.get_or_create(every=1, period="days")[0]

def row(name, **keys):
    return PeriodicTask.objects.create(name=name, **{"task": "people.tasks.digest"} | keys)

def mornings(zone):
    # Months away, so that it does not fall due during a test.
    month = (now.month + 2) % 12 + 1
    return CrontabSchedule.objects.create(minute="0", hour="8", month_of_year=month, timezone=zone)

def clocked(at):
    return {"clocked": ClockedSchedule.objects.create(clocked_time=at), "one_off": True}
"""
SEED = """
row("customer-1", crontab=mornings("America/New_York"), args="[1]")
row("Customer 2 / b", crontab=mornings("Asia/Kolkata"), kwargs='{"customer": 2, "style": "long"}')
row("rhythm", interval=daily, args="[3]", last_run_at=now - hour, expires=now + 9 * day)
row("later", interval=daily, args="[4]", start_time=now + 3 * day, one_off=True)
row("reminder", **clocked(now + 2 * day), args="[5]")
row("off", interval=daily, args="[6]", enabled=False)
row("urgent", interval=daily, args="[7]", queue="fast", priority=9, headers='{"tenant": "eu"}', expire_seconds=60)
row("lapsed", **clocked(now + 2 * day), args="[8]", expires=now + day)
row("dusk", solar=SolarSchedule.objects.create(event="sunset", latitude=50, longitude=0))
row("garbled", interval=daily, args="[1,")
row("celery.backend_cleanup", task="celery.backend_cleanup", interval=daily)
"""
# Prints when beat would next send each entry that is not due.
BEATS_NEXT = """
import json
from django_celery_beat.schedulers import ModelEntry
waits = {task.name: ModelEntry(task).is_due() for task in PeriodicTask.objects.enabled()}
start = timezone.now().timestamp()
print(json.dumps({name: start + wait for name, (is_due, wait) in waits.items() if not is_due}))
"""
DIGEST = "people.tasks.digest"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with running(Redis()) as broker, closing(Project(tmp_path_factory.mktemp("beat"), SETTINGS)) as made:
        made.env |= {"DJANGO_SETTINGS_MODULE": "shop.settings", "SHOP_BROKER": broker.url}
        made.write("shop/celery.py", APP)
        made.write("shop/__init__.py", "from shop.celery import app as celery_app")
        made.write("people/tasks.py", TASKS)
        made.write("people/management/commands/sweep.py", COMMAND)
        made.migrate()
        made.shell(ROWS, SEED)
        yield made


def celery(project, *arguments):
    ours, project.command = project.command, [sys.executable, "-m", "celery", "-A", "shop"]
    process, project.command = project.start(*arguments), ours
    return process


@pytest.mark.once
def test_each_task_is_a_job_and_each_entry_a_trigger(project):
    printed = project.cli("import", "celery-beat")
    jobs = {job["name"]: job for job in yaml.safe_load(printed.stdout)["jobs"]}
    assert {name: job["connector"]["config"] for name, job in jobs.items()} == {
        DIGEST: {"task": DIGEST},
        f"{DIGEST}-2": {"task": DIGEST, "queue": "fast", "priority": 9, "headers": {"tenant": "eu"}, "expires": "1m"},
        "people.tasks.stock": {"task": "people.tasks.stock", "countdown": "5s"},
        "people.tasks.stock-2": {"task": "people.tasks.stock", "args": ["top", "bottom"]},
    }
    triggers = {trigger["name"]: trigger for trigger in jobs[DIGEST]["triggers"]}
    assert list(triggers) == ["customer-1", "Customer-2-b", "rhythm", "later", "reminder", "off"]
    assert triggers["customer-1"]["inputs"] == {"customer": 1}
    assert triggers["Customer-2-b"]["inputs"] == {"customer": 2, "style": "long"}
    assert (triggers["later"]["max_fires"], triggers["off"]["auto_activate"]) == (1, False)
    assert jobs["people.tasks.stock"]["triggers"][0]["timezone"] == "Europe/London"
    for left_out in ("lapsed", "dusk", "garbled", "celery.backend_cleanup"):
        assert f"{left_out}: not imported" in printed.stderr
    project.deploy(printed.stdout, "--dry-run")
    watched = yaml.safe_load(project.cli("import", "celery-beat", "--external").stdout)["jobs"]
    assert {job["name"]: job["external"] for job in watched} == dict.fromkeys(jobs, True)


@pytest.mark.once
def test_the_page_shows_what_beat_sends_and_the_editor_offers_it(project, page):
    up = project.serve("up", "--grace", 0)
    project.write("broken/tasks.py", "import absent_library")
    project.write("broken/__init__.py", "")
    settings = project.env["SHOP_SETTINGS"]
    project.env["SHOP_SETTINGS"] += "INSTALLED_APPS += ['broken']"
    project.runserver()
    project.env["SHOP_SETTINGS"] = settings
    up.terminate()
    sign_in(page, project, "boss")
    page.goto(f"{project.url}/schedules/import/")
    page.get_by_role("link", name="This project's Celery beat").click()
    expect(page.get_by_role("alert")).to_contain_text("No module named 'absent_library'")

    page.goto(f"{project.url}/schedules/triggers/new/")
    page.get_by_label("Job name").fill("picked")
    options = page.get_by_role("listbox").get_by_role("option")
    page.get_by_label("Python or Django task").check()
    expect(options).to_have_text(["people.tasks:receipt(order)"])
    page.get_by_label("Django command").check()
    options.filter(has_text="sweep [--days DAYS]").click()
    expect(page.get_by_label("Command and arguments")).to_have_value("sweep ")
    page.get_by_label("Celery task", exact=True).check()
    expect(page.get_by_role("status").filter(has_text="Cannot read broken.tasks")).to_be_visible()
    page.get_by_label("Task", exact=True).fill("dig")
    expect(options).to_have_text([f"{DIGEST}(customer, style='short')Send a customer <b>their</b> digest."])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.get_by_label("Arguments", exact=True).fill("customer=7")
    page.get_by_label("Celery queue").fill("mail")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved picked")).to_be_visible()
    page.goto(f"{project.url}/schedules/jobs/picked/edit/")
    expect(page.get_by_label("Task", exact=True)).to_have_value(DIGEST)

    page.goto(f"{project.url}/admin/schedapp/job/")
    page.get_by_role("link", name="picked").click()
    expect(page.get_by_label("Its arguments")).to_have_value("customer=7")
    page.get_by_label("Celery task:").fill("")
    options.filter(has_text="people.tasks.stock").click()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved picked")).to_be_visible()
    config = project.json("jobs", "show", "picked")["definition"]["connector"]["config"]
    assert config == {"task": "people.tasks.stock", "kwargs": {"customer": 7}, "queue": "mail"}
    page.goto(f"{project.url}/schedules/jobs/picked/edit/")
    page.get_by_label("Django command").check()
    page.get_by_label("Command and arguments").fill("sweeep --days 3")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("did you mean").first).to_contain_text("sweep")
    page.get_by_label("Command and arguments").fill("sweep --days 3")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved picked")).to_be_visible()
    saved = project.json("jobs", "show", "picked")["definition"]
    assert (saved.keys(), saved["manage"]) == ({"name", "manage", "triggers"}, "sweep --days 3")
    project.cli("jobs", "delete", "picked", "--yes")

    project.write("broken/tasks.py", "")
    page.goto(f"{project.url}/schedules/import/celery-beat/")
    expect(page.get_by_role("heading", name="9 triggers of 4 jobs")).to_be_visible()
    expect(page.get_by_text("A solar schedule has no counterpart")).to_be_visible()
    page.get_by_role("button", name="Import paused").dblclick()
    expect(page.get_by_text("Imported 9 triggers of 4 jobs, paused")).to_be_visible()
    project.processes[-1].terminate()
    up.wait()


def test_switching_over_neither_loses_nor_repeats_a_fire(project):
    project.cli("import", "celery-beat", "--save")
    assert "nothing new" in project.cli("import", "celery-beat", "--save").stdout
    assert project.json("triggers", "list", "--active") == []

    project.shell(
        ROWS,
        "PeriodicTask.objects.filter(name__in=['dusk', 'garbled']).delete()",
        "row('sent by beat', interval=daily, args='[10]', last_run_at=now - day - hour)",
        "second = IntervalSchedule.objects.create(every=1, period='seconds')",
        "row('pulse', task='people.tasks.stock', interval=second, queue='unserved')",
    )
    beat = celery(project, "beat", "--loglevel", "info")
    celery(project, "worker", "-P", "solo", "--without-mingle", "--without-gossip")
    eventually(lambda: "due task sent by beat" in (log := beat.log.read_text()) and log.count("due task pulse") > 2)
    assert "Beat is still running" in project.cli("import", "celery-beat", "--switch-over", status=2).stderr
    beat.terminate()
    beat.wait()

    # These fall due while neither is running.
    script = """
        PeriodicTask.objects.filter(name="pulse").update(last_run_at=now - timedelta(seconds=30))
        row("in the gap", **clocked(now), args="[11]")
        PeriodicTask.objects.filter(name="rhythm").update(last_run_at=now - 2 * day - hour, args="[12]")
    """
    beats = json.loads(project.shell(ROWS, script, BEATS_NEXT).splitlines()[-1])
    asked = project.cli("import", "celery-beat", "--switch-over", status=2).stderr
    assert "start 3 runs at once" in asked and "If beat was killed" in asked
    began = datetime.now(UTC)
    assert "Catching up on 3 triggers" in project.cli("import", "celery-beat", "--switch-over", "--yes").stdout
    project.shell(
        "import schedapp; from schedapp.models import Trigger",
        "pulse = Trigger.objects.get(name='pulse')",
        f"assert pulse.next_due_at.timestamp() > {began.timestamp()}, 'only the last time that it missed is to run'",
        "schedapp.Client().delete_trigger(pulse.job.name, 'pulse')",
    )
    ours = {trigger["name"]: trigger["next_fire_at"] for trigger in project.json("triggers", "list", "--active")}
    assert "off" not in ours
    for name in ("customer-1", "later", "reminder", "urgent", "stock", "shelves", "sent by beat"):
        assert datetime.fromisoformat(ours[name]).timestamp() == pytest.approx(beats[name], abs=5), name
    project.shell(f"import schedapp; schedapp.Client().delete_trigger({DIGEST!r}, 'customer-1')")
    project.cli("jobs", "update", "people.tasks.stock", "--unset", "connector", "--shell", "true")
    assert "nothing new" in project.cli("import", "celery-beat", "--switch-over").stdout

    project.serve("up")
    sent = project.folder / "sent.txt"
    eventually(lambda: sent.exists() and len(sent.read_text().splitlines()) >= 3, 90)
    assert sorted(sent.read_text().splitlines()) == ["10 short", "11 short", "12 short"]
    runs = project.json("runs", "list", "--job", DIGEST)
    assert len([run for run in runs if run["state"] not in ("missed", "skipped")]) == 2
    enabled = project.shell(ROWS, "print(*PeriodicTask.objects.enabled().values_list('name', flat=True))")
    assert sorted(enabled.split()) == ["celery.backend_cleanup", "lapsed"]

    # Going back, with a trigger that beat never had and one that has been paused. Then over again.
    project.shell(f"import schedapp; schedapp.Client().set_trigger({DIGEST!r}, 'new', every='9d')")
    project.cli("triggers", "pause", f"{DIGEST}/reminder")
    ours = {trigger["name"]: trigger["next_fire_at"] for trigger in project.json("triggers", "list", "--active")}
    back = project.cli("import", "celery-beat", "--switch-back")
    assert "Switched off 7 triggers, and enabled 7" in back.stdout and f"sending: {DIGEST}/new" in back.stderr
    beats = json.loads(project.shell(ROWS, BEATS_NEXT).splitlines()[-1])
    assert beats.keys().isdisjoint({"off", "reminder", "customer-1", "in the gap"})
    for name in ("rhythm", "later", "urgent", "stock", "sent by beat"):
        assert datetime.fromisoformat(ours[name]).timestamp() == pytest.approx(beats[name], abs=5), name
    assert "switched back to Celery beat" in project.cli("why", f"{DIGEST}/rhythm", "2099-01-01T00:00").stdout
    assert "Switched over 7 triggers" in project.cli("import", "celery-beat", "--switch-over").stdout
    assert {each["name"]: each["next_fire_at"] for each in project.json("triggers", "list", "--active")} == ours
