import pytest

from schedapp.models import Event, Job, Pause
from schedapp.models.installation import broken_files
from schedapp.reports.health.problems import overview
from schedapp.services.folder_sync import Watcher
from tests.support.installation import eventually


def one_job(name, shell="true", more=""):
    return f"jobs:\n  - name: {name}\n    shell: {shell}\n    triggers: {{name: t, cron: '@hourly'}}\n    {more}\n"


@pytest.fixture
def save(world, tmp_path):
    """Writes files, or with None deletes them, and lets the watcher look."""
    watchers = [Watcher(tmp_path)]

    def write(restart=False, **files):
        for name, text in files.items():
            path = tmp_path / name.replace("_", ".")
            path.unlink() if text is None else path.write_text(text)
        watchers.extend([Watcher(tmp_path)] * restart)
        watchers[-1].sync(watchers[-1].look(), world.now)

    return write


def suspended():
    return {pause.job.name: pause.reason for pause in Pause.objects.filter(cause="suspended", end=None)}


def test_a_broken_file_is_reported_while_everything_keeps_running(world, save, tmp_path):
    save(a_yaml=one_job("a"), b_yaml=one_job("b"))
    save(a_yaml=one_job("a", "new", "retrys: 1"), b_yaml=one_job("b", "changed"))
    [[problem]] = broken_files().values()
    assert problem == f"{tmp_path}/a.yaml, line 5: jobs[0].retrys: unknown key; did you mean 'retries'?"
    save(restart=True)
    assert sorted(attempt.step.shell for attempt in world.work("+1h")) == ["changed", "true"]
    save(a_yaml=one_job("a", "new"))
    assert (broken_files(), world.job("a").current.definition["shell"]) == ({}, "new")
    assert set(Event.objects.values_list("door", flat=True)) == {"folder"}


@pytest.mark.parametrize("restart", [False, True])
def test_a_job_is_suspended_until_its_file_returns(world, save, restart):
    save(a_yaml=one_job("a"))
    save(restart, a_yaml=None)
    assert suspended() == {"a": "Suspended: its file a.yaml has gone."}
    assert world.work("+90m") == []
    assert world.trigger("a").active
    save(a_yaml=one_job("a"))
    world.work("+30m")
    assert world.history("a") == ["13:00 skipped", "14:00 succeeded"]


def test_a_job_taken_out_of_its_file_is_suspended_not_deleted(world, save):
    save(a_yaml=one_job("a"), b_yaml=one_job("b"))
    save(a_yaml=one_job("c"), b_yaml="")
    assert suspended() == {name: f"Suspended: its file {name}.yaml no longer declares it." for name in "ab"}


@pytest.mark.parametrize("restart", [False, True])
def test_a_scheduled_job_is_suspended_until_its_file_returns(world, save, restart):
    scheduled = "{name: ping, scheduleId: s, dataProcessPids: [{pid: a}]}"
    save(a_yaml="{jobs: [{name: a, shell: x}], schedules: {s: {cron: '@hourly'}}}", ping_yaml=scheduled)
    save(restart, ping_yaml="{name: ping, scheduleId")
    world.work("+1h")
    save(restart, ping_yaml=None)
    assert world.work("+90m") == []
    assert [problem.title for problem in overview(world.now, 10).problems] == ["a/ping is suspended"]
    save(moved_yaml=scheduled)
    world.work("+30m")
    assert world.history("a") == ["13:00 succeeded", "14:00 skipped", "15:00 succeeded"]


@pytest.mark.parametrize("restart", [False, True])
def test_a_schedules_triggers_are_suspended_until_its_file_returns(world, save, restart):
    schedule = "{name: s, repeatInterval: {type: Cron, payload: {expression: '0 * * * *'}}}"
    scheduled = "{name: ping, scheduleId: s, dataProcessPids: [{pid: a}]}"
    save(a_yaml="jobs: [{name: a, shell: x}]", hourly_yaml=schedule, ping_yaml=scheduled)
    save(restart, hourly_yaml=None)
    save(restart, ping_yaml=scheduled + "  # Deploying this again does not bring its schedule back.")
    assert world.work("+90m") == []
    assert Pause.objects.get().reason == "Suspended: no file declares the schedule s any more."
    save(hourly_yaml=schedule)
    world.work("+30m")
    assert world.history("a") == ["13:00 skipped", "14:00 succeeded"]


