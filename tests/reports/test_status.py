import json
import logging
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from schedapp.engine.heartbeats import beat, new_process
from schedapp.engine.scheduling.tzdata_upgrade import DATA_VERSIONS, recompute_if_data_changed
from schedapp.logs import JsonFormatter
from schedapp.models import Event, Setting, Trigger
from schedapp.models.clock import current_time
from schedapp.reports.health.status import warnings
from schedapp.services.scheduler import Scheduler
from tests.support.installation import eventually
from tests.support.world import utc

GPU = "pools: {db: 2}\njobs: [{name: job, shell: 'true', queue: gpu, pool: db}]"


def test_every_page_warns_when_nothing_ticks_or_a_queue_has_no_worker(world, pages):
    world.set(current_time()).deploy(GPU)
    world.start()
    beat(new_process("worker", 4, ["default"]), world.now)
    for path in ("/status/", "/runs/"):
        text = pages("viewer").get(path).text
        assert "No scheduler is running" in text and "No worker serves the queue gpu" in text
    beat(new_process("scheduler"), world.now)
    beat(new_process("worker", 4, ["gpu"]), world.now)
    assert warnings(world.now) == []
    assert len(warnings(world.now + timedelta(seconds=11))) == 2


def test_status_and_metrics_need_a_token_and_count_the_queue(world, api, client):
    world.set(current_time()).deploy(GPU)
    world.start(), world.start()
    world.claim(1)
    assert client.get("/api/v1/metrics").status_code == 401
    assert api("viewer").get("/api/v1/status").json()["pools"] == [
        {"name": "db", "slots": 2, "running": 1, "queued": 1}
    ]
    families = text_string_to_metric_families(api("viewer").get("/api/v1/metrics").text)
    samples = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert samples["schedapp_queue_queued", "gpu"] == samples["schedapp_pool_running", "db"] == 1
    assert samples["schedapp_processes", "scheduler"] == 0


@pytest.mark.parametrize(("credentials", "header"), [("", None), ("me:p%40ss@", "Basic bWU6cEBzcw==")])
def test_a_ticking_scheduler_pings_the_heartbeat_address(world, settings, job_service, credentials, header):
    url = job_service.url.replace("//", f"//{credentials}") + "/ping/é"
    settings.SCHEDAPP = settings.SCHEDAPP | {"HEARTBEAT_URL": url}
    Scheduler().turn(world.now)
    [request] = eventually(lambda: job_service.requests)
    assert (request.path, request.headers["Authorization"]) == ("/ping/%C3%A9", header)


def test_structured_logs_are_one_object_a_line():
    record = logging.LogRecord("schedapp.x", logging.ERROR, "", 0, "two\nlines: %s", ("é",), None)
    line = JsonFormatter().format(record)
    assert "\n" not in line
    assert json.loads(line).items() >= {"level": "error", "message": "two\nlines: é"}.items()


def test_fires_that_old_zone_data_put_elsewhere_are_recomputed_at_start(world):
    right = utc("2026-06-02 08:00")
    for name, hours in (("early", -1), ("late", 1), ("same", 0)):
        trigger = world.schedule({"name": name}, cron="0 9 * * *", timezone="Europe/London")
        stale = right + timedelta(hours=hours)
        Trigger.objects.filter(pk=trigger.pk).update(next_due_at=stale, next_fire_at=stale)
    Setting.objects.create(key=DATA_VERSIONS, value={"tzdata": "2020.1"})
    recompute_if_data_changed(world.now)
    assert set(Trigger.objects.values_list("next_fire_at", flat=True)) == {right}
    assert Event.objects.filter(action="trigger.recomputed").count() == 2
