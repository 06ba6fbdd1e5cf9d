"""A project's Celery tasks on its own workers, with real Redis and no result backend."""

import json
import os
import re
import signal
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psycopg
import pytest
import yaml

from tests.project.test_in_a_project import Project
from tests.support.installation import eventually
from tests.support.servers import Redis, running

pytestmark = pytest.mark.django_db  # So that --postgres repeats them.

SETTINGS = """
CELERY_BROKER_URL = os.environ["SHOP_BROKER"]
CELERY_BROKER_TRANSPORT_OPTIONS = {"global_keyprefix": "shop:"}
CELERY_TASK_ROUTES = {"people.tasks.routed": {"queue": "unserved"}}
CELERY_TASK_SERIALIZER, CELERY_ACCEPT_CONTENT = "yaml", ["yaml", "json"]
PAYMENT_TOKEN = "token-of-the-shop"
if os.environ.get("WITHOUT_SCHEDAPP"):
    INSTALLED_APPS.remove("schedapp")
"""
APP = """
import os, sys
from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
app = Celery("shop")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()

def note(signal, sender=None, **_):
    if "SHOP_SIGNALS" in os.environ and "up" in sys.argv:  # In a step that sends a task, they are meant to fire.
        with open(os.environ["SHOP_SIGNALS"], "a") as file:
            print(signal.name, sender, file=file)

for name in "import_modules worker_init worker_process_init task_prerun before_task_publish heartbeat_sent".split():
    getattr(signals, name).connect(note)
"""
TASKS = """
import logging, os, time
from pathlib import Path
from celery import shared_task
from celery.exceptions import Ignore
from celery.utils.log import get_task_logger
from django.conf import settings
from django.db import transaction
from people.models import Customer

@shared_task
def count(tag=""):
    get_task_logger(__name__).info("counting %s", tag)
    logging.getLogger("shop").warning("paying with %s", settings.PAYMENT_TOKEN)
    print(f"printed {tag}")
    return Customer.objects.count()

@shared_task
def fail():
    with transaction.atomic():
        Customer.objects.all().delete()
        print("deleted them")
        raise LookupError(f"no account for {settings.PAYMENT_TOKEN}")

@shared_task(bind=True)
def flaky(self):
    if not self.request.retries:
        raise self.retry(exc=OSError("try later"), countdown=2)
    return "second time"

@shared_task
def hold(gate):
    with open(f"{gate}.starts", "a") as starts:
        print(os.getpid(), file=starts)
    print("holding")
    while not Path(gate).exists():
        time.sleep(0.05)
    print("released")

@shared_task
def double(first):
    return 2 * first["result"]

@shared_task
def square(item):
    return item * item

@shared_task
def total(squares):
    return sum(each["result"] for each in squares)

def broker_variable():
    return {"result": os.environ["CELERY_BROKER_URL"]}

@shared_task
def routed(): ...

@shared_task
def crash():
    os.kill(os.getpid(), 9)

@shared_task
def ignore():
    raise Ignore

@shared_task(bind=True)
def hand_on(self):
    return self.replace(count.s("replaced"))
"""
POOLS = ["celery", "threads", "solo"]  # Each is a worker's queue. The first is prefork's.


def task(name, **config):
    config = {"task": f"people.tasks.{name}", **config}
    return {"connector": {"type": "celery", "config": config, "poll_every": "500ms"}}


def hold(gate, **config):
    return task("hold", kwargs={"gate": gate}, **config)


JOBS = {
    **{f"count-{pool}": task("count", args=[pool], queue=pool) for pool in POOLS},
    **{f"fail-{pool}": task("fail", queue=pool) for pool in POOLS},
    **{f"flaky-{pool}": task("flaky", queue=pool) for pool in POOLS},
    **{name: task(name) for name in ("unregistered", "crash", "ignore", "hand_on", "routed")},
    # Long enough that a slow worker has reached the task's own code.
    "limit": hold("never", time_limit=5),
    "soft-limit": hold("never", soft_time_limit=5),
    "mistyped": task("count", kwargs={"tog": 1}),
    "unfollowed": task("count", follow=False),
    "unreported": task("count", queue="plain"),
    "chain": {
        "inputs": {"tag": "shared"},
        "steps": [
            {"name": "first", **task("count")},
            {"name": "second", "needs": "first", **task("count")},
            {"name": "third", "needs": ["first", "second"], **task("double")},
        ],
    },
    "fan-out": {
        "steps": [
            {"name": "squares", "for_each": [1, 2, 3], **task("square")},
            {"name": "total", "needs": "squares", **task("total")},
        ],
    },
    "seldom-polled": {"connector": task("square", args=[3])["connector"] | {"poll_every": "1h"}},
    "expired": task("count", queue="late", expires="100ms"),
    "revoked": hold("revoked", queue="late"),
}
LATER = {
    "terminated": hold("terminated", terminate=True),
    "restart": hold("restart", queue="threads"),
    "killed": hold("killed", queue="late"),
}


