"""What masking hides from people still reaches the steps that need it, through a real worker."""

import pytest

from schedapp.engine.execution import finish
from schedapp.engine.heartbeats import new_process
from schedapp.engine.scheduling.tick import tick
from schedapp.engine.secrets.store import set_secret
from schedapp.models import Attempt, LogChunk, Run
from schedapp.models.clock import current_time
from schedapp.services.worker.direct import DirectTransport, own_machine
from schedapp.services.worker.loop import Worker
from tests.support.world import ADMIN

CHECK = 'echo "$SCHEDAPP_OUTPUT_A"; test "$SCHEDAPP_OUTPUT_A" = /data/ware""house/rows.csv'


@pytest.fixture
def run_all(world, steps):
    """Deploys a job, and has a worker in this process run it so many times."""
    worker = Worker(DirectTransport(new_process("worker", 2, ["default"]), give_up_after=None), own_machine())
    worker.transport._checkpoints.run_if_needed = lambda: None

    def run(*job_steps, times=1):
        world.set(current_time()).deploy({"jobs": [{"name": "job", "steps": job_steps}]}, folder=str(steps.folder))
        for _ in range(times):
            world.start()
        while Run.objects.filter(finished_at=None).exists():
            tick(current_time())
            worker.turn()
        return world.runs()[-times:]

    set_secret("user", "warehouse", ADMIN, world.now)
    yield run
    worker.in_flight.close()


@pytest.mark.parametrize("action", [{"shell": "echo /data/$WHO/rows.csv"}, {"python": "jobs:path", "cache": True}])
def test_an_output_that_holds_a_secret_is_stored_masked_and_handed_on_whole(run_all, steps, action):
    steps.write("jobs.py", "import os\ndef path(): return f'/data/{os.environ[\"WHO\"]}/rows.csv'")
    job = {"name": "a", "secrets": {"WHO": "user"}, **action}, {"name": "b", "needs": "a", "shell": CHECK}
    assert [run.state for _ in range(2) for run in run_all(*job)] == ["succeeded"] * 2
    assert [attempt.output for attempt in Attempt.objects.all()] == ["/data/***/rows.csv"] * 4
    assert Attempt.objects.exclude(cached_from_run_id=None).count() == ("cache" in action)
    stored = [*Attempt.objects.values(), *map(bytes, LogChunk.objects.values_list("data", flat=True))]
    assert "warehouse" not in str(stored)


def test_an_output_too_deep_to_mask_fails_its_step_and_not_the_worker(run_all, steps):
    steps.write("jobs.py", "import json\ndef deep(): return json.loads('[' * 970 + ']' * 970)")
    [run] = run_all({"name": "a", "python": "jobs:deep", "secrets": {"WHO": "user"}})
    assert run.state == "failed" and "nested too deeply" in run.reason


def test_the_worker_carries_on_past_a_result_that_cannot_be_saved(run_all, monkeypatch):
    monkeypatch.setattr(finish, "encryptor", lambda: lambda _: 1 / 0)
    shell = "if mkdir first 2>/dev/null; then echo $WHO; fi"
    runs = run_all({"name": "a", "shell": shell, "secrets": {"WHO": "user"}}, times=3)
    assert sorted(run.state for run in runs) == ["failed", "succeeded", "succeeded"]


CONNECTOR = """
    from dataclasses import dataclass
    from schedapp import connectors

    @dataclass
    class Ticket(connectors.ResourceMeta):
        url: str

    class Remote(connectors.AsyncConnector):
        name, task_type_name, metadata_type = "Remote", "remote", Ticket
        async def create(self, task_template, output_prefix, inputs=None, token=None):
            return Ticket(f"https://example.com/?key={token}")
        async def get(self, resource_meta, token=None):
            phase = connectors.Phase.SUCCEEDED if resource_meta.url.endswith(token) else connectors.Phase.FAILED
            return connectors.Resource(phase, log_links=[resource_meta.url])
        async def delete(self, resource_meta, token=None): pass

    def register(): connectors.ConnectorRegistry.register(Remote())
"""


@pytest.mark.parametrize("source", [{"secrets": {"KEY": "user"}}, {"env_file": "keys.env"}])
def test_a_connectors_secret_is_stored_in_neither_its_handle_nor_its_links(run_all, steps, source):
    steps.write("remote.py", CONNECTOR)
    steps.write("keys.env", "KEY=warehouse")
    connector = {"type": "remote", "secrets": {"token": "KEY"}}
    [run] = run_all({"name": "a", "connector": connector, "setup": "remote:register", **source})
    assert run.state == "succeeded", run.reason
    assert run.attempts.get().links == [{"name": "Log", "url": "https://example.com/?key=***"}]
    stored = [*Attempt.objects.values(), *map(bytes, LogChunk.objects.values_list("data", flat=True))]
    assert "warehouse" not in str(stored)


def test_a_job_that_follows_gets_the_output_whole_in_a_variable_or_a_parameter(run_all, world, steps):
    steps.write("jobs.py", "def load(job): return job == '/data/ware' + 'house/rows.csv'\ndef plain(): return True")
    actions = [{"shell": CHECK.replace("_A", "_JOB")}, {"python": "jobs:load"}, {"python": "jobs:plain"}]
    followers = [{"name": f"f{n}", **each, "triggers": {"name": "t", "after": "job"}} for n, each in enumerate(actions)]
    first = {"name": "a", "secrets": {"WHO": "user"}, "shell": "echo /data/$WHO/rows.csv"}
    run_all(first, times=0)
    world.deploy({"jobs": followers}, "followers.yaml", folder=str(steps.folder))
    run_all(first)
    ended = Attempt.objects.filter(step="main").order_by("run__job__name").values_list("state", "output")
    assert list(ended) == [("succeeded", "/data/***/rows.csv"), ("succeeded", True), ("succeeded", True)]
