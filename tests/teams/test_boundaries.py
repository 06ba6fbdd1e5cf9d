"""What a team's jobs may use, where they run, and who may deploy them."""

from functools import partial

import pytest
from django.apps import apps
from django.core.exceptions import PermissionDenied

from schedapp.engine import audit
from schedapp.engine.access import SYSTEM, Actor, Role
from schedapp.engine.definitions import edit
from schedapp.engine.definitions.bundles import read_archive
from schedapp.engine.definitions.deploy import deploy
from schedapp.engine.operations.clear import clear_run, waive_past
from schedapp.engine.scheduling.pause import start_maintenance
from schedapp.engine.secrets.store import set_secret
from schedapp.models import Attempt, Calendar, LogChunk, Process, Run, Secret, Team, Watch, sql
from schedapp.models.installation import Claimant, named_queues
from schedapp.models.privacy import tables
from schedapp.models.privacy.reader import ANYBODY, read_as
from schedapp.reports.health.status import Fleet, warnings
from schedapp.reports.health.watches import watch_statuses
from schedapp.services.worker.tasks import prepare_task
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.problems import InvalidInput, NeedsConfirmation
from tests.engine.storage.test_leftovers import stored


@pytest.fixture
def teams(world):
    return {name: Team.objects.create(name=name).pk for name in ("data", "ops")}


@pytest.fixture
def editor(teams):
    def editor(*names, role=Role.NONE):
        return Actor("editor", role, "api", teams={teams[name]: Role.EDITOR for name in names})

    return editor


@pytest.fixture
def deploy_as(world):
    def deploy_as(actor, *jobs, shared=None, **options):
        file = DefinitionFile.read({"jobs": list(jobs), **(shared or {})}, "jobs.yaml")
        return deploy([file], actor, world.now, **options)

    return deploy_as


def job(name="job", team="data", **keys):
    return {"name": name, "shell": "true", **({"team": team} if team else {}), **keys}


def worker(team_id):
    return Claimant("worker", team_id=team_id)


def test_a_job_waits_for_a_worker_of_its_team_and_says_so(world, teams):
    world.deploy({"jobs": [job(), job("plain", None)]})
    run, _ = world.start(), world.start("plain")
    assert world.claim(worker=worker(teams["ops"])) == []
    assert [attempt.job_name for attempt in world.claim()] == ["plain"]
    assert world.reason(run).startswith("No worker of the team data serves the queue default. Its jobs run only on")
    assert "No worker of the team data serves the queue default, and runs are waiting in it." in warnings(world.now)
    world.start("plain")
    assert [attempt.job_name for attempt in world.claim(worker=worker(teams["data"]))] == ["job"]

    world.start()
    Team.objects.update(uses_shared_workers=True)
    assert world.claim(worker=worker(teams["ops"])) == []
    assert {attempt.job_name for attempt in world.claim()} == {"job", "plain"}


def test_a_teams_worker_takes_no_queue_away_from_the_shared_ones(world, teams):
    seen = {"started_at": world.now, "seen_at": world.now}
    Process.objects.create(name="theirs", role="worker", pid=1, queues=["db"], team_id=teams["data"], **seen)
    assert Claimant("shared", leaves=named_queues()).takes_queue("db")
    assert not Claimant("own", leaves=named_queues(), team_id=teams["data"]).takes_queue("db")


def test_the_status_counts_a_queue_with_the_workers_that_can_take_its_work(world, teams):
    seen = {"role": "worker", "pid": 1, "queues": ["default"], "started_at": world.now, "seen_at": world.now}
    Process.objects.create(name="shared", slots=32, **seen)
    Process.objects.create(name="theirs", slots=2, team_id=teams["data"], **seen)
    world.deploy({"jobs": [job(), job("other", "ops")]})
    world.start(), world.start("other")

    def queues():
        return [(each.name, each.queued, each.workers, each.slots) for each in Fleet(world.now).queues()]

    assert queues() == [("default", 0, 1, 32), ("data/default", 1, 1, 2), ("ops/default", 1, 0, 0)]
    Team.objects.update(uses_shared_workers=True)
    assert queues() == [("default", 2, 2, 34)]


def test_a_team_watches_files_only_while_it_may_use_the_shared_workers(world, teams):
    watching = {"jobs": [job(triggers=[{"name": "t", "files": "/in/*"}])]}
    with pytest.raises(InvalidInput, match="token workers, which cannot watch files"):
        world.deploy(watching)
    Team.objects.update(uses_shared_workers=True)
    world.deploy(watching)
    assert [Watch.objects.get().can_be_held_by(worker(key)) for key in (teams["ops"], None)] == [False, True]
    Team.objects.update(uses_shared_workers=False)
    assert not Watch.objects.get().can_be_held_by(worker(None))
    assert "data has only token workers" in watch_statuses(world.now)[0].problem


