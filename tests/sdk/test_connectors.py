import asyncio
import json
from dataclasses import dataclass
from datetime import date

import pytest
from kombu import Connection, Exchange, Queue

import schedapp
from schedapp.connectors import (
    AsyncConnector,
    AsyncConnectorExecutorMixin,
    ConnectorNotFound,
    ConnectorRegistry,
    HttpJobTask,
    NativeInterface,
    Phase,
    Resource,
    ResourceMeta,
    TaskLog,
    TaskTemplate,
)
from schedapp.spec.actions import ConnectorSpec
from schedapp.spec.problems import InvalidInput
from tests.support.installation import eventually

DONE = Resource(Phase.SUCCEEDED, outputs={"day": "2027-01-02", "rows": 3})


class Ticket(ResourceMeta):
    number: int
    day: date | None = None


class Scripted(AsyncConnector):
    task_type_name, task_type_version, metadata_type = "scripted", 2, Ticket

    def __init__(self, *answers):
        self.answers, self.calls = list(answers), []
        ConnectorRegistry.register(self, override=True)

    async def create(self, task_template, output_prefix, inputs=None, **kwargs):
        self.calls.append(("create", task_template.custom, inputs, kwargs))
        return Ticket(7)

    async def get(self, resource_meta, **kwargs):
        self.calls.append(("get", resource_meta.number, kwargs))
        if isinstance(answer := self.answers.pop(0), BaseException):
            raise answer
        return answer

    async def delete(self, resource_meta, **kwargs):
        self.calls.append(("delete", resource_meta.number, kwargs))


class Export(AsyncConnectorExecutorMixin, TaskTemplate):
    def __init__(self, version=2, **options):
        interface = NativeInterface({"table": str, "limit": (int, 10)}, {"rows": int, "day": date})
        super().__init__("export", interface, "scripted", version, **{"poll_every": 0.001, **options})

    def custom_config(self, sctx):
        return {"region": "eu"}


def test_a_task_is_created_and_polled_with_its_secrets_until_it_ends(monkeypatch, capsys):
    monkeypatch.setenv("EXPORT_KEY", "k")
    running = Resource(Phase.RUNNING, log_links=[TaskLog("Console", "http://localhost/7")])
    connector = Scripted(running, OSError("down"), running, DONE)
    assert schedapp.run(Export(secrets={"key": "EXPORT_KEY"}), table="t") == (3, date(2027, 1, 2))
    created = ("create", {"region": "eu"}, {"table": "t", "limit": 10}, {"key": "k"})
    assert connector.calls == [created, *[("get", 7, {"key": "k"})] * 4]
    assert capsys.readouterr().out == "Console: http://localhost/7\n"


def test_polls_are_three_seconds_apart_unless_set(monkeypatch):
    pauses, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: pauses.append(seconds) or sleep(0))
    Scripted(Resource(Phase.QUEUED), DONE)
    schedapp.run(Export(poll_every=None), table="t")
    assert pauses == [3]


def test_a_connectors_task_can_be_called_from_sync_and_async_tasks():
    env = schedapp.TaskEnvironment("callers")
    Scripted(DONE, DONE)

    async def awaiting():
        return await Export()(table="t")

    assert schedapp.run(env.task(awaiting))[0] == schedapp.run(env.task(lambda: Export()("t"), name="sync"))[0] == 3


@pytest.mark.parametrize(("phase", "words"), [(Phase.FAILED, "failed"), (Phase.ABORTED, "was aborted")])
def test_remote_work_that_does_not_succeed_raises(phase, words):
    Scripted(Resource(phase, "no quota"))
    with pytest.raises(RuntimeError, match=f"{words}: no quota"):
        schedapp.run(Export(), table="t")


def test_a_caller_gives_up_on_a_dead_service_and_deletes_the_work():
    connector = Scripted(*[OSError("down")] * 10)
    with pytest.raises(RuntimeError, match="10 polls in a row failed"):
        schedapp.run(Export(), table="t")
    assert connector.calls[-1] == ("delete", 7, {})


def test_errors_say_what_is_missing():
    connector = Scripted()
    with pytest.raises(ConnectorNotFound, match="scripted and version: 9"):
        schedapp.run(Export(9), table="t")
    with pytest.raises(ValueError, match=r"^Secret UNSET_KEY not found in environment$"):
        schedapp.run(Export(secrets={"key": "UNSET_KEY"}), table="t")
    with pytest.raises(RuntimeError, match="Task context is not set"):
        Export()(table="t")
    with pytest.raises(TypeError, match="needs the input 'table'"):
        schedapp.run(Export())
    with pytest.raises(ValueError, match="Duplicate"):
        ConnectorRegistry.register(connector)
    assert connector.calls == []


def test_metadata_needs_no_decorator_and_may_have_one():
    @dataclass(frozen=True)
    class Frozen(ResourceMeta):
        name: str

    class Longer(Ticket):
        note: str = ""

    for meta in (Ticket(1, date(2027, 1, 2)), Frozen("a"), Longer(1, note="n"), ResourceMeta()):
        assert vars(type(meta).decode(meta.encode())) == vars(meta)


