"""What a token lets a worker do, and that no fault of the network or of a clock loses or doubles work."""

import json
import socket
import time
from datetime import timedelta
from types import SimpleNamespace
from urllib.parse import urlencode

import httpx
import pytest
from django.test import Client

from schedapp.alerts.channels import set_channel
from schedapp.alerts.detect import detect
from schedapp.cli.server import gateway
from schedapp.cli.server.waiting_room import WaitingRoom
from schedapp.engine.access import SYSTEM
from schedapp.engine.execution.recover import recover_expired
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.secrets.store import set_secret
from schedapp.engine.token_workers import revoke_worker
from schedapp.models import Alert, Attempt, LogChunk, Process, Run, Team
from schedapp.models.attempt import lane
from schedapp.models.clock import current_time
from schedapp.models.installation import named_queues
from schedapp.models.workers import known_workers
from schedapp.reports.health.problems import overview
from schedapp.reports.health.token_workers import worker_statuses
from schedapp.reports.health.watches import watch_statuses
from schedapp.runner.log_writer import LogWriter
from schedapp.runner.spool import LogCursor
from schedapp.runner.task import Outcome, Project
from schedapp.services.worker.remote import client, connection, start
from schedapp.services.worker.remote.connection import Refused
from schedapp.services.worker.remote.news import Listener, news_for
from schedapp.services.worker.transport import Dismissed, Orphan, Unreachable
from schedapp.spec.alerts import ChannelSpec
from schedapp.spec.problems import Conflict
from tests.engine.storage.test_leftovers import stored
from tests.support.installation import eventually


def queued(world, name="job", times=1, **keys):
    keys = keys if keys.keys() & {"shell", "python", "steps"} else keys | {"shell": "true"}
    world.deploy({"jobs": [{"name": name, **keys}]}, source=name)
    return [world.start(name) for _ in range(times)][-1]


def success(**more):
    return Outcome(**{"state": "succeeded", "ended": time.time()} | more)


def printed(claim, data, at=None):
    writer = LogWriter(claim[0])
    for output in LogCursor().split("stdout", data, at or time.time()):
        writer.add(output)
    return {claim: writer}


def stored_log():
    return b"".join(LogChunk.objects.order_by("position").values_list("data", flat=True))


def states():
    return list(Attempt.objects.order_by("id").values_list("state", flat=True))


def test_a_token_claims_only_its_own_queues_and_team_and_gets_only_their_secrets_and_code(world, remote):
    Team.objects.create(name="data")
    for name in ("own", "other"):
        set_secret(name, f"{name}-value", SYSTEM, world.now)
    own, other = stored(1), stored(2)
    queued(world, "elsewhere", python="m:f", code=other, secrets={"KEY": "other"})
    queued(world, "teams", queue="db", team="data")
    queued(world, "own", queue="db", python="m:f", code=own, secrets={"KEY": "own"})
    worker = remote(queues="db")
    [attempt] = worker.claim()
    assert (attempt.job_name, attempt.task.env_vars, attempt.task.secrets) == (
        "own",
        {"KEY": "own-value"},
        ["own-value"],
    )
    assert worker.read_code(own).startswith(b"PK")
    with pytest.raises(Refused, match="has claimed no step with that code"):
        worker.read_code(other)
    greedy = worker.restarted()
    greedy.profile.queues.append("default")
    with pytest.raises(Refused, match="This token is for the worker db-1 and the queues: db"):
        greedy.claim()
    assert [each.job_name for each in remote("db-2", queues="db", team="data").claim()] == ["teams"]


def test_a_token_can_say_nothing_of_another_workers_attempts_even_with_their_claims(world, remote):
    queued(world)
    owner, other = remote("owner"), remote("other")
    [claim] = [attempt.claim for attempt in owner.claim()]
    before = list(Attempt.objects.values())
    other.claim(running=[claim], logs=printed(claim, b"x"), notes={claim: "note"}, outcomes={claim: success()})
    assert other.stops([claim]) == {}
    assert other.reconcile([], [Orphan(owner.profile.name, spooled, True) for spooled in ([claim], [])]) == {}
    assert other.predecessor(owner.profile.name) is None
    other.profile = owner.profile
    with pytest.raises(Refused, match="This token is for the worker other"):
        other.claim(outcomes={claim: success()})
    assert (list(Attempt.objects.values()), stored_log()) == (before, b"")


def test_a_workers_token_opens_no_other_route_and_a_users_none_of_a_workers(remote, api, pages):
    as_worker = Client(headers={"Authorization": f"Bearer {remote().token}"})
    assert [as_worker.get(path).status_code for path in ("/api/v1/jobs", "/api/v1/workers", "/")] == [401, 401, 302]
    for caller in (api("admin"), pages("admin"), Client()):
        assert caller.get("/api/v1/worker/self", headers={"Schedapp-Protocol": "1"}).status_code == 401