@pytest.mark.parametrize(("owner", "user"), [("data", "ops"), ("data", None), (None, "data")])
def test_a_secret_is_given_only_to_jobs_of_its_own_team(world, teams, owner, user):
    world.deploy({"jobs": [job(team=user, secrets={"KEY": "key"}), job("own", owner, secrets={"KEY": "key"})]})
    set_secret("key", "value", SYSTEM, world.now)
    Secret.objects.update(team=teams.get(owner))
    world.start(), world.start("own")
    [other], [own] = (world.claim(worker=worker(teams.get(name))) for name in (user, owner))
    assert "not of the same team" in prepare_task(other, world.now)
    assert prepare_task(own, world.now).env_vars["KEY"] == "value"
    with pytest.raises(InvalidInput, match="the secret key belongs to"):
        world.deploy({"jobs": [job("late", user, secrets={"KEY": "key"})]})


def test_another_team_follows_a_job_without_its_output(world, teams):
    Team.objects.update(uses_shared_workers=True)
    after = {"triggers": [{"name": "t", "after": "job"}]}
    cached = job("cached", "ops", **after, cache=True) | {"shell": None, "python": "tasks:load"}
    followers = [job("own", **after), job("other", "ops", **after), job("plain", None, **after), cached]
    world.deploy({"jobs": [job(), *followers, job("each", "ops", **after, for_each={"input": "job"})]})
    world.start()
    world.finish(world.claim(), output=["private"])
    world.tick()
    claimed = world.claim()
    given = {each.job_name: prepare_task(each, world.now).context["outputs"] for each in claimed}
    assert given == {"own": {"job": ["private"]}} | {name: {"job": None} for name in ("other", "plain", "cached")}
    assert "not given to other teams" in world.reason(world.runs("each")[0])

    world.finish(claimed)
    world.set("+1m").start()
    world.finish(world.claim(), output=["changed"])
    assert world.runs("cached")[-1].attempts.get().cached_from_run_id, "or it could tell that the output had changed"


def test_moving_a_job_needs_both_teams_and_takes_its_work_along(world, teams, editor, deploy_as):
    deploy_as(editor("data"), job())
    finished, _ = world.start(), world.finish(world.claim(worker=worker(teams["data"])), "failed")
    world.start()
    for actor, team in ((editor("data"), "ops"), (editor("ops"), "ops"), (editor("data"), None)):
        with pytest.raises(PermissionDenied, match="needs the editor role"):
            deploy_as(actor, job(team=team), take_over=True)
    assert "the team ops can read its history" in deploy_as(editor("data", "ops"), job(team="ops")).notices[0]
    clear_run(finished, editor("ops"), world.now)
    assert world.claim(worker=worker(teams["data"])) == []
    assert [each.run.plan.team_id for each in world.claim(worker=worker(teams["ops"]))] == [teams["ops"]] * 2

    edit.revert_job(world.job(), 1, editor("ops"), world.now)
    assert world.job().team_id == teams["ops"]


def test_the_retry_of_a_step_that_was_running_when_its_job_moved_goes_to_the_new_team(world, teams):
    world.deploy({"jobs": [job(team=None, retries=1, retry_delay=0)]})
    world.start()
    running = world.claim()
    world.deploy({"jobs": [job(retries=1, retry_delay=0)]})
    world.finish(running, "failed")
    world.tick("+1m")
    assert (len(world.claim()), len(world.claim(worker=worker(teams["data"])))) == (0, 1)


HELD_SECRET = {"output": ["***"], "unmasked": ('["hunter2"]', ["hunter2"])}


