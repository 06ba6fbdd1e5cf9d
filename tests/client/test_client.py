"""`schedapp.Client`, in a project and over HTTP."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.db import connection, transaction

import schedapp
from schedapp.client import http
from schedapp.engine.access import SYSTEM
from schedapp.engine.accounts.users import create_token
from schedapp.engine.definitions import edit
from schedapp.models import Attempt, Event, PendingEdit, Run, Trigger, sql
from schedapp.models.clock import current_time
from schedapp.reports.catalog.export import export_definitions
from tests.support.forms import Form
from tests.support.world import ADMIN, World

pytestmark = pytest.mark.django_db(transaction=True)

JOBS = {"jobs": [{"name": "job", "shell": "true", "triggers": [{"name": "t", "every": "1m"}]}]}
LATER = datetime(2090, 1, 2, 3, 4, 5, tzinfo=UTC)


@pytest.fixture
def world():
    world = World().set(current_time())
    world.deploy(JOBS)
    return world


@pytest.fixture
def remote(live_server, user_with):
    yield lambda role: schedapp.Client(live_server.url, create_token(user_with(role), SYSTEM, current_time()))
    http._client().close()  # A connection that is kept alive would keep the server's hold on the database.
    http._client.cache_clear()


@pytest.fixture(params=["in a project", "over HTTP"])
def client(request, world):
    return request.getfixturevalue("remote")("editor") if request.param == "over HTTP" else schedapp.Client()


def triggers():
    return {trigger.name: trigger.written() for trigger in Trigger.objects.live().exclude(name="t")}


def elsewhere(work):
    """Start the work on a connection of its own, and return its future."""

    def run():
        try:
            return work()
        finally:
            connection.close()

    return ThreadPoolExecutor(1).submit(run)


def test_a_trigger_is_created_replaced_kept_by_deploys_and_deleted(client, world):
    for _ in range(2):
        client.set_trigger("job", "Zoë 1", cron="0 8 * * *", timezone=ZoneInfo("Asia/Tokyo"), inputs={"n": Decimal(7)})
    first = {"name": "Zoë 1", "cron": "0 8 * * *", "timezone": "Asia/Tokyo", "inputs": {"n": "7"}}
    assert triggers() == {"Zoë 1": first}
    assert Event.objects.filter(subject="job/Zoë 1").count() == 1
    client.set_trigger("job", "Zoë 1", every=timedelta(hours=2))
    world.deploy({"jobs": [JOBS["jobs"][0] | {"shell": "date"}]})
    assert triggers() == {"Zoë 1": {"name": "Zoë 1", "every": "2h"}}
    assert world.trigger(name="Zoë 1").revision.number == 2
    for _ in range(2):
        client.delete_trigger("job", "Zoë 1")
    assert [trigger.name for trigger in Trigger.objects.live()] == ["t"]


def test_a_trigger_from_code_outlives_whatever_replaces_its_job(client, world, api):
    edit.save_job({"name": "made", "shell": "true", "triggers": [{"name": "t", "every": "1h"}]}, ADMIN, world.now)
    client.set_trigger("made", "customer", every="1h")
    editor = api("admin")
    shown = editor.get("/api/v1/jobs/made").json()
    assert ([each["name"] for each in shown["definition"]["triggers"]], shown["triggers_from_code"]) == (["t"], 1)
    assert editor.put("/api/v1/jobs/made", shown["definition"] | {"shell": "a"}, "application/json").json()["changes"]
    for source in ("first", "second"):
        world.deploy({"jobs": [{"name": "made", "shell": source}]}, source=source, take_over=True, prune=True)
    [kept] = world.job("made").triggers.filter(deleted_at=None)
    assert (kept.name, kept.source, kept.revision.definition["shell"]) == ("customer", "from code", "second")


def test_an_export_remembers_which_triggers_are_from_code(world):
    schedapp.Client().set_trigger("job", "customer", every="1h")
    export = export_definitions()
    edit.delete(world.job(), ADMIN, world.now)
    for _ in range(2):
        world.deploy(export, source="export", take_over=True)
    world.deploy(JOBS, take_over=True)
    assert list(triggers()) == ["customer"]


def test_a_call_spoils_only_an_edit_of_the_trigger_that_it_changes(client, world, pages):
    client.set_trigger("job", "a", every="1h")
    browser, triggers_at = pages("admin"), [f"/triggers/{world.trigger(name=name).pk}/edit/" for name in "ta"]
    for address in ("/jobs/job/edit/", "/triggers/new/?job=job", *triggers_at):
        form = Form(browser, address)
        client.set_trigger("job", "b", every="1h")
        client.delete_trigger("job", "b")
        assert browser.post(address, form.values).status_code == 302
    client.set_trigger("job", "a", every="2h")
    assert "changed job/a since you opened it" in browser.post(address, form.values | {"trigger.missed": "skip"}).text


def test_a_repeated_key_gives_the_first_run_back(client, world):
    key = " заказ 7%20 "
    first = client.run("job", {"order": 7}, at=LATER - timedelta(milliseconds=1), key=key)
    assert (first.state, first.scheduled_for, Run.objects.get().key) == ("queued", LATER, key)
    assert client.run("job", {"order": 8}, key=key) == first
    assert len({client.run("job", key="now").id, client.run("job", key="now").id, client.run("job").id}) == 2
    assert [attempt.run.key for attempt in Attempt.objects.order_by("id")] == ["now", None]
    assert triggers() == {}


def test_a_delay_that_has_passed_starts_the_run_now(client):
    runs = [client.run("job", at=at).id for at in (timedelta(0), timedelta(hours=-1), LATER.replace(year=2020))]
    assert [attempt.run_id for attempt in Attempt.objects.order_by("id")] == runs


def test_mistakes_are_named_and_save_nothing(client):
    for error, words, call in [
        (schedapp.NotFound, "did you mean 'job'", lambda: client.set_trigger("jobb", "a", every="1h")),
        (schedapp.NotFound, "did you mean 'job'", lambda: client.delete_trigger("jobb", "a")),
        (schedapp.InvalidInput, "^corn: unknown key", lambda: client.set_trigger("job", "a", corn="@daily")),
        (schedapp.InvalidInput, "^kwargs: .* in inputs", lambda: client.set_trigger("job", "a", kwargs={})),
        (schedapp.InvalidInput, "^job: give the job's name", lambda: client.run(print)),
        (schedapp.InvalidInput, "^name: ", lambda: client.set_trigger("job", "a/b", every="1h")),
        (schedapp.InvalidInput, "^inputs: ", lambda: client.run("job", {"user": object()})),
        (schedapp.InvalidInput, "^at: .* time zone", lambda: client.run("job", at=datetime(2090, 1, 1))),
        (schedapp.InvalidInput, "^key: ", lambda: client.run("job", key="")),
        (schedapp.InvalidInput, "^key: ", lambda: client.run("job", key="a\0")),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert (triggers(), Run.objects.count()) == ({}, 0)


def test_a_queue_that_is_not_celerys_is_logged(world, caplog):
    world.deploy(
        {"jobs": [{"name": "send", "connector": {"type": "celery", "config": {"task": "send", "broker": "memory://"}}}]}
    )
    schedapp.Client().set_trigger("send", "a", every="1h", queue="mail")
    assert "send/a has the queue mail. That is a queue of schedapp's workers." in caplog.text


def test_an_operator_can_delay_a_run_but_not_set_a_trigger(world, remote):
    client = remote("operator")
    assert client.run("job", at=timedelta(days=1)).scheduled_for > world.now + timedelta(hours=23)
    with pytest.raises(schedapp.CallFailed, match="editor role"):
        client.set_trigger("job", "a", every="1h")


def test_outside_a_project_it_says_what_to_do_and_a_server_needs_no_django():
    code = """import sys, schedapp
