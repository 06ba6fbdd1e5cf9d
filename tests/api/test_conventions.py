"""What holds across routes: paging, refusals, hidden values and the reference."""

import re
from pkgutil import iter_modules

import pytest
from django.test import Client
from django.test.utils import override_script_prefix
from ninja.constants import NOT_SET
from pydantic import TypeAdapter

from schedapp.api import routes
from schedapp.api.router import router_of
from schedapp.engine.operations.run_now import start_run
from schedapp.models import LogChunk, Run, Trigger
from tests.support.world import ADMIN


@pytest.mark.parametrize("path", ["jobs", "triggers", "runs", "pools", "schedules"])
def test_pages_hold_everything_once(world, api, path):
    names = [f"n{number}" for number in range(7)]
    jobs = {name: {"shell": "x", "triggers": {"name": "t", "schedule": name}} for name in names}
    world.deploy({"pools": dict.fromkeys(names, 1), "schedules": {n: {"every": 60} for n in names}, "jobs": jobs})
    world.tick("+1m")
    client, pages = api("viewer"), [{"next": ""}]
    while pages[-1]["next"] is not None:
        pages.append(client.get(f"/api/v1/{path}", {"limit": 3, "after": pages[-1]["next"]}).json())
    assert [len(page["items"]) for page in pages[1:]] == [3, 3, 1]
    assert sorted(item.get("job") or item["name"] for page in pages[1:] for item in page["items"]) == names


@pytest.mark.parametrize(
    ("path", "body", "status", "field"),
    [
        ("jobs", {"name": "new", "shell": "x", "retries": -1}, 422, ["retries"]),
        ("jobs/job/triggers?version=0", {"name": "u", "every": 5}, 409, []),
        ("jobs/job/triggers", {"name": "u", "every": "1h", "start": "2020-01-01", "missed": "all"}, 428, []),
        ("jobs/job/runs", {"input": {}}, 422, ["input"]),
        ("maintenance", {"until": "1h", "lable": "team"}, 422, ["lable"]),
        ("skipped-fires", {"trigger": "job/t", "at": "2099-01-01"}, 422, ["at"]),
        ("jobs?dryrun=true", {"name": "new", "shell": "x"}, 422, ["dryrun"]),
        ("deploy?dry_run=true", {"files": [{"source": "ci", "definitions": {}}]}, 422, ["dry_run"]),
        ("jobs/job/triggers/t/pause?dry_run=true", {}, 422, ["dry_run"]),
        ("maintenance?dry_run=true", {"until": "1h"}, 422, ["dry_run"]),
        ("jobs/job/runs", "{not json", 400, []),
        ("jobs/nobody/runs", {}, 404, []),
        ("nothing/here", {}, 404, []),
        ("runs", {}, 405, []),
    ],
)
def test_refusals_have_one_shape(world, api, path, body, status, field):
    world.schedule(every="1h")
    reply = api("editor").post(f"/api/v1/{path}", body, "application/json")
    assert (reply.status_code, reply.json()["problems"][0]["path"]) == (status, field)
    assert reply.json()["detail"]


def test_the_api_works_under_a_path_prefix(world, api, settings):
    world.schedule(every="1h")
    settings.FORCE_SCRIPT_NAME = "/ops"
    client = api("viewer")
    with override_script_prefix("/ops/"):
        assert client.get("/api/v1/jobs").json()["items"][0]["name"] == "job"
        assert "/ops/api/v1/jobs" in client.get("/api/v1/openapi.json").json()["paths"]
        refusal = client.get("/api/v1/nothing").json()["detail"]
    assert refusal == "The API has no /ops/api/v1/nothing; /ops/api/v1/docs lists its routes."


def test_no_body_ignores_an_unknown_key(api):
    document = api("viewer").get("/api/v1/openapi.json").json()
    bodies = [route.get("requestBody") for path in document["paths"].values() for route in path.values()]
    names = set(re.findall(r"#/components/schemas/(\w+)", str(bodies)))
    assert len(names) > 10
    assert {
        name for name in names if document["components"]["schemas"][name].get("additionalProperties", True)
    } == set()


