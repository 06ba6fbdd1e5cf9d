"""A task that another task calls keeps its own `retries`, `timeout` and `env_vars`."""

import asyncio
import os
import sys
import time
from types import SimpleNamespace

import pytest

import schedapp
from schedapp.sdk.task import step_task

FACTS = dict.fromkeys(
    ["job", "step", "run_id", "attempt", "inputs", "outputs", "labels", "annotations", "custom_context"]
)


@pytest.fixture
def env(monkeypatch):
    """Inside an attempt, as a step's process is."""
    times = dict.fromkeys(["scheduled_for", "interval_start"], "2026-06-01T12:00:00+00:00")
    monkeypatch.setitem(sys.modules, "schedapp_attempt", SimpleNamespace(context=FACTS | times))
    monkeypatch.setattr("schedapp.sdk.environment.declared", [])
    yield schedapp.TaskEnvironment("env", retries=5, retry_delay=0)
    step_task[0] = None


def as_step(env, function):
    result = env.task(function).call_as_step({}, {}, False)
    return asyncio.run(result) if asyncio.iscoroutine(result) else result


@pytest.mark.parametrize(
    ("options", "is_apart", "expected"), [({"retries": 2}, False, 3), ({}, False, 1), ({}, True, 2)]
)
def test_its_retries_apply_and_those_that_it_shares_do_not_multiply(env, options, is_apart, expected):
    tries = []

    @(schedapp.TaskEnvironment("other", retries=1, retry_delay="1ms") if is_apart else env).task(
        retry_delay=0, **options
    )
    def flaky():
        tries.append(1)
        raise ValueError("no")

    with pytest.raises(ValueError, match="no"):
        as_step(env, lambda: flaky())
    assert len(tries) == expected


def test_its_time_out_stops_it_even_if_it_catches_errors(env):
    tries = []

    @env.task(timeout="500ms", retries=1, retry_delay=0)
    def slow():
        tries.append(1)
        try:
            time.sleep(60)
        except Exception:
            return "carried on"

    @env.task(timeout=0.02)
    async def slow_async():
        await asyncio.sleep(60)

    async def caller():
        await slow_async()

    with pytest.raises(TimeoutError, match=r"env\.slow ran past its time-out of 0\.5s"):
        as_step(env, lambda: slow())
    with pytest.raises(TimeoutError, match="slow_async ran past"):
        as_step(env, caller)
    assert len(tries) == 2


def test_its_variables_are_set_for_the_call_and_what_cannot_be_honoured_is_refused(env):
    async def region():
        await asyncio.sleep(0)
        return os.environ["REGION"]

    eu, us = (env.task(region, name=name, env_vars={"REGION": name}) for name in ("eu", "us"))
    timed = env.task(lambda: 1, name="timed", timeout=5)

    async def caller():
        assert [*await asyncio.gather(eu(), eu()), await us.aio(), os.environ.get("REGION")] == ["eu", "eu", "us", None]
        _, clash = await asyncio.gather(eu(), us(), return_exceptions=True)
        assert "env.us and env.eu set REGION differently" in str(clash)
        with pytest.raises(RuntimeError, match="nothing can stop it in a thread"):
            await timed.aio()
        return timed()

    assert as_step(env, caller) == 1
    assert "REGION" not in os.environ


def test_outside_a_run_it_is_a_plain_function(env, monkeypatch):
    monkeypatch.delitem(sys.modules, "schedapp_attempt")
    assert env.task(lambda: os.environ.get("REGION"), env_vars={"REGION": "eu"})() is None
