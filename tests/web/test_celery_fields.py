"""The editor's and the admin's fields for a Celery task, which a project has."""

import pytest

NEW = "/triggers/new/"
EDIT = "/jobs/job/edit/"
CONFIG = {"task": "t", "args": [1], "kwargs": {"code": "007", "n": 2}, "queue": "q", "priority": 3}


@pytest.fixture(autouse=True)
def in_project(settings, world, user_with):
    user_with("editor")
    settings.SCHEDAPP = settings.SCHEDAPP | {"STANDALONE": False}


@pytest.fixture
def stored(world):
    world.deploy({"jobs": [{"name": "job", "connector": {"type": "celery", "config": CONFIG}}]})
    return world.job().current.definition


def test_an_edit_keeps_the_settings_that_have_no_field(form, world, stored):
    form(EDIT).save()
    assert world.job().current.definition == stored
    form(EDIT).fill({"job.celery.queue": ""}).save()
    assert world.job().current.definition["connector"]["config"] | {"queue": "q"} == CONFIG
    assert "queue" not in world.job().current.definition["connector"]["config"]


def test_another_connector_is_replaced_whole(form, world):
    world.deploy("jobs: [{name: job, connector: {type: http_job, config: {url: 'https://example.com'}}}]")
    form(EDIT).fill({"job.action": "celery", "job.celery.task": "t", "job.celery.args": ""}).save()
    assert world.job().current.definition["connector"] == {"type": "celery", "config": {"task": "t"}}


def test_a_task_becomes_the_first_of_several_steps(form, world, stored):
    page = form(EDIT).press("add steps")
    page.fill({"step1.action": "celery", "step1.celery.task": "u", "step1.celery.kwargs": "n=1"}).save()
    configs = [step["connector"]["config"] for step in world.job().current.definition["steps"]]
    assert configs == [CONFIG, {"task": "u", "kwargs": {"n": 1}}]


@pytest.mark.parametrize(("name", "text"), [("task", ""), ("kwargs", "seven"), ("args", "7"), ("args", "[")])
def test_a_mistake_is_shown_at_its_field(form, name, text):
    typed = {"job.name": "job", "job.action": "celery", "job.celery.task": "t", f"job.celery.{name}": text}
    assert list(form(NEW).fill(typed).press().errors) == [f"job.celery.{name}"]


def test_the_admin_keeps_the_other_settings_and_refuses_a_clash(pages, world, stored):
    client, url = pages("editor"), f"/admin/schedapp/job/{world.job().pk}/change/"
    opened = client.get(url).context["form"].initial
    assert client.post(url, opened).status_code == 302
    assert world.job().current.definition == stored
    for typed in ({"task": ""}, {"kwargs": "seven"}, {"settings": "connector: 5"}, {"shell": "true"}):
        assert client.post(url, opened | typed).context["form"].errors, typed