@pytest.mark.parametrize(
    "fields",
    [
        {"state": "running"},
        {"state": "waiting"},
        {"output": "{"},
        {"output": "NaN"},
        {"output": "[" * 100_000},
        {"exit_code": 2**40},
        {"ended": float("inf")},
        {"peak_memory": 2**70},
        {"links": '[{"name": "x", "url": "javascript:alert(1)"}]'},
        {"unmasked": ("not json", [])},
    ],
    ids=lambda fields: str(fields)[:30],
)
def test_a_result_that_is_not_valid_fails_its_own_attempt_and_no_other(world, remote, fields):
    queued(world, times=2)
    worker = remote()
    bad, good = (attempt.claim for attempt in worker.claim())
    worker.claim(outcomes={bad: success(**fields), good: success(reason="One\0\nline.")})
    reasons = list(Attempt.objects.order_by("id").values_list("state", "reason"))
    assert reasons == [("failed", "Its worker sent a result that is not valid."), ("succeeded", "One line.")]


@pytest.mark.parametrize("body", ["", "[", "[]", '{"caller": {}}', "[" * 100_000], ids=lambda body: body[:20])
def test_a_request_that_is_not_valid_is_refused_in_words(remote, body):
    headers = {"Authorization": f"Bearer {remote().token}", "Schedapp-Protocol": "1"}
    answer = Client().post("/api/v1/worker/exchange", body, "application/json", headers=headers)
    assert (answer.status_code, bool(answer.json()["detail"]), Process.objects.count()) == (422, True, 0)


@pytest.mark.parametrize("fault", ["reply", "late"])
def test_a_job_runs_once_with_its_whole_log_whichever_requests_fail(world, remote, with_runner, tmp_path, fault):
    queued(world, shell=f"echo once >> {tmp_path}/ran; echo done", retries=1)
    worker = with_runner(transport := remote())
    exchange = transport.exchange
    seen = set()

    def failing_the_first_of_each_kind(report):
        if (kind := (bool(report.free and not report.running), bool(report.logs), bool(report.outcomes))) not in seen:
            seen.add(kind)
            transport.faults["exchange"].append(fault)
        return exchange(report)

    def turn():
        worker._retry_at = 0
        worker.turn()
        return states() == ["succeeded"] and not worker.in_flight.held

    transport.exchange, transport.faults["reconcile"] = failing_the_first_of_each_kind, [fault]
    eventually(turn)
    assert {transport.deliver(request).status_code for request in transport.late} == (
        {409} if fault == "late" else set()
    )
    assert (states(), stored_log(), (tmp_path / "ran").read_text()) == (["succeeded"], b"done\n", "once\n")


def test_a_connector_keeps_its_handle_links_and_log_from_poll_to_poll(world, remote, with_runner, job_service):
    config = {"url": f"{job_service.url}/jobs", "output_field": "result"}
    queued(world, steps=[{"name": "train", "connector": {"type": "http_job", "config": config, "poll_every": 1}}])
    worker = with_runner(remote())

    def turn():
        Attempt.objects.filter(state="waiting").update(state="queued", not_before=world.now)
        worker.wake()
        worker.turn()
        return Run.objects.get().finished_at

    eventually(turn)
    attempt = Attempt.objects.get()
    assert (attempt.state, attempt.output, job_service.count("POST")) == ("succeeded", {"result": {"rows": 3}}, 1)
    assert attempt.links[0]["url"] == f"{job_service.url}/logs/1" and b"/logs/1" in stored_log()


def test_a_request_that_arrives_late_neither_claims_nor_gives_back_anything(world, remote):
    queued(world, times=2)
    worker = remote()
    worker.faults.update(exchange=["late"], reconcile=["late"])
    for call in (worker.claim, lambda: worker.reconcile([], [])):
        with pytest.raises(Unreachable):
            call()
    [attempt] = worker.claim(free=1)
    assert [worker.deliver(request).status_code for request in worker.late] == [409, 409]
    worker.faults["exchange"].append("late")
    with pytest.raises(Unreachable):
        worker.claim()
    adopted = worker.restarted().reconcile(None, [Orphan(worker.profile.name, [attempt.claim], False)])
    assert (worker.deliver(worker.late[-1]).status_code, list(adopted)) == (409, [attempt.claim])
    assert states() == ["running", "queued"]


def test_a_silent_workers_attempt_has_a_deadline_on_any_database_and_keeps_its_place_until_then(world, remote):
    world.deploy({"pools": [{"name": "one", "slots": 1}]})
    queued(world, times=2, pool="one")
    remote("cut-off").claim()
    recover_expired(current_time() + timedelta(minutes=14))
    assert ((other := remote("other")).claim(), states()) == ([], ["running", "queued"])
    recover_expired(current_time() + timedelta(minutes=16))
    assert (len(other.claim()), states()) == (1, ["lost", "running"])