class Shop(Project):
    def connect(self):
        if url := self.env["SHOP_DATABASE"]:
            return psycopg.connect(url, autocommit=True)
        return sqlite3.connect(self.folder / "db.sqlite3", timeout=60, isolation_level=None)

    def celery_worker(self, queue, *options, env=None):
        self.env, before = self.env | (env or {}), self.env
        quiet = ["--without-mingle", "--without-gossip", "--without-heartbeat", "-l", "info"]
        worker = self.start_python(
            "-m", "celery", "-A", "shop", "worker", "-Q", queue, "-n", f"{queue}@shop", *quiet, *options
        )
        self.env = before
        return worker

    def run(self, *jobs):
        self.shell("import schedapp", f"for job in {jobs!r}: schedapp.Client().run(job)")

    def attempt(self, job):
        """The job's last attempt, with its log."""
        names = ["id", "run_id", "state", "reason", "output"]
        *_, row = self.query(f"""SELECT a.{", a.".join(names)} FROM schedapp_attempt a, schedapp_run r, schedapp_job j
            WHERE r.id = a.run_id AND j.id = r.job_id AND j.name = '{job}' ORDER BY a.id""")
        chunks = self.query(f"SELECT data FROM schedapp_logchunk WHERE attempt_id = {row[0]} ORDER BY position")
        found = SimpleNamespace(**dict(zip(names, row, strict=True)), log=b"".join(data for (data,) in chunks).decode())
        found.result = json.loads(found.output or "{}").get("result")
        return found

    def ended(self, job):
        statement = f"SELECT finished_at FROM schedapp_run WHERE id = {self.attempt(job).run_id}"
        eventually(lambda: self.query(statement)[0][0], 90)
        return self.attempt(job)

    def says(self, job, words):
        return eventually(lambda: words in (found := self.attempt(job)).reason + found.log and found, 90)

    def starts(self, gate):
        return [int(pid) for pid in (self.folder / f"{gate}.starts").read_text().split()]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Every job in JOBS has been started. Nothing serves the queues `late` and `unserved`."""
    with running(Redis()) as redis, closing(Shop(tmp_path_factory.mktemp("shop"), SETTINGS)) as made:
        made.env["SHOP_BROKER"], made.redis = redis.url, redis
        made.write("shop/celery.py", APP)
        made.write("people/tasks.py", TASKS)
        made.migrate()
        made.deploy(yaml.safe_dump({"jobs": [{"name": name, **job} for name, job in (JOBS | LATER).items()]}))
        made.workers = {
            "celery": made.celery_worker("celery", "-c", "3", "--max-tasks-per-child", "2"),
            "threads": made.celery_worker("threads", "-P", "threads"),
            "solo": made.celery_worker("solo", "-P", "solo"),
            "plain": made.celery_worker(
                "plain", "-P", "solo", env={"WITHOUT_SCHEDAPP": "1", "CELERY_SKIP_CHECKS": "1"}
            ),
        }
        made.service = made.serve("up", "--slots", 2)
        made.run(*JOBS)
        yield made


@pytest.mark.parametrize("pool", POOLS)
def test_a_task_gives_its_result_and_its_own_log_with_secrets_masked(shop, pool):
    done = shop.ended(f"count-{pool}")
    assert (done.state, done.reason, done.result) == ("succeeded", "", 3)
    assert done.log.startswith(f"Sent people.tasks.count to the Celery queue {pool} as ")
    assert done.log.splitlines()[1:] == [
        f"Started on {pool}@shop.",
        f"INFO:people.tasks:counting {pool}",
        "WARNING:shop:paying with ***",
        f"printed {pool}",
        "Succeeded.",
    ]
    assert shop.workers[pool].log.read_text().count(f"counting {pool}") == 1


@pytest.mark.parametrize("pool", POOLS)
def test_a_failure_has_its_traceback_and_its_reports_outlive_the_rollback(shop, pool):
    done = shop.ended(f"fail-{pool}")
    assert (done.state, done.reason) == ("failed", "The task failed: LookupError: no account for ***")
    assert "deleted them" in done.log
    assert re.search(r'Traceback.*\n.*people/tasks.py", line', done.log)
    assert "token-of-the-shop" not in done.log + str(shop.query("SELECT * FROM schedapp_celeryreport"))


@pytest.mark.parametrize("pool", POOLS)
def test_a_retry_is_shown_and_followed(shop, pool):
    done = shop.ended(f"flaky-{pool}")
    assert (done.state, done.result) == ("succeeded", "second time")
    assert "OSError: try later\nThe task was retried. Retry in 2s" in done.log
    assert f"Started again (retry 1) on {pool}@shop." in done.log


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("unregistered", "celery@shop has no task named people.tasks.unregistered"),
        ("limit", "killed at its time limit of 5 s"),
        ("soft-limit", "SoftTimeLimitExceeded"),
        ("crash", "WorkerLostError"),
        ("mistyped", "unexpected keyword argument 'tog'"),
    ],
)
def test_each_way_of_failing_is_named(shop, job, words):
    done = shop.ended(job)
    assert (done.state, words in done.reason) == ("failed", True), done


def test_a_task_that_replaces_itself_is_followed(shop):
    done = shop.ended("hand_on")
    assert (done.state, done.result, "printed replaced" in done.log) == ("succeeded", 3, True)


@pytest.mark.parametrize(
    ("job", "words"), [("unfollowed", "not followed"), ("unreported", "INSTALLED_APPS"), ("ignore", "raised Ignore")]
)
def test_a_task_whose_outcome_is_unknown_was_only_sent(shop, job, words):
    done = shop.ended(job)
    assert (done.state, done.reason.startswith("The Celery task was sent."), words in done.reason) == (
        "succeeded",
        True,
        True,
    )
    assert f" as {done.result}." in done.log


def test_a_task_gets_only_the_outputs_and_inputs_that_it_has_parameters_for(shop):
    done = shop.ended("chain")
    assert (done.state, done.result) == ("succeeded", 6), done
    assert shop.workers["celery"].log.read_text().count("counting shared") == 2


def test_a_fan_out_sends_a_task_for_each_item_and_the_next_task_gets_their_results(shop):
    assert shop.ended("fan-out").result == 14


def test_a_report_ends_the_run_without_waiting_for_the_next_poll(shop):
    assert shop.ended("seldom-polled").result == 9


def test_the_projects_routes_and_options_apply_and_an_unserved_queue_is_named(shop):
    shop.says("routed", "waiting in the Celery queue unserved, which holds 1. No worker that has schedapp listens")
    [message] = shop.redis.client().lrange("shop:unserved", 0, -1)
    assert json.loads(message)["content-type"] == "application/x-yaml"


def test_a_cancel_can_end_a_running_task(shop):
    shop.run("terminated")
    shop.cli("runs", "cancel", shop.says("terminated", "celery@shop is running the task").run_id)
    assert shop.ended("terminated").state == "cancelled"
    eventually(lambda: "Terminating" in shop.workers["celery"].log.read_text())


def test_a_late_worker_drops_what_was_cancelled_or_has_expired_and_its_death_is_noticed(shop):
    shop.cli("runs", "cancel", shop.says("revoked", "Sent").run_id)
    assert shop.ended("revoked").state == "cancelled"
    worker = shop.celery_worker("late", "-P", "threads")
    shop.run("killed")
    shop.says("killed", "holding")
    assert "expired" in shop.ended("expired").reason
    assert not (shop.folder / "revoked.starts").exists()

    os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()
    # What the scheduler does after a minute's silence.
    shop.query("UPDATE schedapp_celeryworker SET alive = FALSE WHERE status LIKE '%\"late\"%'")
    done = shop.ended("killed")
    assert (done.state, "late@shop stopped reporting" in done.reason) == ("failed", True)


def test_a_task_that_ends_while_schedapp_is_stopped_is_neither_lost_nor_sent_again(shop):
    shop.run("restart")
    shop.says("restart", "holding")
    os.killpg(shop.service.pid, signal.SIGKILL)
    # For a while, its reports cannot be stored either.
    shop.query("ALTER TABLE schedapp_celeryreport RENAME TO elsewhere")
    shop.write("restart", "")
    eventually(lambda: re.search(r"tasks.hold\S+ succeeded", shop.workers["threads"].log.read_text()))
    eventually(lambda: "Reports to schedapp cannot be stored" in shop.workers["threads"].log.read_text())
    shop.query("ALTER TABLE elsewhere RENAME TO schedapp_celeryreport")
    reported = (
        f"SELECT 1 FROM schedapp_celeryreport WHERE event = 'succeeded' AND attempt_id = {shop.attempt('restart').id}"
    )
    eventually(lambda: shop.query(reported))
    shop.service = shop.serve("up", "--slots", 2)
    done = shop.ended("restart")
    assert (done.state, done.log.splitlines()[2:]) == ("succeeded", ["holding", "released", "Succeeded."])
    assert len(shop.starts("restart")) == 1


@pytest.mark.once
def test_our_own_celery_fleet_leaves_the_projects_signals_and_variables_alone(shop):
    os.killpg(shop.service.pid, signal.SIGKILL)
    shop.write("shop/__init__.py", "from shop.celery import app")
    shop.deploy("jobs: [{name: variable, python: 'people.tasks:broker_variable'}]", name="variable.yaml")
    with running(Redis()) as ours, ours.client() as client:
        theirs = {"CELERY_BROKER_URL": shop.redis.url, "SHOP_SIGNALS": str(shop.write("signals", ""))}
        service = shop.serve("up", env=theirs | {"SCHEDAPP_BROKER_URL": ours.url})
        eventually(lambda: client.info("commandstats").get("cmdstat_brpop"))
        shop.run("variable")
        assert shop.ended("variable").result == shop.redis.url
        # A worker that polls can find a run before it is announced.
        eventually(lambda: client.info("commandstats").get("cmdstat_lpush") or shop.run("variable"))
        os.killpg(service.pid, signal.SIGKILL)
    assert (shop.folder / "signals").read_text() == ""
    shop.service = shop.serve("up", "--slots", 2)
