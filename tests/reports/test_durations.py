"""A run's duration is the time for which its steps were under way, wherever it is shown or used."""

from datetime import timedelta
from importlib import import_module

import pytest

from schedapp.engine.execution.finish import Result, finish
from schedapp.engine.execution.recover import recover_expired
from schedapp.engine.operations.clear import clear_run, mark_step
from schedapp.engine.transactions import write_transaction
from schedapp.models import Run, sql
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.queries.history import run_briefs
from schedapp.reports.health.stalls.long import overruns_before_end
from schedapp.reports.history.job_statistics import job_statistics
from schedapp.reports.history.usual_times import usual_durations
from schedapp.runner.task import Outcome
from schedapp.spec.alerts import AlertSpec
from tests.support.dashboard import PIPELINE, started, words
from tests.support.world import ADMIN

pytestmark = pytest.mark.usefixtures("shown_world")


def work_for(world, seconds, state="succeeded"):
    world.tick()
    claimed = world.claim()
    assert claimed
    world.set(world.now + timedelta(seconds=seconds)).finish(claimed, state)


def seconds(run):
    """Its stored duration, which the upgrade must also arrive at from its attempts alone."""
    stored = Run.objects.values_list("worked", "marked_at").get(pk=run.pk)
    Run.objects.update(worked=None, marked_at=None)
    sql.query(import_module("schedapp.migrations.0004_fill_new_columns")._MEASURE)
    run.refresh_from_db()
    assert (run.worked, run.marked_at) == stored
    return run.duration.total_seconds()


def test_time_with_no_worker_between_steps_is_not_counted(world, pages, api, terminal):
    run = started(world, PIPELINE)
    for _ in range(3):
        work_for(world.set("+1h"), 10)
    assert seconds(run) == 30
    assert usual_durations([run.job_id]) == {run.job_id: 30}
    assert job_statistics(run.job).median_duration == run_briefs([run.pk])[0].seconds == 30
    assert "Succeeded in 30s, and waited for 2h" in pages("viewer").get("/").text
    assert api().get(f"/api/v1/runs/{run.pk}").json()["duration"] == 30
    assert "30s" in terminal("runs", "list").out.split()


def test_a_result_that_is_stored_late_does_not_lengthen_the_run(world, pages):
    run, [attempt] = started(world), world.claim()
    with write_transaction():
        finish([Result(attempt, Outcome("succeeded"), age=595)], world.set("+10m").now)
    assert seconds(run) == 5
    assert "Finished +5s 12:00:05 UTC" in words(pages("viewer").get(f"/runs/{run.pk}/"))
    assert [overrun.seconds for overrun in overruns_before_end(run, [AlertSpec.parse({"long_after": "1m"})])] == [5]


def test_a_lost_attempt_counts_only_while_its_worker_was_in_touch(world):
    run = started(world)
    world.claim()
    recover_expired(world.set("+2h").now)
    assert seconds(run) == 30


def test_steps_that_overlap_count_once(world):
    run = started(world, {"shell": None, "steps": [{"name": name, "shell": "true"} for name in "abc"]})
    first, second = world.claim(2)
    world.set("+5s").finish(second)
    third = world.set("+1s").claim()
    world.set("+4s").finish(first)
    world.set("+2s").finish(third)
    assert seconds(run) == 12


def test_retries_count_but_not_the_delay_before_them_even_while_it_lasts(world, pages):
    run = started(world, {"retries": 1, "retry_delay": "5m"})
    work_for(world, 11, "failed")
    world.set("+4m")
    for address in (f"/runs/{run.pk}/", "/runs/", "/jobs/job/"):
        page = pages("viewer").get(address)
        assert "11s" in words(page) and '" data-elapsed' not in page.text, address
    world.tick("+1m")
    retry = world.claim()
    world.set("+6s")
    assert "data-elapsed>17s<" in pages("viewer").get("/runs/").text
    world.finish(retry)
    assert seconds(run) == 17


def test_a_mark_adds_no_time_and_is_left_out_of_the_usual_duration(world, pages):
    run = started(world)
    work_for(world, 0.014, "failed")
    mark_step(run, "main", "succeeded", ADMIN, world.set("+7s").now)
    assert seconds(run) == 0.014
    assert usual_durations([run.job_id]) == {}
    assert (job_statistics(run.job).succeeded, job_statistics(run.job).median_duration) == (1, None)
    [drawn] = run_briefs([run.pk])
    assert drawn.finished - drawn.started == 0.014 * SECOND
    assert "Marked 12:00:07 UTC" in words(pages("viewer").get(f"/runs/{run.pk}/"))

    clear_run(run, ADMIN, world.now)
    work_for(world, 3)
    assert usual_durations([run.job_id]) == {run.job_id: 3}


def test_the_steps_after_a_mark_start_the_run_anew(world):
    run = started(world, PIPELINE)
    work_for(world, 1, "failed")
    mark_step(run, "extract", "succeeded", ADMIN, world.set("+3d").now)
    assert (run.state, run.requeued_at) == ("queued", world.now)
    work_for(world, 2), work_for(world, 4)
    assert seconds(run) == 7
    assert run.finished_at - run.started_at == timedelta(seconds=6)


def test_a_clear_replaces_the_time_of_the_steps_that_run_again_and_keeps_the_rest(world):
    run = started(world, PIPELINE)
    work_for(world, 100), work_for(world, 20), work_for(world, 3)
    clear_run(run, ADMIN, world.set("+1h").now, step="publish")
    work_for(world, 1)
    assert seconds(run) == 121
    clear_run(run, ADMIN, world.now)
    work_for(world, 2, "failed")
    assert seconds(run) == 2


def test_the_time_before_somebody_retries_is_not_drawn_as_queueing(world, pages):
    run = started(world)
    work_for(world, 1, "failed")
    clear_run(run, ADMIN, retried_at := world.set("+7m").now, failed_only=True)
    work_for(world.set("+2s"), 1)
    assert run_briefs([run.pk])[0].queued == to_micros(retried_at)
    assert "Queued again 12:07:01 UTC Started +2s" in words(pages("viewer").get(f"/runs/{run.pk}/"))
    Run.objects.update(requeued_at=None)
    sql.query(import_module("schedapp.migrations.0004_fill_new_columns")._REQUEUE)
    assert Run.objects.get().requeued_at == retried_at


def test_a_cleared_wait_for_another_job_is_not_taken_for_a_mark(world):
    world.deploy("""
    jobs:
      - {name: up, shell: a, triggers: [{name: t, cron: "0 13 * * *"}]}
      - name: job
        steps: [{name: go, shell: go}, {name: wait, wait_for: up, needs: go}]
        triggers: [{name: t, cron: "0 13 * * *"}]
    """)
    world.work("2026-06-01 13:00")
    run = world.job().runs.get()
    clear_run(run, ADMIN, world.now)
    work_for(world, 3)
    assert seconds(run) == 3
    assert (run.state, run.was_ended_by_mark) == ("succeeded", False)
    assert usual_durations([run.job_id]) == {run.job_id: 3}