@pytest.mark.parametrize("later", [{}, {"for_each": "first"}])
@pytest.mark.parametrize("moves_when", ["the first step runs", "the second is queued", "the run is over"])
def test_a_secret_in_an_output_does_not_move_with_its_job(world, teams, later, moves_when):
    Team.objects.update(uses_shared_workers=True)
    steps = [{"name": "first", "shell": "a"}, {"name": "second", "shell": "b", "needs": ["first"]} | later]

    def move_if(moment):
        if moment == moves_when:
            world.deploy({"jobs": [job(team="ops", shell=None, steps=steps)]})

    world.deploy({"jobs": [job(shell=None, steps=steps)]})
    run, first = world.start(), world.claim()
    move_if("the first step runs")
    world.finish(first, **HELD_SECRET)
    world.tick()
    move_if("the second is queued")
    if moves_when == "the run is over":
        [second] = world.claim()
        assert "hunter2" in repr(prepare_task(second, world.now))
        world.finish(second)
        move_if(moves_when)
        clear_run(run, SYSTEM, world.now, step="second")
        world.tick()
    task = prepare_task(world.claim()[0], world.now)
    assert "***" in repr(task.context)
    assert "hunter2" not in repr(task)


def test_a_follower_that_has_moved_is_no_longer_given_the_output_that_it_once_had(world, teams):
    Team.objects.update(uses_shared_workers=True)
    after = {"triggers": [{"name": "t", "after": "job"}]}
    world.deploy({"jobs": [job(), job("next", **after)]})
    world.start()
    world.finish(world.claim(), **HELD_SECRET)
    world.tick()
    [first] = world.claim()
    assert prepare_task(first, world.now).context["outputs"] == {"job": ["hunter2"]}
    world.finish(first)
    world.deploy({"jobs": [job(), job("next", "ops", **after)]})
    clear_run(world.runs("next")[0], SYSTEM, world.now)
    task = prepare_task(world.claim()[0], world.now)
    assert (task.context["outputs"], task.secrets) == ({"job": None}, [])


def test_replacing_a_job_takes_it_out_of_its_team_only_once_that_is_confirmed(world, teams, api):
    world.deploy({"jobs": [job()]})
    put = partial(api("admin").put, content_type="application/json")
    refused = put("/api/v1/jobs/job", job(team=None))
    assert (refused.status_code, world.job().team_id) == (428, teams["data"])
    assert "job names no team, so it would leave data" in refused.text
    assert put("/api/v1/jobs/job?confirmed=true", job(team=None)).status_code == 200
    assert world.job().team_id is None


def test_a_file_that_leaves_out_the_team_makes_its_job_public_only_once_that_is_confirmed(world, teams):
    world.deploy({"jobs": [job()]})
    forgetful = {"jobs": [job(team=None)]}
    assert "every viewer" in world.deploy(forgetful, dry_run=True).notices[0]
    with pytest.raises(NeedsConfirmation, match="job names no team, so it would leave data"):
        world.deploy(forgetful)
    assert world.job().team_id == teams["data"]
    world.deploy(forgetful, confirmed=True)
    assert world.job().team_id is None


@pytest.mark.parametrize(("team", "by_admin"), [("ops", True), ("ops", False), (None, True), ("data", False)])
def test_a_deleted_jobs_history_comes_back_only_in_its_own_team(world, teams, editor, deploy_as, team, by_admin):
    triggers = [{"name": "t", "cron": "@yearly"}]
    world.deploy({"jobs": [job(triggers=triggers)]})
    run = world.start()
    edit.delete(world.job(), SYSTEM, world.now)
    deploy_as(SYSTEM if by_admin else editor(team), job(team=team, triggers=triggers))
    run = Run.objects.get(pk=run.pk)
    assert (run.job.team_id, run.job == world.job()) == (teams["data"], team == "data")
    assert (world.job().team_id, world.trigger().deleted_at) == (teams.get(team), None)


@pytest.mark.parametrize("key", ["code", "stored_files"])
def test_a_digest_does_not_fetch_another_teams_code(world, editor, deploy_as, key):
    digest = stored(1)
    keys = {"shell": None, "python": "m:f", key: digest}
    world.deploy({"jobs": [job(**keys)]})
    deploy_as(editor("data"), job("copy", **keys))
    with pytest.raises(InvalidInput, match="does not hold that code"):
        deploy_as(editor("ops"), job("mine", "ops", **keys))
    deploy_as(editor("ops"), job("mine", "ops", **keys), bundles={digest: read_archive(digest)})


