"""Steps with `django_settings`, in a small project that knows nothing of schedapp."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import asgiref
import django
import pytest
import sqlparse

from tests.support.steps import Steps

pytestmark = pytest.mark.once

SETTINGS = """
import os
from pathlib import Path

BASE_DIR = Path(__file__).resolve().parent.parent
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": BASE_DIR / "db.sqlite3"}}
INSTALLED_APPS, USE_I18N = ["shop"], False
COLOUR = os.environ.get("COLOUR", "red")
with open(BASE_DIR / "set-ups", "a") as file:
    file.write(".")
"""
MODELS = """
from django.db import models

seen = []

class Order(models.Model):
    id = models.AutoField(primary_key=True)
"""
JOBS = """
import logging, os
from django.conf import settings
from django.db import connection, transaction
from shop.models import Order, seen

def count(): return Order.objects.count()
def colour(): return settings.COLOUR
def places(): return [str(settings.BASE_DIR), os.getcwd(), os.path.dirname(os.path.dirname(__file__))]
def remember(): seen.append(1); return len(seen)
def ready(): return count() > 5
def prepare(): Order.objects.create()
def connected():
    was = connection.connection is not None
    count()
    return [was, os.getpid()]
def leave_open():
    transaction.atomic().__enter__()
    Order.objects.create()
    return os.getpid()
def fork():
    count()
    if not (pid := os.fork()):
        os._exit(connection.connection is not None or count() != 1)
    return [os.waitpid(pid, 0)[1], connection.connection is not None]
def log():
    for level in ("debug", "info", "error"):
        getattr(logging.getLogger(__name__), level)(f"said at {level}")
"""
COMMAND = """
import os, sys
from django.core.management import BaseCommand, CommandError

class Command(BaseCommand):
    def add_arguments(self, parser):
        parser.add_argument("code")
        parser.add_argument("words", nargs="*")

    def handle(self, code, words, **options):
        exec(code)
