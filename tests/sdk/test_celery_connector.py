"""The Celery connector from outside a project. tests/project/test_celery_tasks.py has it inside one."""

import json
import sys
from base64 import b64decode
from contextlib import closing
from datetime import datetime

import pytest

from schedapp.spec.problems import InvalidInput
from tests.support.dashboard import words
from tests.support.installation import Installation, eventually
from tests.support.servers import Redis, free_port, running

pytestmark = pytest.mark.once

APP = """
import os
from celery import Celery

app = Celery("shop", broker=os.environ["BROKER"], backend=os.environ["BROKER"])

@app.task(name="add", ignore_result=True)
def add(a, b):
    return a + b
"""


class RedisWithTls(Redis):
    def __init__(self, certificate):
        super().__init__()
        self.certificate, self.tls_port = certificate, free_port()

    def prepare(self):
        files = ["--tls-cert-file", self.certificate, "--tls-key-file", self.certificate]
        return [*super().prepare(), "--tls-port", self.tls_port, "--tls-auth-clients", "no", *files]


@pytest.fixture(scope="module")
def redis(certificate, tmp_path_factory):
    """It has a worker for the queue `celery`. `secure` is its address over TLS."""
    with running(RedisWithTls(certificate)) as server:
        server.secure = f"rediss://localhost:{server.tls_port}/0"
        with closing(Installation(tmp_path_factory.mktemp("shop"), BROKER=server.url)) as shop:
            shop.write("shop/__init__.py", "")
            shop.write("shop/celery.py", APP)
            shop.write("shop/settings.py", "")
            shop.command, server.folder_of_shop = [sys.executable, "-m", "celery", "-A", "shop"], shop.folder
            shop.start("worker", "-P", "solo", "--without-mingle", "--without-gossip")
            yield server


def celery(secrets=None, **config):
    return {"type": "celery", "config": {"task": "add", "args": [2, 3]} | config, "secrets": secrets or {}}


def ended(steps, **step):
    sent = steps.run(**step)
    assert sent.state == "waiting", sent
    return eventually(
        lambda: (found := steps.run(**step, context={"handle": sent.handle})).state != "waiting" and found
    )


def message_in(redis, queue):
    message = json.loads(redis.client().lpop(queue))
    return message["headers"], json.loads(b64decode(message["body"]))[1]


def test_results_are_followed_over_tls_with_the_authority_that_the_address_names(redis, steps, certificate):
    trusted = f"{redis.secure}?ssl_ca_certs={certificate}"
    assert ended(steps, connector=celery(broker=trusted, backend=trusted, follow=True)).value == {"result": 5}
    plain = celery(broker=redis.secure, backend=redis.secure, follow=True)
    assert ended(steps, connector=plain, env_vars={"SSL_CERT_FILE": str(certificate)}).value == {"result": 5}


@pytest.mark.parametrize(
    ("backend", "cause"),
    [
        ("django-db", "only its Django project can read"),
        ("rpc://", "only to the process that sent"),
        ("db+sqlite:///results.db", "depends on the worker's folder"),
        ("db+sqlite:////no/such/folder/results.db", "cannot be read"),
        ("{secure}", "certificate verify failed"),
        ("reddis://localhost", "cannot be read"),
    ],
)
def test_a_backend_that_cannot_be_followed_is_refused_before_sending(redis, steps, backend, cause):
    connector = celery({"backend": "BACKEND"}, broker=redis.url, queue="refused", follow=True)
    refused = steps.run(connector=connector, env_vars={"BACKEND": backend.format(secure=redis.secure)})
    assert (refused.state, cause in refused.reason) == ("failed", True), refused
    assert not redis.client().llen("refused")


def test_a_standalone_installation_sends_through_a_project_that_it_names(redis, steps):
    step = {"django_settings": "shop.settings", "workdir": str(redis.folder_of_shop)}
    sent = steps.run(connector=celery(queue="named"), env_vars={"BROKER": redis.url}, **step)
    assert (sent.state, message_in(redis, "named")[0]["id"]) == ("succeeded", sent.value["result"])
    refused = steps.run(connector=celery(follow=True), env_vars={"BROKER": redis.url}, **step)
    assert "could not be followed: it has ignore_result" in refused.reason


