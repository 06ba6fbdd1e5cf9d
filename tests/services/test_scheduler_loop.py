"""The scheduler's turns, with the time passed in."""

from schedapp.engine.execution.claim import LEAD
from schedapp.engine.scheduling.fire import BATCH
from schedapp.models import Run
from schedapp.services.scheduler import Scheduler
from tests.support.world import utc

DUE, SIZE = utc("2026-06-01 13:00"), BATCH + 10


def test_a_burst_is_recorded_from_a_lead_before_it_is_due_and_starts_no_sooner_than_that(world):
    hourly = [{"name": "t", "cron": "@hourly"}]
    world.deploy({"jobs": [{"name": f"job-{n}", "shell": "true", "triggers": hourly} for n in range(SIZE)]})
    scheduler = Scheduler()
    assert scheduler.turn(DUE - 2 * LEAD) == DUE
    assert not Run.objects.exists()
    scheduler.turn(DUE - LEAD)
    assert Run.objects.filter(scheduled_for=DUE, state="queued").count() == BATCH
    assert world.set(DUE - 2 * LEAD).claim() == []
    assert len(world.set(DUE - LEAD).claim(SIZE)) == Run.objects.filter(started_at=DUE).count() == BATCH
    scheduler.turn(DUE)
    assert Run.objects.filter(scheduled_for=DUE).count() == SIZE