"""


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    with closing(Steps(tmp_path_factory.mktemp("steps"))) as made:
        yield made


class Shop:
    def __init__(self, steps, folder):
        self.steps, self.folder = steps, folder
        files = {
            "__init__": "",
            "settings": SETTINGS,
            "models": MODELS,
            "jobs": JOBS,
            "management/commands/do": COMMAND,
        }
        for name, text in files.items():
            steps.write(folder / f"shop/{name}.py", text)
        with closing(sqlite3.connect(folder / "db.sqlite3")) as database:
            database.executescript(
                "CREATE TABLE shop_order (id INTEGER PRIMARY KEY); INSERT INTO shop_order VALUES (1)"
            )

    def add(self, text, to="settings"):
        with (self.folder / f"shop/{to}.py").open("a") as file:
            file.write(f"{text}\n")

    def start(self, function=None, **keys):
        keys = {"workdir": str(self.folder), "django_settings": "shop.settings", **keys}
        return self.steps.start(**keys, **({"python": f"shop.jobs:{function}"} if function else {}))

    def run(self, function=None, **keys):
        return self.steps.wait(self.start(function, **keys))

    @property
    def set_ups(self):
        return len((self.folder / "set-ups").read_text())


@pytest.fixture
def shop(runner, tmp_path):
    return Shop(runner, tmp_path / "one")


@pytest.fixture(scope="module")
def unchanged_shop(runner, tmp_path_factory):
    return Shop(runner, tmp_path_factory.mktemp("shop"))


def test_django_is_set_up_once_and_each_attempt_still_starts_clean(shop):
    assert [shop.run("remember").value for _ in range(3)] == [1, 1, 1]
    assert (shop.run("count").value, shop.run(manage="do pass").state, shop.set_ups) == (1, "succeeded", 1)


def test_a_celery_app_and_a_log_file_do_not_cost_a_set_up_for_each_attempt(shop):
    shop.add("import celery; app = celery.Celery('shop'); app.autodiscover_tasks()", to="__init__")
    shop.add("import logging; handler = logging.FileHandler('shop.log')")
    assert (shop.run("count").log, shop.run("count").value, shop.set_ups) == ("", 1, 1)


def test_celery_tasks_are_imported_before_the_fork_and_again_once_edited(shop):
    def send():
        connector = {"type": "celery", "config": {"task": "digest"}}
        return shop.run(connector=connector, context={"handle": None, "stop": ""})

    shop.add("import celery; app = celery.Celery('shop', broker='memory://x', include=['shop.tasks'])", "__init__")
    shop.add("import os; from shop import app; imported_by = os.getpid()", "tasks")
    shop.add("@app.task(name='digest')\ndef digest(): ...", "tasks")
    shop.add("digest.shadow_name = lambda *_: print('Forked:', imported_by == os.getppid())", "tasks")
    assert send().log.startswith("Forked: True\nSent digest to the Celery queue celery")
    shop.add("assert not os.path.exists('broken'), 'a fault'", "tasks")
    (shop.folder / "broken").touch()
    assert send().reason == "AssertionError: a fault"
    (shop.folder / "broken").unlink()
    assert send().state == "succeeded"


def test_the_projects_python_needs_only_django(shop, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    step = {"interpreter": "../venv/bin/python", "env_vars": {"COLOUR": "blue"}}
    assert shop.run("colour", **step).reason.endswith("ModuleNotFoundError: No module named 'django'")
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    for package in (django, asgiref, sqlparse):
        (packages / package.__name__).symlink_to(Path(package.__file__).parent)
    assert shop.run("colour", **step).value == "blue"


@pytest.mark.parametrize("reuse", [False, True])
def test_edits_are_picked_up_by_the_next_attempt(shop, reuse):
    assert shop.run("colour", reuse=reuse).value == "red"
    shop.add("COLOUR = 'green'")
    assert shop.run("colour", reuse=reuse).value == "green"
    shop.add("def colour(): return 'no colour'", to="jobs")
    assert shop.run("colour", reuse=reuse).value == "no colour"


def test_a_burst_after_an_edit_sets_django_up_once(shop):
    shop.run("colour")
    shop.add("COLOUR = 'green'")
    burst = [shop.start("colour") for _ in range(6)]
    assert ({shop.steps.wait(number).value for number in burst}, shop.set_ups) == ({"green"}, 2)


@pytest.mark.parametrize("reuse", [False, True])
def test_a_flipped_link_is_followed_although_no_file_looks_changed(shop, tmp_path, reuse):
    shutil.copytree(shop.folder, tmp_path / "two")
    for release in (shop.folder, tmp_path / "two"):
        (tmp_path / "next").symlink_to(release)
        (tmp_path / "next").replace(tmp_path / "current")
        assert shop.run("places", workdir=str(tmp_path / "current"), reuse=reuse).value == [str(release)] * 3


def test_broken_settings_fail_the_attempt_and_no_later_one(shop, tmp_path):
    shop.add(f"open({str(tmp_path / 'key')!r}).close()")
    for failed in (shop.run("count"), shop.run(manage="do pass")):
        assert failed.state == "failed"
        assert f"Could not set Django up with shop.settings in {shop.folder}: FileNotFoundError" in failed.reason
        assert failed.log.count('shop/settings.py", line') == 1
    (tmp_path / "key").touch()
    assert shop.run("count").value == 1


@pytest.mark.parametrize(
    "left",
    [
        "import socket; held = socket.socketpair()",
        "held = open('/dev/stdout', 'a')",
        "held = open(__file__)",
        "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
    ],
)
def test_what_a_fork_would_share_or_lose_is_made_by_each_attempt(shop, left):
    shop.add(f"{left}\nCOLOUR = os.getpid()")
    shop.add("def own(): return [settings.COLOUR, os.getpid()]", to="jobs")
    first = shop.run("own", reuse=True)
    assert first.value[0] == first.value[1] and "Each attempt sets Django up" in first.log
    assert shop.run("own", reuse=True).value == first.value


def test_no_connection_is_shared_across_a_fork_or_outlives_its_attempt(shop):
    shop.add("from django.db import connection; connection.ensure_connection()", to="models")
    first = shop.run("connected", reuse=True).value
    assert first[0] is False and shop.run("connected", reuse=True).value == first
    assert shop.run("fork").value == [0, True]
    assert shop.run("leave_open", reuse=True).value != shop.run("leave_open", reuse=True).value
    assert shop.run("count").value == 1


def test_sensors_and_set_up_functions_have_the_models(shop):
    assert shop.run("ready", sensor={}).reason == "The function returned a false value."
    assert shop.run("count", setup="shop.jobs:prepare").value == 2


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"root": {"handlers": ["console"], "level": "WARNING"}},
        {"root": {"handlers": ["console"]}, "loggers": {"shop": {"handlers": ["out"], "level": "INFO"}}},
        {"root": {"handlers": ["file"], "level": "WARNING"}},
        {"loggers": {"shop": {"handlers": ["file"], "propagate": False}}},
    ],
)
def test_the_log_has_each_message_once_and_the_projects_file_no_more_than_before(shop, config):
    handlers = {
        "console": {"class": "logging.StreamHandler"},
        "out": {"class": "logging.StreamHandler", "stream": "ext://sys.stdout"},
        "file": {"class": "logging.FileHandler", "filename": "shop.log"},
    }
    shop.add(f"LOGGING = {config | {'version': 1, 'handlers': handlers}}")
    shop.add("import django; django.setup()", to="jobs")
    log = shop.run("log").log
    assert [log.count(f"said at {level}") for level in ("debug", "info", "error")] == [0, 1, 1]
    assert (shop.folder / "shop.log").read_text() == ("said at error\n" if "file" in str(config) else "")


def test_a_logger_that_is_older_than_the_projects_logging_reaches_only_the_steps_log(shop):
    handlers = {"file": {"class": "logging.FileHandler", "filename": "shop.log"}}
    shop.add("import logging; logging.getLogger('shop.jobs')")
    shop.add(f"LOGGING = { {'version': 1, 'handlers': handlers, 'root': {'handlers': ['file'], 'level': 'DEBUG'}} }")
    assert shop.run("log").log == "INFO:shop.jobs:said at info\nERROR:shop.jobs:said at error\n"
    assert "said" not in (shop.folder / "shop.log").read_text()


@pytest.mark.parametrize(
    ("command", "state", "code", "reason"),
    [
        ("do pass --skip-checks", "succeeded", 0, ""),
        ("""do 'raise CommandError("no stock")'""", "failed", 1, "CommandError: no stock"),
        ("""do 'raise CommandError("shut", returncode=99)'""", "skipped", 99, "means skip."),
        ("do 'sys.exit(3)'", "failed", 3, "Exited with status 3."),
        ("do 1/0", "failed", 1, "ZeroDivisionError: division by zero"),
        ("do pass --wrong", "failed", 2, "unrecognized arguments: --wrong"),
        ("chek", "failed", 1, "The project has no command 'chek'; did you mean 'check'?"),
    ],
)
def test_a_commands_verdict_is_its_exit_status(unchanged_shop, command, state, code, reason):
    done = unchanged_shop.run(manage=command, skip_exit_codes=99)
    assert (done.state, done.exit_code) == (state, code) and done.reason.endswith(reason)


def test_a_command_gets_values_as_single_arguments_and_its_last_line_is_its_output(unchanged_shop):
    command = """do 'print(words, os.environ["SCHEDAPP_INPUT_WHO"], input())' ${SCHEDAPP_INPUT_WHO}"""
    done = unchanged_shop.run(manage=command, stdin="yes", context={"inputs": {"who": "a b; 'c"}})
    assert done.value == """["a b; 'c"] a b; 'c yes"""


def test_stored_code_imports_nothing_from_the_live_folder(shop, tmp_path):
    stored = shop.steps.write(tmp_path / "stored/main.py", "def run(): __import__('shop')").parent
    done = shop.steps.run(python="main:run", stored=stored, workdir=str(shop.folder))
    assert "No module named 'shop'. It is neither installed nor stored" in done.reason


def test_a_stored_copy_of_a_project_opens_no_database_and_says_what_to_do(shop, tmp_path):
    stored = shutil.copytree(shop.folder / "shop", tmp_path / "stored/shop").parent
    step = {"python": "shop.jobs:count", "stored": stored, "workdir": str(shop.folder)}
    assert shop.steps.run(**step).reason.endswith("To have Django set up, give the step django_settings.")
    done = shop.steps.run(**step, setup="django:setup", env_vars={"DJANGO_SETTINGS_MODULE": "shop.settings"})
    assert done.reason.endswith("deploy the step with django_settings: shop.settings")
    assert "db.sqlite3" not in os.listdir(stored)  # noqa: PTH208