schedapp.Client("http://localhost", "token")
assert "django" not in sys.modules
schedapp.Client().run("job")"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "Anywhere else, use schedapp.Client(url, token)" in done.stderr.splitlines()[-1]


def make_every_call(client):
    client.set_trigger("job", "new", every="1h")
    client.set_trigger("job", "new", every="2h")
    client.delete_trigger("job", "t")
    assert client.run("job", key="once") == client.run("job", key="once")
    client.run("job", at=LATER)
    client.run("job")


def test_a_rollback_leaves_nothing_and_a_commit_everything(world):
    events = Event.objects.count()
    with transaction.atomic():
        make_every_call(schedapp.Client())
        transaction.set_rollback(True)
    assert [trigger.name for trigger in Trigger.objects.live()] == ["t"]
    assert (Run.objects.count(), PendingEdit.objects.count(), Event.objects.count()) == (0, 0, events)
    with transaction.atomic():
        make_every_call(schedapp.Client())
        with pytest.raises(schedapp.InvalidInput, match=r"^schedule: there is no schedule"):
            schedapp.Client().set_trigger("job", "bad", schedule="nightly")
    assert [trigger.written() for trigger in Trigger.objects.live()] == [{"name": "new", "every": "2h"}]
    assert (Run.objects.count(), Attempt.objects.count(), PendingEdit.objects.count()) == (3, 2, 0)