@pytest.mark.parametrize("days", [-4000, 4000])
def test_a_wrong_clock_changes_no_stored_time(world, remote, monkeypatch, days):
    wrong = SimpleNamespace(time=lambda: time.time() + days * 86_400, monotonic=time.monotonic)
    monkeypatch.setattr(client, "time", wrong)
    queued(world)
    worker, before = remote(), current_time()
    [claim] = [attempt.claim for attempt in worker.claim()]
    worker.claim(logs=printed(claim, b"x", wrong.time()), outcomes={claim: success(ended=wrong.time())})
    times = [LogChunk.objects.get().at, Attempt.objects.get().finished_at, Process.objects.get().seen_at]
    assert all(before - timedelta(minutes=1) < moment <= current_time() for moment in times)


def test_a_long_log_goes_in_requests_that_a_proxy_takes(world, remote):
    queued(world)
    worker, data = remote(), bytes(range(256)) * 8000
    [claim] = [attempt.claim for attempt in worker.claim()]
    worker.claim(logs=printed(claim, data), outcomes={claim: success(output=json.dumps("é" * 1000))})
    assert max(len(request.content) for request in worker.requests) < 1_000_000
    assert (stored_log() == data, Attempt.objects.get().output) == (True, "é" * 1000)


def test_a_result_too_large_for_a_proxy_fails_its_own_attempt_and_holds_up_no_other(world, remote):
    queued(world, times=3)
    worker = remote()
    deliver = worker.deliver
    worker.deliver = lambda request: httpx.Response(413) if len(request.content) > 2**20 else deliver(request)
    large, small = (attempt.claim for attempt in worker.claim(free=2))
    worker.claim(outcomes={large: success(output=json.dumps(["path"] * 200_000)), small: success()})
    assert states() == ["failed", "succeeded", "running"]
    assert "Let the proxy in front of the server take" in Attempt.objects.get(state="failed").reason


def test_a_name_that_is_added_again_keeps_neither_its_old_queues_nor_its_old_teams_work(world, remote):
    Team.objects.create(name="data")
    queued(world, queue="old")
    old = remote(queues="old")
    [claim] = [attempt.claim for attempt in old.claim()]
    revoke_worker("db-1", SYSTEM, current_time())
    with pytest.raises(Conflict, match="still has running steps"):
        remote(team="data")
    remote(queues="new").claim(outcomes={claim: success()})
    assert [list(known_workers(lane(queue, None, False), current_time())) for queue in ("old", "new")] == [[], ["db-1"]]
    revoke_worker("db-1", SYSTEM, current_time())
    assert remote(team="data").predecessor(old.profile.name) is None


def test_revoking_refuses_the_next_request_and_a_new_token_of_that_name_can_adopt(world, remote):
    queued(world, times=2)
    old = remote()
    [claim] = [attempt.claim for attempt in old.claim(free=1)]
    assert revoke_worker("db-1", SYSTEM, current_time()) == 1
    with pytest.raises(Dismissed):
        old.claim(outcomes={claim: success()})
    assert (states(), Attempt.objects.out_of_touch(current_time()).count()) == (["running", "queued"], 1)
    assert f"db-1 on {socket.gethostname()} was revoked, but" in world.set(current_time()).reason(world.runs()[0])
    new = remote()
    with pytest.raises(Refused, match="knows no worker with this token"):
        old.claim()
    new.reconcile(None, [Orphan(old.profile.name, [claim], False)])
    new.claim(free=0, outcomes={claim: success()})
    assert states() == ["succeeded", "queued"]


@pytest.mark.parametrize(("protocol", "older"), [(0, "worker"), (2, "server")])
def test_releases_that_cannot_work_together_say_so_at_both_ends(remote, pages, monkeypatch, protocol, older):
    with monkeypatch.context() as patch:
        patch.setattr(connection, "PROTOCOL", protocol)
        patch.setattr(connection, "release", lambda: "9.9")
        worker = remote()
    with pytest.raises(Refused, match=rf"The worker is schedapp 9.9 and the server is \d.*Upgrade the {older}"):
        worker.claim()
    assert all(f"Upgrade the {older}" in pages("viewer").get(path).text for path in ("/status/", "/problems/"))
    worker.restarted().claim()
    assert "Upgrade" not in pages("viewer").get("/status/").text


