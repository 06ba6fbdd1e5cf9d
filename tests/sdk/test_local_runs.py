import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from enum import Enum
from pathlib import Path

import pytest

import schedapp
from schedapp.runner.values import plain
from schedapp.sdk.annotations import describe, native
from schedapp.spec.parameters import ValueType

env = schedapp.TaskEnvironment("local", env_vars={"LOCAL_REGION": "eu"})


class Colour(Enum):
    RED = "red"


@dataclass
class Batch:
    day: date
    colours: set[Colour]
    size: int = 1


@env.task
def team():
    with ThreadPoolExecutor() as pool:
        return pool.submit(lambda: schedapp.ctx().custom_context["team"]).result()


@env.task(triggers=schedapp.Trigger.daily("when"))
async def report(when: datetime, x: int = 1):
    return when, x, os.environ["LOCAL_REGION"], await team.aio()


@env.task
def extract(size: int) -> Batch:
    return Batch(schedapp.ctx().scheduled_for.date(), {Colour.RED}, size)


@env.task
def load(extract: Batch, label: str = "rows"):
    return f"{extract.size} {label} on {extract.day:%a}"


def test_a_task_stays_a_plain_function():
    assert load(Batch(date(2027, 1, 1), set())) == "1 rows on Fri"
    assert (load.name, load.__name__, schedapp.ctx()) == ("local.load", "load", None)


def test_the_context_reaches_called_tasks_and_threads_and_ends_with_the_run():
    runner = schedapp.with_runcontext(scheduled_for=datetime(2027, 1, 1), custom_context={"team": "data"})
    assert runner.run(report, x=2) == (datetime(2027, 1, 1, tzinfo=UTC), 2, "eu", "data")
    assert (schedapp.ctx(), os.environ.get("LOCAL_REGION")) == (None, None)


def test_an_async_task_can_be_run_while_a_loop_is_running():
    async def notebook():
        return schedapp.with_runcontext(custom_context={"team": "data"}).run(report)

    with ThreadPoolExecutor() as pool:
        assert pool.submit(asyncio.run, notebook()).result()[-1] == "data"


def test_a_job_passes_outputs_on_by_name():
    job, runner = env.job("both", extract >> load), schedapp.with_runcontext(scheduled_for=datetime(2027, 1, 2))
    assert runner.run(job, size=3)["load"] == "3 rows on Sat"
    with pytest.raises(TypeError, match="'szie'"):
        schedapp.run(job, szie=3)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (datetime | None, datetime(2027, 1, 1, tzinfo=UTC)),
        (date | None, None),
        (timedelta, timedelta(minutes=90)),
        (list[Batch], [Batch(date(2027, 1, 1), {Colour.RED})]),
        (dict[int, Path], {1: Path("a/b")}),
        (tuple[int, date], (1, date(2027, 1, 1))),
        (int | str, "1"),
        (float, 2.0),
    ],
)
def test_a_value_comes_back_from_storage_as_it_went_in(kind, value):
    assert repr(native(ValueType.parse(describe(kind)).fit(plain(value)), kind)) == repr(value)


def test_a_file_can_be_tried_in_an_environment_that_lacks_schedapp(foreign_python):
    example = Path(__file__).parents[2] / "examples/python/reports.py"
    command = [sys.executable, "-m", "schedapp", "exec", foreign_python, "-B", example]
    assert subprocess.run(command, capture_output=True, text=True).stdout.startswith("Report 2 for everybody")


def test_a_local_run_passes_an_approval_only_if_asked_to():
    @env.task
    def publish(gate: dict):
        return gate["by"]

    flow = schedapp.Approval("gate") >> publish
    with pytest.raises(RuntimeError, match="approve=True"):
        schedapp.run(flow)
    assert schedapp.with_runcontext(approve=True).run(flow)["publish"] == "local"


def test_a_local_run_writes_a_boolean_variable_as_a_server_does():
    @env.task(env_vars={"LOCAL_DEBUG": True})
    def debugging():
        return os.environ["LOCAL_DEBUG"]

    assert schedapp.run(debugging) == "true"
