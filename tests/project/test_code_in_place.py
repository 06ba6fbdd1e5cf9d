"""A project's own code as the job, through `manage.py schedapp`."""

from contextlib import closing

import pytest

from tests.project.test_in_a_project import Project

pytestmark = pytest.mark.once

WORK = """
import logging, os
from django.conf import settings
from people.models import Customer

def count():
    logging.getLogger(__name__).info("counting")
    return [Customer.objects.count(), str(settings.BASE_DIR), os.getcwd(), settings.GREETING]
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
  - {name: tidy, manage: "clearsessions --verbosity 2"}
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("project"), "GREETING = os.environ['SHOP_GREETING']")) as made:
        made.env |= {"SHOP_GREETING": "hello", "STRIPE_API_KEY": "sk-of-the-worker"}
        made.write("people/work.py", WORK)
        made.migrate()
        made.deploy(JOBS)
        made.start("up")
        yield made


def run(project, job, status=0):
    return project.json("run", job, "--wait", status=status)["attempts"][-1]


def test_a_function_runs_in_the_project_with_its_database_and_the_workers_variables(project):
    assert run(project, "count")["output"] == [3, str(project.folder), str(project.folder), "hello"]


def test_a_management_command_runs(project):
    assert run(project, "tidy")["state"] == "succeeded"


def test_a_decorated_task_may_import_models(project):
    project.deploy(TASKS, name="people/tasks.py")
    assert run(project, "crm.first")["output"] == "boss@example.com!"
