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