def test_no_two_replies_share_a_name_in_the_openapi_document(api):
    published = api("viewer").get("/api/v1/openapi.json").json()["components"]["schemas"]
    replies = [
        route.options["response"] for each in iter_modules(routes.__path__) for route in router_of(each.name).routes
    ]
    shapes = [
        (name, shape)
        for reply in replies
        if reply is not NOT_SET and not isinstance(reply, dict)
        for name, shape in TypeAdapter(list[reply]).json_schema(mode="serialization").get("$defs", {}).items()
    ]
    assert len(shapes) > 100
    assert {
        name for name, shape in shapes if set(shape.get("properties", ())) != set(published[name].get("properties", ()))
    } == set()


def test_an_action_needs_no_body(world, api):
    world.schedule(every="1h")
    for path in ("runs", "triggers/t/pause", "triggers/t/resume"):
        assert api("operator").generic("POST", f"/api/v1/jobs/job/{path}").status_code == 200


def test_variables_are_hidden_below_editor(world, api):
    trigger = world.schedule({"env_vars": {"A": "private"}}, every="1h", env_vars={"B": "private"})
    run = start_run(trigger, ADMIN, world.now)
    for path in ("jobs/job", "jobs/job/revisions/1", "jobs/job/triggers/t", f"runs/{run.pk}", "export"):
        assert "private" in api("editor").get(f"/api/v1/{path}").text
        assert "private" not in api("operator").get(f"/api/v1/{path}").text


def test_a_backfill_plan_shows_due_times_whose_runs_were_pruned(world, api):
    world.schedule(cron="0 9 * * *")
    world.work("2026-06-02 09:00")
    Run.objects.all().delete()
    Trigger.objects.update(pruned_from=world.now, pruned_until=world.now)
    body = {"trigger": "job/t", "from": "2026-06-02", "to": "2026-06-02"}
    [entry] = api("viewer").post("/api/v1/backfills/plan", body, "application/json").json()["items"]
    assert (entry["state"], entry["action"]) == ("pruned", "keep")


def test_half_a_character_waits_for_its_other_half(world, api):
    start_run(world.schedule(every="1h"), ADMIN, world.now)
    [attempt], client, text, cursor = world.claim(), api("viewer"), "", 0
    for position, data in ((0, b"caf\xc3"), (4, b"\xa9\n")):
        LogChunk.objects.create(
            attempt_id=attempt.id, position=position, line=1, stream="stdout", at=world.now, data=data
        )
        page = client.get(f"/api/v1/attempts/{attempt.id}/log", {"after": cursor}).json()
        text, cursor = text + "".join(line["text"] for line in page["items"]), page["next"]
    assert text == "café\n"


def test_the_openapi_document_needs_a_token_or_a_session(api, pages):
    clients = (Client(), api("viewer"), pages("viewer"))
    assert [client.get("/api/v1/openapi.json").status_code for client in clients] == [401, 200, 200]


def test_the_reference_works_under_the_content_security_policy(installation, sign_in):
    installation.up()
    page, hosts = sign_in(installation), set()
    page.on("request", lambda request: hosts.add(request.url.partition("/api/")[0].partition("/static/")[0]))
    page.goto(f"{installation.url}/api/v1/docs")
    page.locator("#operations-jobs-list_jobs button").first.click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    page.get_by_text("Send a valid token").first.wait_for()
    assert hosts == {installation.url}


@pytest.mark.parametrize(
    ("path", "definition"), [("schedules", {"every": "1h"}), ("calendars", {"weekends": True}), ("pools", {"slots": 1})]
)
def test_a_shared_definition_that_has_changed_since_it_was_read_is_not_overwritten(world, api, path, definition):
    client, url = api("editor"), f"/api/v1/{path}/x"

    def put(description, query=""):
        return client.put(url + query, definition | {"description": description}, "application/json").status_code

    assert put("first") == 200
    query = f"?version={client.get(url).json()['version']}"
    assert (put("theirs", query), put("mine", query)) == (200, 409)
    assert client.get(url).json()["description"] == "theirs"
    client.delete(url)
    assert put("mine", query) == 409