def test_no_deploy_reaches_another_teams_job(world, editor, deploy_as):
    world.deploy({"jobs": [job()], "schedules": [{"name": "daily", "cron": "@daily"}]})
    outsider = editor("ops", role=Role.EDITOR)
    renamed = job("mine", "ops", renamed_from="job")
    for declared in (job(), job("new"), renamed):
        with pytest.raises(PermissionDenied, match="in the team data"):
            deploy_as(outsider, declared, take_over=True, dry_run=True)
    guess = {"revisions": [{"job": "job", "number": 1, "definition": {"team": "data", "shell": "false"}}]}
    with pytest.raises(PermissionDenied, match="in the team data"):
        deploy_as(outsider, job("mine", "ops"), shared={"exported": guess})
    result = deploy_as(
        outsider, job("mine", "ops"), shared={"schedules": [{"name": "daily", "cron": "@daily"}]}, prune=True
    )
    assert [change.name for change in result.changes] == ["mine"]

    scheduled = {"name": "nightly", "scheduleId": "daily", "dataProcessPids": [{"pid": "job"}]}
    with pytest.raises(PermissionDenied, match="in the team data"):
        deploy([DefinitionFile.read(scheduled, "nightly.yaml")], outsider, world.now)
    deploy([DefinitionFile.read(scheduled, "nightly.yaml")], editor("data"), world.now)
    with pytest.raises(PermissionDenied, match="in the team data"):
        edit.delete_scheduled_job("nightly", outsider, world.now)


def test_the_watched_folder_deploys_every_teams_jobs(world, teams, deploy_as):
    deploy_as(Actor("folder sync", Role.EDITOR, "folder"), job())
    assert world.job().team_id == teams["data"]


def test_a_shared_calendar_is_changed_only_with_every_team_that_uses_it(world, editor, deploy_as):
    triggers = [{"name": "t", "cron": "@daily", "calendar": "office"}]
    office, changed = ({"calendars": [{"name": "office", "weekends": [day]}]} for day in ("sun", "mon"))
    world.deploy({"jobs": [job(triggers=triggers)], **office})
    deploy_as(editor("data"), job(triggers=triggers), shared=office)
    for actor, refusal in ((editor("data"), "shared by all teams"), (editor(role=Role.EDITOR), "in the team data")):
        with pytest.raises(PermissionDenied, match=refusal):
            deploy_as(actor, shared=changed)
    deploy_as(editor("data", role=Role.EDITOR), shared=changed)
    assert Calendar.objects.get().definition["weekends"] == ["mon"]


def test_maintenance_may_cover_only_what_its_operator_could_pause(world, editor):
    world.deploy({"jobs": [job(), job("plain", None, labels={"db": "main"})]})
    outsider = editor(role=Role.OPERATOR)
    with pytest.raises(PermissionDenied, match="a label can narrow it"):
        start_maintenance(outsider, world.now, None)
    assert start_maintenance(outsider, world.now, None, label="db=main").pk


def test_a_change_that_forgets_to_check_is_refused_by_its_audit_entry(world, editor):
    world.deploy({"jobs": [job()]})
    run, outsider = world.start(), editor("ops", role=Role.EDITOR)
    for subject in (run, run.job):
        with pytest.raises(PermissionDenied, match="operator role in the team data"):
            audit.record(outsider, world.now, "job.invented", subject)
    with pytest.raises(PermissionDenied):
        waive_past(run, outsider, world.now)


def test_a_query_that_nobody_scoped_reads_nothing_private(world, teams):
    world.deploy({"jobs": [job(shell="private", inputs={"a": "private"})]})
    run = world.start()
    [attempt] = world.claim(worker=worker(teams["data"]))
    LogChunk.objects.create(attempt_id=attempt.id, position=0, line=1, stream="stdout", at=world.now, data=b"private")
    world.finish(attempt, "failed", "private", output="private")

    def everything():
        rows = [
            sql.query(f"SELECT * FROM {model._meta.db_table}") for model in apps.get_app_config("schedapp").get_models()
        ]
        return (
            rows,
            Run.objects.get().revision.plan,
            list(Attempt.objects.values_list("run__revision__steps", "reason")),
        )

    assert all("private" in repr(part) for part in everything())
    with sql.reading():
        read_as(ANYBODY)
        assert "private" not in repr(everything())
        assert not Run.objects.filter(reason__contains="private").exists()
        assert Run.objects.values_list("job__name", "state").get() == ("job", "failed")
    assert Run.objects.get(pk=run.pk).revision.plan.steps["main"].shell == "private", "an outline is cached apart"


def test_the_rules_name_only_tables_and_columns_that_exist():
    models = {model._meta.model_name: model for model in apps.get_app_config("schedapp").get_models()}
    assert {*tables.PUBLIC, *tables._SHOWN} <= models.keys()
    assert tables.PUBLIC.isdisjoint(tables._SHOWN), "the rules for a public table would have no effect"
    for name, (public, given) in tables._SHOWN.items():
        assert {*public.split(), *given} <= {field.column for field in models[name]._meta.concrete_fields}