def test_a_trigger_that_leaves_a_missing_schedule_fires_again(world, save):
    save(a_yaml=one_job("a").replace("cron: '@hourly'", "schedule: s"), s_yaml="schedules: {s: {every: 1m}}")
    save(s_yaml=None)
    assert world.work("+1m") == []
    save(a_yaml=one_job("a"))
    assert len(world.work("2026-06-01 13:00")) == 1


def test_two_watched_folders_keep_their_own_jobs(world, tmp_path):
    for team in ("billing", "reports"):
        (tmp_path / team).mkdir()
        (tmp_path / team / "jobs.yaml").write_text(one_job(team))
        watcher = Watcher(tmp_path / team)
        watcher.sync(watcher.look(), world.now)
    assert suspended() == {}
    (tmp_path / "reports/jobs.yaml").unlink()
    watcher.sync(watcher.look(), world.now)
    assert list(suspended()) == ["reports"]


def test_a_job_moves_between_files_whichever_is_saved_first(world, save):
    save(a_yaml=one_job("a"))
    save(b_yaml=one_job("a"))
    assert "also declared in a.yaml" in str(broken_files())
    save(a_yaml=None)
    assert (world.job("a").source, suspended(), broken_files()) == ("b.yaml", {}, {})


def test_a_file_waits_for_what_another_declares(world, save):
    save(a_yaml=one_job("a", more="pool: db"), b_yaml=one_job("b"))
    assert [job.name for job in Job.objects.all()] == ["b"]
    assert "line 5: jobs[0].pool: there is no pool" in str(broken_files())
    save(pools_yaml="pools: {db: 1}")
    assert (Job.objects.count(), broken_files()) == (2, {})


def test_a_file_that_names_its_source_is_suspended_when_it_goes_and_shares_it_with_no_other(world, save):
    save(a_yaml=f"source: billing\n{one_job('a')}")
    save(b_yaml=f"source: billing\n{one_job('b')}")
    assert (world.job("a").source, suspended(), "also declared in a.yaml" in str(broken_files())) == (
        "billing",
        {},
        True,
    )
    save(a_yaml=None, b_yaml=None)
    assert list(suspended()) == ["a"]


def test_it_neither_takes_nor_suspends_jobs_from_elsewhere(world, save):
    world.deploy(one_job("theirs"), source="elsewhere.yaml")
    save(a_yaml=one_job("theirs", "changed"))
    assert "--take-over" in str(broken_files())
    assert (suspended(), world.job("theirs").current.number) == ({}, 1)


def test_a_file_that_only_looks_like_another_folders_suspends_nothing_of_it(world, tmp_path):
    for folder, names in (("first", "abc"), ("second", "ab")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "jobs.yaml").write_text("jobs:\n" + "".join(f"- {{name: {n}, shell: x}}\n" for n in names))
        watcher = Watcher(tmp_path / folder)
        watcher.sync(watcher.look(), world.now)
    assert suspended() == {}
    assert "--take-over" in broken_files()[f"{tmp_path}/second/jobs.yaml"][0]


def test_it_never_confirms_a_large_catch_up(world, save, tmp_path):
    save(a_yaml=one_job("a").replace("cron:", "start: 2026-01-01, missed: all, cron:"), b_yaml=one_job("b"))
    assert [job.name for job in Job.objects.all()] == ["b"]
    assert "--yes" in broken_files()[str(tmp_path / "a.yaml")][0]


def test_a_change_to_python_code_makes_a_revision(world, save):
    save(a_yaml="jobs: [{name: a, python: 'work:run'}]", work_py="def run(): return 1")
    save(work_py="def run(): return 22")
    assert world.job("a").current.number == 2


def test_up_watches_a_folder(installation):
    installation.write("jobs/a.yaml", one_job("a"))
    installation.up("--watch", "jobs")
    installation.write("jobs/team/b.yaml", one_job("b"))
    eventually(lambda: [job["source"] for job in installation.json("jobs", "list")] == ["a.yaml", "team/b.yaml"])