def test_a_step_that_the_worker_cannot_run_fails_with_the_reason(world, remote, monkeypatch):
    worker = remote()
    worker.lacks_project = True
    queued(world, "in-place", python="shop.jobs:digest")
    queued(world, "shell")
    in_place, shell = worker.claim()
    assert ("manage.py schedapp worker" in in_place.task, shell.task.step.shell) == (True, "true")
    monkeypatch.setattr(client.StepSpec, "written", lambda step: {"name": "main", "shell": "true", "newer": 1})
    world.start("shell")
    assert worker.claim()[0].task.endswith("Upgrade the worker.")


def test_a_projects_steps_are_not_given_the_workers_token(monkeypatch):
    project = Project("shop.settings", "/", [], "python", {"SCHEDAPP_TOKEN": "token", "SHOP": "open"}, ["token"])
    monkeypatch.setattr(start, "own_project", lambda: project)
    assert start._project_without_token().variables == {"SHOP": "open"}


def test_a_trigger_says_that_a_token_worker_cannot_watch_its_files(world, remote):
    world.schedule({"queue": "db"}, files="/data/*.csv")
    remote(queues="db").claim()
    assert "A token worker cannot watch files" in watch_statuses(current_time())[0].problem


def test_a_queue_is_left_to_its_worker_from_the_moment_that_it_is_added(remote):
    remote(queues="db")
    assert named_queues() == {"db"}
    revoke_worker("db-1", SYSTEM, current_time())
    assert named_queues() == set()


def test_news_goes_to_only_as_many_as_the_work_needs_and_a_cancel_to_its_own_worker_once(world, remote):
    workers = [remote(f"w{number}", queues="db" if number else "other") for number in range(5)]
    for worker in workers:
        worker.claim()

    def told(**query):
        found = news_for([Listener.of(process, query) for process in Process.objects.order_by("id")])
        return {listener.claimant.steady_name: news for listener, news in found.items()}

    assert told() == {}
    queued(world, queue="db", times=5)  # Each has four slots.
    assert (sorted(told()), told(draining="yes")) == (["w3", "w4"], {})
    claim = workers[4].claim()[0].claim
    assert list(told()) == ["w3"]
    cancel_run(Run.objects.get(attempts=claim[0]), SYSTEM, current_time())
    assert (told()["w4"].stops, "w4" in told(stopping=str(claim[0]))) == ({claim: "cancelled"}, False)


def test_only_a_running_workers_request_is_held_and_only_until_there_is_news(world, remote):
    worker, other, let_through = remote(), remote("other", queues="other"), []
    room = WaitingRoom(let_through.append)

    def ask(name, token):
        request = SimpleNamespace(query=urlencode({"name": name}), headers={"AUTHORIZATION": f"Bearer {token}"})
        room._arrivals.append(channel := SimpleNamespace(requests=[request]))
        return channel

    def after_a_round():
        room._check_at = 0
        room._round()
        return let_through

    worker.claim(), other.claim()
    own, others = ask(worker.profile.name, worker.token), ask(other.profile.name, other.token)
    strangers = [ask(worker.profile.name, other.token), ask(worker.profile.name, "")]
    assert after_a_round() == strangers
    queued(world)
    assert after_a_round() == [*strangers, own]
    revoke_worker("other", SYSTEM, current_time())
    assert after_a_round() == [*strangers, own, others]


def test_a_gateway_answers_workers_under_any_prefix_and_nobody_else(remote):
    headers = {"Authorization": f"Bearer {remote().token}", "Schedapp-Protocol": "1"}
    with httpx.Client(transport=httpx.WSGITransport(gateway.application), headers=headers) as caller:
        assert caller.get("http://testserver/jobs/api/v1/worker/self").json()["name"] == "db-1"
        assert [caller.get(f"http://testserver{path}").status_code for path in ("/", "/api/v1/jobs")] == [404, 404]


def test_under_a_projects_web_server_a_request_for_news_is_not_held(world, remote):
    (worker := remote()).claim()
    assert worker._waiter._wait() == 0.5


def test_a_silent_worker_is_a_problem_and_one_alert_and_so_is_its_return(world, remote, webhook):
    set_channel(ChannelSpec.parse({"name": "ops", "url": webhook.url, "default": True}), SYSTEM, world.now)
    remote("never-started")
    (worker := remote()).claim()

    def look(minutes, **options):
        detect(now := current_time() + timedelta(minutes=minutes), **options)
        problems = [problem.title for problem in overview(now, 10).problems]
        return problems, list(Alert.objects.order_by("id").values_list("title", flat=True))

    silent = "Worker db-1 is silent"
    assert look(1) == ([], [])
    assert look(3, trust_leases=False) == ([silent], [])
    assert look(3) == look(4) == ([silent], [silent])
    assert [status.state for status in worker_statuses(world.now + timedelta(minutes=3)).values()] == ["silent", "new"]
    worker.claim()
    assert look(0) == look(0) == ([], [silent, "Worker db-1 is back"])
