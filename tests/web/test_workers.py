"""Adding, listing and revoking token workers, in the pages and the API."""

import re

import pytest

from schedapp.engine.token_workers import worker_for_token
from schedapp.models import Event, Membership, Process, Team, TokenWorker
from schedapp.release import release
from tests.support.dashboard import words


def add(client, **body):
    return client.post("/api/v1/workers", body, "application/json")


def test_the_page_shows_the_command_once_and_status_shows_how_the_worker_is_doing(pages, remote):
    browser = pages()
    browser.get("/status/workers/")
    shown = browser.post("/status/workers/", {"name": "web-1", "queues": "web, mail"}, follow=True).text
    token = re.search(r"SCHEDAPP_URL=http://testserver SCHEDAPP_TOKEN=(\S+) schedapp worker", shown)[1]
    assert worker_for_token(token).queues == ["web", "mail"]
    assert token not in browser.get("/status/workers/").text + str(
        [*Event.objects.values(), *TokenWorker.objects.values()]
    )
    remote(queues="db").claim()
    status = words(pages("viewer").get("/status/"))
    assert f"{Process.objects.get().host} db {release()} 0 of 4" in status and "Not started" in status
    browser.post("/status/workers/web-1/revoke/")
    assert "web-1" not in browser.get("/status/").text.partition('id="fleet"')[2]


@pytest.mark.parametrize(
    ("body", "status", "advice"),
    [
        ({"name": "DB-1"}, 409, "already a worker db-1"),
        ({"name": "../up"}, 422, "letters, digits"),
        ({"name": "new", "queues": ["a/b"]}, 422, "cannot hold '/'"),
        ({"name": "new", "team": "dta"}, 422, "did you mean"),
    ],
)
def test_a_mistake_is_named(api, body, status, advice):
    Team.objects.create(name="data")
    assert add(api(), name="db-1").json()["queues"] == ["default"]
    answer = add(api(), **body)
    assert (answer.status_code, advice in answer.json()["detail"], TokenWorker.objects.count()) == (status, True, 1)


def test_a_teams_editors_manage_its_workers_and_only_administrators_the_shared_ones(api, user_with):
    data, _ = Team.objects.create(name="data"), Team.objects.create(name="web")
    Membership.objects.create(team=data, user=user_with("viewer"), role="editor")
    member, outsider = api("viewer"), api("editor")
    assert [add(member, name="a", team=team).status_code for team in (None, "web", "data")] == [403, 403, 200]
    assert [add(outsider, name="b", team=team).status_code for team in (None, "data")] == [403, 403]
    assert [worker["name"] for worker in outsider.get("/api/v1/workers").json()["items"]] == ["a"]
    assert [each.delete("/api/v1/workers/a").status_code for each in (outsider, member, member)] == [403, 200, 200]
    add(api(), name="shared"), api().delete("/api/v1/workers/shared")
    assert add(member, name="shared", team="data").status_code == 409  # It could adopt the earlier one's attempts.