def test_a_project_without_an_app_or_a_broker_is_refused(steps):
    steps.write("shop/settings.py", "")
    step = {"connector": celery(), "django_settings": "shop.settings", "workdir": "."}
    assert "has no Celery app" in steps.run(**step).reason
    # Were this sent, it would go nowhere.
    steps.write("shop/celery.py", "import celery; app = celery.Celery('shop'); app.send_task = None")
    assert "names no broker" in steps.run(**step, env_vars={"AGAIN": "1"}).reason


def test_countdown_and_time_limits_are_sent(redis, steps):
    steps.run(connector=celery(broker=redis.url, queue="later", countdown="1h", time_limit="2m", soft_time_limit=90))
    headers, _ = message_in(redis, "later")
    assert headers["timelimit"] == [120, 90]
    assert 3000 < datetime.fromisoformat(headers["eta"]).timestamp() - datetime.now().timestamp() <= 3600


@pytest.mark.parametrize(
    ("config", "passed"), [({}, ["query"]), ({"outputs": "task"}, ["task"]), ({"outputs": []}, [])]
)
def test_another_tasks_output_is_passed_only_if_asked_for(redis, steps, config, passed):
    context = {"outputs": {"task": {"result": "id"}, "query": 7}, "celery": {"only_if_asked": ["task"]}}
    connector = celery(broker=redis.url, queue="needs", **config)
    steps.run(connector=connector, needs=["task", "query"], context=context | {"shares_inputs": True})
    assert list(message_in(redis, "needs")[1]) == passed


@pytest.mark.parametrize(
    ("connector", "message"),
    [
        (celery(), "or give the step django_settings"),
        (celery(broker="memory://", backend="rpc://", follow=True), "only to the process that sent"),
        (celery(broker="memory://", outputs="first"), "'first' is not among this step's needs"),
    ],
)
def test_a_step_that_could_not_work_is_refused_at_deploy(world, connector, message):
    with pytest.raises(InvalidInput, match=message):
        world.deploy({"jobs": [{"name": "job", "connector": connector}]})


def test_a_deploy_says_that_a_triggers_queue_is_not_celerys(world):
    job = {"name": "job", "connector": celery(broker="memory://"), "triggers": [{"name": "t", "cron": "@daily"}]}
    assert "queue" not in str(world.deploy({"jobs": [job]}).notices)
    job["triggers"][0]["queue"] = "billing"
    assert "job/t has the queue billing. That is a queue of schedapp" in str(world.deploy({"jobs": [job]}).notices)
    world.tick("+1d")
    assert "No worker serves the queue billing. That is a queue of schedapp" in world.reason()
    job["queue"] = "reports"
    assert "main has the queue reports. That is a queue of schedapp" in str(world.deploy({"jobs": [job]}).notices)


@pytest.mark.parametrize("names", [["only"], ["first", "second"]])
def test_a_task_that_was_only_sent_says_so_everywhere(redis, steps, world, shown_world, pages, terminal, names):
    connector = celery(broker=redis.url, queue="sent")
    world.deploy({"jobs": [{"name": "job", "steps": [{"name": name, "connector": connector} for name in names]}]})
    run, sent = world.start(), steps.run(connector=connector)
    world.finish(world.claim(), sent.state, sent.reason)
    shown = terminal.json("runs", "show", run.pk)
    assert {(each["state"], each["outcome"]) for each in (shown, *shown["attempts"])} == {("succeeded", "sent")}
    for printed in (terminal("runs", "show", run.pk).out, terminal("runs", "list").out):
        assert ("sent" in printed, "succeeded" in printed) == (True, False)
    for path in (f"/runs/{run.pk}/", "/jobs/", "/jobs/job/"):
        assert "Succeeded" not in words(page := pages("viewer").get(path))
        assert b"is-sent" in page.content
    assert b"is-sent" in pages("viewer").get("/runs/").content
