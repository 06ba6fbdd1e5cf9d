from datetime import timedelta

from schedapp.engine.operations.run_now import start_run
from schedapp.models import Job
from schedapp.reports.history.runs import RunFilter, list_runs
from tests.support.world import ADMIN


def test_a_label_finds_the_runs_that_had_it_though_their_job_and_trigger_no_longer_do(world):
    def deploy(of_job, of_trigger):
        trigger = {"name": "t", "cron": "30 * * * *", "labels": of_trigger}
        world.deploy({"jobs": [{"name": "job", "shell": "true", "labels": of_job, "triggers": [trigger]}]})

    def found(*labels):
        return [f"{run.scheduled_for:%H:%M}" for run in list_runs(RunFilter(labels=labels), 10).runs]

    deploy({"tier": 1}, {"team": "données"})
    world.work("2026-06-01 12:30")
    start_run(Job.objects.get(), ADMIN, world.set("+1m").now)
    deploy({}, {"team": "web"})
    world.work("2026-06-01 13:30")
    deploy({}, {})
    assert found("tier=1") == ["12:31", "12:30"]
    assert found("team=données") == found("team", "tier") == ["12:30"]
    assert found("team") == ["13:30", "12:30"]
    assert found("cron") == found("team=none") == []


def test_the_first_page_is_the_same_with_and_without_a_filter_that_matches_everything(world):
    world.deploy({"jobs": [{"name": name, "shell": "true"} for name in ("a", "b")]})
    ids = [world.start(name).pk for name in "abab"]
    ids.append(world.set("+1m").start("a").pk)
    start_run(world.job("a"), ADMIN, world.now, at=world.now + timedelta(hours=1))
    for job, expected in ((None, ids[::-1]), (world.job("a"), ids[::-2])):
        first = list_runs(RunFilter(job=job), 2)
        assert first == list_runs(RunFilter(job=job, kind="manual"), 2)
        rest = list_runs(RunFilter(job=job), 10, first.older)
        assert [run.pk for run in first.runs + rest.runs] == expected and not rest.older