def test_a_plug_in_is_found_by_its_entry_point_beside_a_broken_one(steps):
    steps.write("plug-1.dist-info/METADATA", "Name: plug\nVersion: 1")
    steps.write("plug-1.dist-info/entry_points.txt", "[schedapp.connectors]\nbad = absent\ngood = plug:Plug")
    steps.write(
        "plug.py",
        """
        from schedapp.connectors import *
        class Meta(ResourceMeta):
            said: str
        class Plug(AsyncConnector):
            task_type_name, metadata_type = "plug", Meta
            async def create(self, task_template, output_prefix, inputs=None): return Meta(task_template.custom["say"])
            async def get(self, resource_meta):
                return Resource(Phase.SUCCEEDED, None, ["javascript:alert(1)"], {"said": resource_meta.said})
            async def delete(self, resource_meta): ...
        """,
    )
    connector = {"type": "plug", "config": {"say": "hi"}}
    done = steps.run(connector=connector, context={"handle": steps.run(connector=connector).handle})
    assert (done.value, done.links) == ({"said": "hi"}, None)
    assert "plug-in bad could not be loaded" in steps.run(connector={"type": "other"}).reason


def test_an_http_job_runs_locally(job_service, monkeypatch):
    monkeypatch.setenv("JOB_TOKEN", "t0ken\n")
    config = {"url": f"{job_service.url}/jobs", "json": {"kind": "train"}, "output_field": "result.rows"}
    task = HttpJobTask("train", config, {"day": date}, secrets={"token": "JOB_TOKEN"}, poll_every="1ms")
    assert schedapp.run(task, day=date(2027, 1, 2)) == 3
    assert json.loads(job_service.requests[0].body) == {"kind": "train", "day": "2027-01-02"}
    assert [request.path for request in job_service.requests] == ["/jobs", "/jobs/j%2F1", "/jobs/j%2F1"]
    assert {request.headers["Authorization"] for request in job_service.requests} == {"Bearer t0ken"}


def test_a_step_makes_one_call_at_a_time_and_shows_each_link_once(steps, job_service, foreign_python):
    job_service.states = ["running", 503, 503, "running", "Done"]
    step = {"connector": {"type": "http_job", "config": {"url": job_service.url}}, "interpreter": foreign_python}
    outcomes = [steps.run(**step)]
    while outcomes[-1].state == "waiting":
        handle = [outcome.handle for outcome in outcomes if outcome.handle][-1]
        outcomes.append(steps.run(**step, context={"handle": handle}))
    assert [outcome.again_in for outcome in outcomes[:-1]] == [0, 3, 3, 3, 3]
    assert "The last poll failed" in outcomes[2].reason
    log = "".join(outcome.log for outcome in outcomes)
    assert (log.count("/logs/1"), log.count("answered 503"), job_service.count("POST")) == (1, 1, 1)
    assert json.loads(outcomes[1].links) == [{"name": "Remote log", "url": f"{job_service.url}/logs/1"}]
    assert outcomes[-1].value["result"]["status"] == "Done"


@pytest.mark.parametrize(("state", "reason"), [("error", "failed: it is error"), (404, "does not know the job j/1")])
def test_a_failed_or_vanished_job_fails_its_step(steps, job_service, state, reason):
    job_service.states = [state]
    connector = {"type": "http_job", "config": {"url": job_service.url}}
    failed = steps.run(connector=connector, context={"handle": steps.run(connector=connector).handle})
    assert (failed.state, reason in failed.reason) == ("failed", True)


def test_cancelling_a_task_deletes_the_work_of_the_connector_that_it_called(steps, job_service):
    job_service.states = ["running"]
    steps.write(
        "jobs.py", f"from schedapp.connectors import *\ndef go(): HttpJobTask('t', dict(url={job_service.url!r}))()"
    )
    number = steps.start(python="jobs:go")
    eventually(lambda: job_service.count("GET"))
    steps.stop(number)
    assert (steps.wait(number).state, job_service.count("DELETE")) == ("cancelled", 1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"type": "http_job", "config": {"ulr": "x"}}, "config.ulr: unknown key; did you mean 'url'"),
        ({"type": "http_job", "config": {"url": "http://localhost"}, "secrets": {"key": "K"}}, "takes only token"),
        ({"type": "celery", "config": {"task": "t", "time_limt": 5}}, "unknown key; did you mean 'time_limit'"),
        ({"type": "celery", "config": {"task": "t", "time_limit": 5, "soft_time_limit": "1m"}}, "cannot be longer"),
        ({"type": "celery", "config": {"task": "t", "countdown": "1m", "expires": 60}}, "before its countdown"),
        ({"type": "celery", "config": {"task": "t", "broker": "redis://:pw@localhost"}}, "holds a password"),
        ({"type": "celery", "config": {"task": "t", "follow": True}, "secrets": {"broker": "B"}}, "config.backend"),
    ],
)
def test_a_shipped_connectors_settings_are_checked_at_deploy(keys, message):
    with pytest.raises(InvalidInput, match=message):
        ConnectorSpec.parse(keys)


def test_a_celery_task_reaches_a_rabbitmq_queue_that_has_its_own_settings(rabbitmq, steps):
    with Connection(rabbitmq.url) as broker:
        queue = Queue("urgent", Exchange("urgent"), "urgent", max_priority=9)(broker.default_channel)
        queue.declare()
        config = {"task": "shop.add", "args": [1], "queue": "urgent", "priority": 5}
        connector = {"type": "celery", "config": config, "secrets": {"broker": "BROKER"}}
        variables = {"BROKER": rabbitmq.url, "CELERY_BROKER_URL": "memory://"}
        sent = steps.run(connector=connector, env_vars=variables, context={"inputs": {"b": 2}})
        assert sent.state == "succeeded", sent.log
        message = queue.get(accept=["json"])
        assert (message.payload[:2], message.properties["priority"]) == ([[1], {"b": 2}], 5)
