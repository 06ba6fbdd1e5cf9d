"""Fan-outs from YAML and from the SDK, with real processes and a worker that dies halfway."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.installation import eventually, part_pid

SQUARES = """
import schedapp

env = schedapp.TaskEnvironment("sums")

@env.task
def numbers(up_to: int = 20) -> list[int]:
    return list(range(up_to))

@env.task(env_vars={"POWER": 2})
def power() -> int:
    import os
    return int(os.environ["POWER"])

@env.task(reuse=True)
def square(item: int) -> int:
    return item ** power()

@env.task(reuse=True)
async def add(item: int, extra: int = 1) -> int:
    return schedapp.ctx().item + extra

@env.task
def total(add: list[int]) -> int:
    return sum(add)

job = env.job("all", square.map(numbers, max_parallel=3) >> add.map() >> total)
given = env.job("given", square.map("values"))

if __name__ == "__main__":
    print(schedapp.run(job)["total"], schedapp.run(given, values=[2, 3]), schedapp.run(square.map(range(3))))
"""
FILES = """
jobs:
  - name: files
    steps:
      - {name: list, shell: 'echo ''["a b", {"n": 1}, "c"]'''}
      - name: each
        for_each: list
        max_parallel: 2
        shell: |
          echo "$SCHEDAPP_ITEM" >> started
          until [ -e go ]; do sleep 0.05; done
          echo "got $SCHEDAPP_ITEM"
      - {name: last, needs: each, shell: 'echo "$SCHEDAPP_OUTPUT_EACH"'}
  - name: large
    steps:
      - {name: printed, shell: 'printf "[%2000000s1]" ""'}
      - {name: returned, python: "large:listed"}
      - {name: a, for_each: printed, shell: 'echo "$SCHEDAPP_ITEM"'}
      - {name: b, for_each: returned, shell: 'wc -c < "$SCHEDAPP_FILE_ITEM"'}
"""


@pytest.mark.once
def test_fan_outs_run_locally_and_on_a_server(installation):
    script = installation.write("sums.py", SQUARES)
    local = subprocess.run([sys.executable, script], env=installation.env, capture_output=True, text=True)
    assert local.stdout == "2490 {'square': [4, 9]} {'square': [0, 1, 4]}\n", local.stderr
    installation.cli("deploy", "-f", script)
    assert [job["name"] for job in installation.json("jobs", "list")] == ["sums.all", "sums.given", "sums.power"]
    installation.write("large.py", "def listed(): return ['x' * 2_000_000]")
    installation.deploy(FILES)
    up = installation.up()
    assert installation.json("run", "sums.all", "--wait")["attempts"][-1]["output"] == 2490
    assert installation.json("run", "sums.given", "-i", "values=[2, 3]", "--wait")["attempts"][0]["output"] == [4, 9]

    large_id = installation.json("run", "large")["id"]
    run_id, started = installation.json("run", "files")["id"], installation.folder / "started"
    eventually(lambda: started.exists() and started.read_text().count("\n") == 2)
    os.kill(part_pid(up, "worker"), signal.SIGKILL)
    (installation.folder / "go").touch()
    eventually(lambda: installation.query("SELECT 1 FROM schedapp_run WHERE finished_at IS NULL") == [])
    large = {each["step"]: each["output"] for each in installation.json("runs", "show", large_id)["attempts"]}
    assert (large["a"], large["b"]) == (["1"], ["2000000"])
    last = installation.json("runs", "show", run_id)["attempts"][-1]
    assert json.loads(last["output"]) == ["got a b", 'got {"n": 1}', "got c"]
    assert sorted(started.read_text().splitlines()) == ["a b", "c", '{"n": 1}']
    assert installation.cli("runs", "logs", run_id, "--item", 2).stdout == 'got {"n": 1}\n'