def test_what_was_committed_is_done_though_its_caller_dies(world):
    with transaction.atomic():
        make_every_call(schedapp.Client())
        connection.run_on_commit.clear()
    assert len(world.work("+30s")) == 2
    assert [trigger.written() for trigger in Trigger.objects.live()] == [{"name": "new", "every": "2h"}]


def test_callers_that_race_with_one_key_get_one_run(world):
    calls = [elsewhere(transaction.atomic(lambda: schedapp.Client().run("job", key="k").id)) for _ in range(4)]
    assert {call.result(20) for call in calls} == {Attempt.objects.get().run_id}


if sql.is_postgres():  # SQLite has one writer, so there an open transaction does hold up the rest.

    def test_an_open_transaction_holds_up_nothing(world):
        settings = "SELECT current_setting('enable_seqscan'), current_setting('idle_in_transaction_session_timeout')"
        before = sql.query(settings)
        with transaction.atomic():
            make_every_call(client := schedapp.Client())
            client.set_trigger("job", "t", every="3h")
            same_key = elsewhere(lambda: client.run("job", key="once"))
            assert len(elsewhere(lambda: world.work("+61s")).result(10)) == 1
            elsewhere(lambda: world.deploy({"jobs": [JOBS["jobs"][0] | {"shell": "date"}]})).result(10)
            assert sql.query(settings) == before and not same_key.done()
        assert same_key.result(10).id == Run.objects.get(key="once").pk
        assert world.trigger().written() == {"name": "t", "every": "3h"}

    @pytest.mark.parametrize("later", ["put", "delete", "put the job", "deploy"])
    def test_a_dead_callers_edit_does_not_undo_a_later_one(world, api, later):
        with transaction.atomic():
            schedapp.Client().set_trigger("job", name := "new" if later == "delete" else "t", every="9h")
            connection.run_on_commit.clear()
        editor, url, job = api("editor"), f"/api/v1/jobs/job/triggers/{name}", JOBS["jobs"][0]
        {
            "put": lambda: editor.put(url, {"every": "1m"}, "application/json"),
            "delete": lambda: editor.delete(url),
            "put the job": lambda: editor.put("/api/v1/jobs/job", job, "application/json"),
            "deploy": lambda: world.deploy(JOBS),
        }[later]()
        world.work("+30s")
        assert [trigger.written() for trigger in Trigger.objects.live()] == job["triggers"]

    def test_a_job_deleted_before_the_commit_gets_nothing_and_a_record_says_why(world):
        with transaction.atomic():
            schedapp.Client().set_trigger("job", "new", every="1h")
            schedapp.Client().run("job")
            elsewhere(lambda: edit.delete(world.job(), ADMIN, world.now)).result(10)
        assert (triggers(), Run.objects.get().reason) == ({}, "Its job was deleted.")
        assert "has been deleted" in Event.objects.get(action="job.trigger_refused").after["reason"]


if not sql.is_postgres():  # SQLite can count the steps that its statements take.

    def test_a_call_does_no_more_work_when_the_job_has_many_triggers(world):
        def steps(name):
            counted, client = [], schedapp.Client()
            connection.connection.set_progress_handler(lambda: counted.append(1), 10)
            for cron in ("0 8 * * *", "0 9 * * *"):
                client.set_trigger("job", name, cron=cron, labels={"customer": name})
            client.run("job", at=LATER, key=name)
            client.delete_trigger("job", name)
            connection.connection.set_progress_handler(None, 0)
            return len(counted)

        first = min(steps("a"), steps("b"))
        many = [{"name": f"c{n}", "every": "1h", "labels": {"customer": f"c{n}"}} for n in range(1000)]
        world.deploy({"jobs": [JOBS["jobs"][0] | {"triggers": many}]})
        for _ in range(300):
            schedapp.Client().run("job", at=LATER)
        assert steps("last") < first * 1.2
