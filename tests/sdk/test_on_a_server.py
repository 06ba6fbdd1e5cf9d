"""The examples, deployed to a real `schedapp up`."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.installation import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def site(installation, job_service):
    for name in ("python", "connectors", "importing"):
        shutil.copytree(EXAMPLES / name, installation.folder / name)
    services = installation.folder / "connectors/services.yaml"
    services.write_text(services.read_text().replace("https://jobs.example.com", job_service.url))
    installation.env["JOB_SERVICE"] = job_service.url
    installation.cli("secrets", "set", "job-service-token", input="t0ken-of-the-service")
    return installation


def run(site, job, *options):
    """The run, once it has succeeded, as JSON text."""
    return site.cli("run", job, "--wait", "--json", *options).stdout


def locally(site, path):
    return subprocess.run([sys.executable, site.folder / path], env=site.env, capture_output=True, text=True).stdout


def test_the_examples_run_locally_and_on_a_server(site, job_service, redis_server):
    assert "Report 2 for everybody" in locally(site, "python/reports.py")
    assert "'publish': {'rows': 3}" in locally(site, "python/pipeline/orders.py")
    assert "lift-off" in locally(site, "connectors/countdown.py")
    site.cli("secrets", "set", "celery-broker", input=redis_server.url)
    site.write("cron.yaml", site.cli("import", "crontab", "importing/crontab", "--paused").stdout)
    orders = site.folder / "python/pipeline/orders.py"
    orders.write_text(orders.read_text().replace('"00:30", "to": "23:30"', '"00:00", "to": "24:00"'))  # At any hour.
    files = ["-f", "python", "-f", "connectors", "-f", "cron.yaml"]
    site.cli("deploy", *files)
    assert site.json("deploy", *files)["changes"] == []
    shutil.rmtree(site.folder / "python")  # Workers need only what was stored.
    site.up()
    inputs = ["--input", "x=5", "--input", "start_time=2027-03-14 09:30"]
    assert "Report 5 for everybody, as of 2027-03-14" in run(site, "reports.report", *inputs)
    assert "Report 1 for finance" in run(site, "reports.report/nightly")
    assert "lift-off" in run(site, "launch.countdown")
    assert '"rows": 3' in run(site, "orders.daily")
    assert 31 <= json.loads([request.body for request in job_service.requests if request.body][-1])["total"] <= 61
    run(site, "train-model")
    assert job_service.requests[-1].headers["Authorization"] == "Bearer t0ken-of-the-service"
    run(site, "send-invoices")
    assert redis_server.client().llen("billing") == 1
    assert re.search(r"It is \d{4}-", run(site, "note-the-date"))


def test_a_revision_that_is_pinned_runs_its_old_code(site):
    text = "jobs: [{{name: j, python: 'tasks:version', triggers: [{{name: t, cron: '@yearly', revision: {}}}]}}]"
    site.write("tasks.py", "def version():\n import helper\n return helper.WORDS")
    site.write("helper.py", "WORDS = 'the old code'")
    site.deploy(text.format("latest"))
    site.write("helper.py", "WORDS = 'the new code'")
    site.deploy(text.format(1))
    site.up()
    assert "the old code" in run(site, "j/t")
    assert "the new code" in run(site, "j")


def test_polling_holds_no_slot_outlives_its_worker_and_ends_in_delete(site, job_service):
    job_service.states = [503, "running"]
    site.cli("deploy", "-f", "connectors/services.yaml")
    connector = {"type": "http_job", "config": {"url": job_service.url}, "poll_every": "1h"}
    site.deploy(json.dumps({"jobs": [{"name": "short", "connector": connector, "timeout": 1}]}))
    server = site.up("--slots", 1)
    key = site.json("run", "train-model")["id"]
    eventually(lambda: job_service.count("GET") > 1)
    assert "time-out" in site.json("run", "short", "--wait", status=1)["reason"]
    assert (job_service.count("POST"), job_service.count("DELETE")) == (2, 1)

    os.killpg(server.pid, signal.SIGKILL)
    server.wait()
    polls = job_service.count("GET")
    site.up("--slots", 1)
    eventually(lambda: job_service.count("GET") > polls + 1, 90)
    site.cli("runs", "cancel", key)
    eventually(lambda: job_service.count("DELETE") == 2)
    eventually(lambda: site.json("runs", "show", key)["state"] == "cancelled")
    assert (job_service.count("POST"), job_service.count("DELETE")) == (2, 2)
