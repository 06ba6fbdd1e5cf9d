"""A project's own code as the job, through `manage.py schedapp`."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.project.test_in_a_project import Project
from tests.runner.test_django_steps import Shop

SETTINGS = """
GREETING, SECRET_KEY, ROUTING_KEY = os.environ["SHOP_GREETING"], "key-of-the-project", "orders.default"
DATABASES["default"]["CONN_MAX_AGE"] = None
"""
WORK = """
import os
from django.conf import settings
from django.db import connection
from people.models import Customer

def count():
    return [Customer.objects.count(), str(settings.BASE_DIR), os.getcwd(), settings.GREETING]

def leak():
    print(os.environ["STRIPE_API_KEY"], os.environ["MAIL_URL"], settings.SECRET_KEY, settings.ROUTING_KEY)

def lose_connection():
    count()
    if connection.vendor == "postgresql":  # The server ends it as soon as it is idle.
        connection.cursor().execute("SET idle_session_timeout = 1")
    return os.getpid()
"""
TASKS = """
import schedapp
from people.models import Customer

env = schedapp.TaskEnvironment("crm")

@env.task
def first(suffix: str = "!"):
    return Customer.objects.order_by("address")[0].address + suffix
"""
JOBS = """
jobs:
  - {name: count, python: "people.work:count"}
  - {name: leak, python: "people.work:leak"}
  - {name: warm, python: "people.work:lose_connection", reuse: true}
  - {name: elsewhere, python: "people.work:count", workdir: /, env_vars: {SHOP_GREETING: moin}}
  - name: mixed
    steps:
      - {name: tidy, manage: "clearsessions --verbosity 2"}
      - {name: beside, python: "helper:run"}
      - {name: plain, shell: 'echo "[$SHOP_GREETING]"'}
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Its worker is started through the link `current`."""
    root = tmp_path_factory.mktemp("project")
    (root / "one").mkdir()
    (root / "current").symlink_to("one")
    with closing(Project(root / "one", SETTINGS)) as made:
        made.env |= {"SHOP_GREETING": "hello", "STRIPE_API_KEY": "sk_4_the_worker", "PWD": str(root / "current")}
        made.env["MAIL_URL"] = "smtp://shop:mail-password@localhost"
        made.write("people/work.py", WORK)
        made.write("ops/helper.py", "from people.work import count\ndef run(): return count()[0]")
        made.migrate()
        made.deploy(JOBS, name="ops/jobs.yaml")
        made.serve("up")
        yield made


def output(installation, job):
    return installation.json("run", job, "--wait")["attempts"][-1]["output"]


def test_a_function_runs_in_the_project_and_follows_its_link_to_the_next_release(project):
    assert output(project, "count") == [3, str(project.folder), str(project.folder), "hello"]
    two, current = project.folder.with_name("two"), project.folder.with_name("current")
    shutil.copytree(project.folder, two, ignore=shutil.ignore_patterns("home", "db.sqlite3*"))
    (two / "db.sqlite3").symlink_to(project.folder / "db.sqlite3")
    try:
        current.unlink()
        current.symlink_to(two)
        assert output(project, "count") == [3, str(two), str(two), "hello"]
    finally:
        current.unlink()
        current.symlink_to(project.folder)


@pytest.mark.once
def test_a_steps_own_folder_and_variables_apply(project):
    assert output(project, "elsewhere") == [3, str(project.folder), "/", "moin"]


@pytest.mark.once
def test_only_the_projects_steps_get_its_variables_and_they_are_said_to_run_in_place(project):
    run = project.json("run", "mixed", "--wait")
    found = {each["step"]: (each["code"], each["output"]) for each in run["attempts"]}
    assert found == {"tidy": ("in_place", None), "beside": ("in_place", 3), "plain": (None, "[]")}
    pages = project.shell(f"""
        from django.test import Client
        from people.models import Customer
        client = Client(headers={{"host": "localhost"}})
        client.force_login(Customer.objects.get(is_superuser=True))
        for page in ("jobs/mixed/", "runs/{run["id"]}/?step=tidy", "runs/{run["id"]}/?step=plain"):
            print("In this Django project" in client.get("/schedules/" + page).text)
    """)
    assert pages.split() == ["True", "True", "False"]


@pytest.mark.once
def test_the_workers_secrets_are_masked(project):
    assert project.cli("run", "leak", "--wait").stdout == "*** smtp://shop:***@localhost *** orders.default\n"


def test_a_kept_process_replaces_a_connection_that_the_database_has_ended(project):
    assert output(project, "warm") == output(project, "warm")


@pytest.mark.once
def test_a_decorated_task_may_import_models(project):
    project.deploy(TASKS, name="people/tasks.py")
    assert output(project, "crm.first") == "boss@example.com!"


@pytest.mark.once
def test_a_connector_of_the_projects_has_its_models(project):
    example = (Path(__file__).parents[2] / "examples/connectors/countdown.py").read_text()
    code = "from people.models import Customer\n" + example.replace(
        '"lift-off"', "str(await Customer.objects.acount())"
    )
    project.deploy(code.replace("(float, 1)", "(float, 0)"), name="people/countdown.py")
    assert output(project, "launch.countdown") == "3"


@pytest.mark.once
def test_a_mistyped_name_is_refused_when_it_is_saved(project):
    said = project.shell("""
        from schedapp.engine.definitions.edit import save_job
        from schedapp.cli.local import local_actor
        from schedapp.models.clock import current_time
        from schedapp import InvalidInput
        for step in (
            {"manage": "clearsession"},
            {"python": "poeple.work:count"},
            {"python": "people.wrok:count"},
            {"python": "people.work:cuont"},
            {"python": "people.work:count", "cache": True},
            {"python": "os.path:exists"},
            {"python": "only_on_gpus:train", "queue": "gpu"},
        ):
            try:
                save_job({"name": "typo", **step}, local_actor(), current_time(), dry_run=True)
                print("accepted")
            except InvalidInput as error:
                print(error.problems[0].message)
    """)
    assert said.splitlines() == [
        "the project has no command 'clearsession'; did you mean 'clearsessions'?",
        "the project has no module 'poeple'",
        "the project has no module 'people.wrok'; did you mean 'people.work'?",
        "people.work has no function 'cuont'; did you mean 'count'?",
        "the cache cannot tell when code in place changes; give it a version",
        "accepted",
        "accepted",
    ]


@pytest.mark.once
def test_a_copy_of_the_projects_code_that_the_plain_command_sends_is_refused(project):
    said = project.shell("""
        from schedapp import InvalidInput
        from schedapp.cli.local import local_actor
        from schedapp.engine.definitions.deploy import deploy
        from schedapp.models.clock import current_time
        from schedapp.sdk.definition_files import Path, load_named
        Path("sent.yaml").write_text("jobs: [{name: sent, python: 'people.work:count'}]")
        loaded = load_named(Path("sent.yaml"))
        try:
            deploy([loaded.parse()], local_actor(), current_time(), bundles=loaded.bundles)
        except InvalidInput as error:
            print(error)
    """)
    assert "deploy with manage.py schedapp deploy, or add django_settings: shop.settings" in said


@pytest.mark.once
def test_a_standalone_installation_runs_a_project_in_place(installation):
    Shop(installation, installation.folder / "site")
    tasks = """
        import schedapp
        from shop.models import Order
        env = schedapp.TaskEnvironment("shop", django_settings="shop.settings")
        @env.task
        def orders(): return Order.objects.count()
    """
    installation.deploy(tasks, name="site/shop/tasks.py")
    installation.write("plain.py", "def run(): return 2")
    jobs = """
        jobs:
          - name: both
            steps:
              - {name: a, python: "plain:run"}
              - {name: b, needs: a, python: "shop.jobs:count", workdir: site, django_settings: shop.settings}
    """
    installation.deploy(jobs)
    installation.serve("worker")
    assert (output(installation, "shop.orders"), output(installation, "both")) == (1, 1)
    assert "a stored, b in place" in installation.cli("jobs", "show", "both").stdout
    for mistake, advice in {
        jobs.replace("shop.settings", "shop.setings"): "did you mean 'shop.settings'?",
        "jobs: [{name: tidy, manage: clearsessions}]": "with workdir and django_settings",
    }.items():
        assert (
            advice
            in installation.cli(
                "deploy",
                "-f",
                installation.write("bad.yaml", mistake),
                "--source",
                "jobs.yaml",
                "--take-over",
                status=2,
            ).stderr
        )
