"""Teams and their members, and the secrets, channels and tokens that they own."""

import io

import pytest
from apprise.plugins import N_MGR
from django.core.exceptions import PermissionDenied
from django.test import Client

from schedapp.alerts.apprise_services import HOSTED_SERVICES
from schedapp.engine.access import SYSTEM
from schedapp.engine.accounts import teams
from schedapp.engine.accounts.identities import user_for_identity
from schedapp.engine.accounts.users import create_token, find_user
from schedapp.engine.definitions import edit
from schedapp.engine.secrets.store import reveal, set_secret
from schedapp.engine.token_workers import NewWorker, add_worker
from schedapp.models import Channel, Event, Job, Membership, Secret, TokenWorker
from schedapp.models.lookup import find_team
from tests.teams.planted import person

JSON = "application/json"
HOSTED = "slack://TEAM/BOT/token"  # It is only stored, and never sent to.


@pytest.fixture
def data(world):
    teams.create_team("ops", SYSTEM, world.now)
    return teams.create_team("data", SYSTEM, world.now)


@pytest.fixture
def editor(data, django_user_model):
    return person(django_user_model, "member", "none", data="editor", ops="viewer")


def actions(kind):
    return list(Event.objects.filter(action__startswith=kind).order_by("id").values_list("action", flat=True))


def test_the_life_of_a_team_at_the_command_line(terminal, monkeypatch):
    terminal("users", "invite", "member", "--role", "none")
    assert "only on its own workers" in terminal("teams", "create", "data").out
    assert "already a team 'data'" in terminal("teams", "create", "Data", status=2).err
    assert "choose another name" in terminal("teams", "create", "mine", status=2).err
    assert "did you mean 'data'" in terminal("teams", "grant", "dta", "member", "--role", "editor", status=2).err
    assert "viewer, operator, editor" in terminal("teams", "grant", "data", "member", "--role", "admin", status=2).err
    assert "either a user or a group" in terminal("teams", "grant", "data", "--role", "viewer", status=2).err
    for _ in range(2):
        terminal("teams", "grant", "data", "Member", "--role", "Editor")
    assert "member (editor)" in terminal("teams", "list").out

    assert "run any code" in terminal("teams", "update", "data", "--shared-workers", status=2).err
    assert "run any code" in terminal("teams", "create", "web", "--shared-workers", status=2).err
    assert [(team["name"], team["uses_shared_workers"]) for team in terminal.json("teams", "list")] == [("data", False)]
    terminal("teams", "update", "data", "--shared-workers", "--yes")
    assert find_team("data").uses_shared_workers

    assert "TEAM" not in terminal("tokens", "list").out
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"value\n")))
    terminal("secrets", "set", "key", "--team", "data")
    assert terminal("secrets", "list", "--team", "data").out.split()[1] == "TEAM"
    assert "secrets (key)" in terminal("teams", "delete", "data", "--yes", status=2).err
    terminal("secrets", "delete", "key")
    terminal("teams", "revoke", "data", "member")
    assert "is not in data" in terminal("teams", "revoke", "data", "member", status=2).err
    terminal("teams", "delete", "data", "--yes")
    assert actions("team.") == ["team.created", "team.granted", "team.updated", "team.revoked", "team.deleted"]


def test_a_deploy_says_once_that_a_team_has_no_worker(world, data):
    add_worker(NewWorker.parse({"name": "host", "team": "ops"}), SYSTEM, world.now)
    jobs = [
        {"name": f"{team}-{number}", "team": team, "shell": "true"} for team in ("data", "ops") for number in (1, 2)
    ]
    assert world.deploy({"jobs": jobs}).notices == [
        "The team data has no worker, so its jobs will wait until it gets one."
    ]


def test_a_deleted_teams_history_is_not_handed_to_a_new_team_of_its_name(world, data, django_user_model):
    world.schedule({"team": "data", "shell": "echo private-text"})
    run = world.start()
    edit.delete(world.job(), SYSTEM, world.now)
    teams.delete_team(data, SYSTEM, world.now)
    teams.create_team("data", SYSTEM, world.now)
    newcomer = person(django_user_model, "newcomer", "editor", data="editor")
    assert "private-text" not in newcomer.browser.get(f"/runs/{run.pk}/").text
    assert "private-text" not in newcomer.browser.get("/audit/").text
    assert [team["name"] for team in newcomer.program.get("/api/v1/teams").json()["items"]] == ["data", "ops"]


def test_editors_manage_their_teams_secrets_and_no_others(world, data, editor):
    def put(name, team):
        return editor.program.put(f"/api/v1/secrets/{name}", {"value": "new", "team": team}, JSON).status_code

    set_secret("shared", "old", SYSTEM, world.now)
    set_secret("theirs", "old", SYSTEM, world.now, find_team("ops"))
    assert [put("own", "data"), put("own", "data"), put("new", "ops"), put("new", "")] == [200, 200, 403, 403]
    assert [put(name, team) for name in ("shared", "theirs") for team in ("data", "")] == [409, 403, 409, 403]
    assert (
        "belongs to the team ops"
        in editor.browser.post("/secrets/", {"name": "theirs", "value": "x", "team": "data"}).text
    )
    assert [editor.program.delete(f"/api/v1/secrets/{name}").status_code for name in ("shared", "theirs")] == [404, 404]
    assert reveal(["theirs"], find_team("ops").pk) | reveal(["shared"], None) == {"theirs": "old", "shared": "old"}

    world.schedule({"team": "data", "secrets": {"A": "own", "B": "unset"}})
    listed = editor.program.get("/api/v1/secrets").json()["items"]
    assert [(each["name"], each["team"], each["is_set"]) for each in listed] == [
        ("own", "data", True),
        ("unset", "data", False),
    ]
    editor.browser.post("/secrets/delete/", {"name": "own"})
    assert Secret.objects.count() == 2
    entries = editor.program.get("/api/v1/audit?action=secret").json()["items"]
    assert [(each["action"], each["subject"]) for each in entries] == [
        (f"secret.{verb}", "own") for verb in ("deleted", "updated", "created")
    ]


def test_an_editor_cannot_take_a_name_that_another_teams_job_is_waiting_for(world, editor, api):
    world.schedule({"team": "ops", "secrets": {"A": "wanted"}, "alerts": "wanted"})
    for path, body in (("secrets", {"value": "x"}), ("channels", {"url": HOSTED})):
        put = [
            client.put(f"/api/v1/{path}/wanted", body | {"team": "data"}, JSON) for client in (editor.program, api())
        ]
        assert [reply.status_code for reply in put] == [409, 200]


def test_editors_manage_their_teams_channels_and_no_others(api, editor, webhook):
    others = {"shared": {}, "theirs": {"team": "ops"}}

    def put(client, name, **body):
        return client.put(f"/api/v1/channels/{name}", {"url": HOSTED} | body, JSON).status_code

    assert [put(api(), name, url=webhook.url, **team) for name, team in others.items()] == [200, 200]
    assert put(editor.program, "own", team="data") == 200
    for name in ("shared", "theirs"):
        assert [put(editor.program, name), put(editor.program, name, team="data")] == [403, 409]
        assert editor.program.delete(f"/api/v1/channels/{name}").status_code in (403, 404)
        assert editor.program.post(f"/api/v1/channels/{name}/test").status_code in (403, 404)
    assert put(api(), "own", url=webhook.url) == 200
    assert [put(editor.program, "new"), put(editor.program, "own", url="", labels=["a"])] == [403, 200]
    assert editor.program.post("/api/v1/channels/own/test").json()["state"] == "sent"
    assert len(webhook.received) == 1
    stored = Channel.objects.values_list("name", "team__name", "default")
    assert set(stored) == {("shared", None, False), ("theirs", "ops", True), ("own", "data", True)}


@pytest.mark.parametrize(
    "url", [HOSTED + "?Template={}", "json://127.0.0.1/", "mailto://127.0.0.1?from=a@example.com", "syslog://"]
)
def test_only_an_administrator_can_point_a_channel_at_the_servers_files_or_network(api, editor, tmp_path, url):
    (file := tmp_path / "card.json").write_text("{}")
    body = {"url": url.format(file), "team": "data"}
    assert "only an administrator" in editor.program.put("/api/v1/channels/own", body, JSON).json()["detail"]
    assert api().put("/api/v1/channels/own", body, JSON).status_code == 200


def test_no_hosted_service_takes_a_host_in_its_address():
    templates = {str(plugin.service_name): plugin.templates for plugin in N_MGR.plugins()}
    assert [name for name in HOSTED_SERVICES if "{host" in " ".join(templates[name])] == []


def test_a_teams_token_acts_for_that_team_only_and_ends_with_the_membership(world, data, editor, user_with):
    world.deploy({"jobs": [{"name": str(team), "team": team, "shell": "true"} for team in ("data", "ops", None)]})
    admin = user_with("admin")
    token = Client(headers={"Authorization": f"Bearer {create_token(admin, SYSTEM, world.now, 'ci', team=data)}"})
    assert token.get("/api/v1/me").json() == {"name": "admin", "role": "none", "teams": {"data": "editor"}}
    started = [token.post(f"/api/v1/jobs/{job}/runs", {}, JSON).status_code for job in ("data", "ops", "None")]
    assert started == [200, 403, 403]
    assert token.post("/api/v1/feeds", {"name": "all"}, JSON).status_code == 403
    assert token.post("/api/v1/tokens", {"user": "admin", "team": "data"}, JSON).status_code == 403
    [listed] = editor.program.get("/api/v1/tokens?team=data").json()["items"]
    editor.program.delete(f"/api/v1/tokens/{listed['id']}")
    assert token.get("/api/v1/me").status_code == 401

    made = editor.browser.post(f"/teams/{data.pk}/", {"form": "token", "expires_in": "30d"}, follow=True)
    token = Client(headers={"Authorization": f"Bearer {made.context['new_token']}"})
    teams.grant(data, "viewer", SYSTEM, world.now, user="member")
    assert token.get("/api/v1/me").json()["teams"] == {"data": "viewer"}
    teams.revoke(data, SYSTEM, world.now, user="member")
    assert "is not in data" in editor.browser.post("/account/", {"form": "token", "team": "data"}).text
    teams.grant(data, "editor", SYSTEM, world.now, user="member")
    assert token.get("/api/v1/me").status_code == 401


def test_memberships_follow_groups_unless_an_administrator_gave_them(world, data):
    def sign_in(*groups):
        user = user_for_identity("https://example.com", "1", "a@example.com", groups, "none", world.now)
        return {each.team.name: each.role for each in Membership.objects.filter(user=user)}

    teams.grant(data, "viewer", SYSTEM, world.now, group="staff")
    teams.grant(data, "editor", SYSTEM, world.now, group="engineers")
    with pytest.raises(PermissionDenied):
        sign_in("sales")
    assert sign_in("staff", "engineers") == {"data": "editor"}
    assert find_user("a@example.com").schedapp_grant.role == "none"
    assert sign_in("staff") == {"data": "viewer"}
    teams.grant(find_team("ops"), "operator", SYSTEM, world.now, user="a@example.com")
    assert sign_in() == {"ops": "operator"}
    sign_in("staff", "engineers")
    teams.revoke(data, SYSTEM, world.now, group="engineers")
    assert not Membership.objects.filter(team=data.pk).exists()
    assert sign_in("staff", "engineers") == {"data": "viewer", "ops": "operator"}


def test_a_members_job_gets_the_team_that_the_editor_and_the_admin_offer(world, editor, django_user_model):
    for path in ("/triggers/new/", "/admin/schedapp/job/add/"):
        page = editor.browser.get(path).text
        assert '<option value="data"' in page
        assert '<option value="ops"' not in page
        assert "No team" not in page
    typed = {"job.name": "job", "job.shell": "true", "job.team": "data", "cron": "0 9 * * *"}
    assert editor.browser.post("/triggers/new/", typed).status_code == 302
    assert world.job().team.name == "data"
    both = person(django_user_model, "both", "editor", data="editor")
    moved = {"name": "job", "shell": "true", "team": "", "version": world.job().version}
    assert both.browser.post(f"/admin/schedapp/job/{world.job().pk}/change/", moved).status_code == 302
    assert world.job().team is None


@pytest.mark.parametrize("path", ["/import/", "/status/workers/", "/secrets/", "/alerts/channels/new/"])
def test_no_form_offers_a_deleted_team(world, data, pages, path):
    teams.delete_team(data, SYSTEM, world.now)
    choices = pages().get(path).context["form"].fields["team"].widget.choices
    assert [name for name, _ in choices] == ["", "ops"]


def test_an_editor_cannot_add_a_worker_or_import_jobs_for_another_team(editor):
    client = editor.browser
    assert client.post("/status/workers/", {"name": "w", "team": "ops"}).status_code == 403
    form = {"text": "@daily backup", "team": "ops"}
    form["save"] = client.post("/import/", form).context["seen"]
    assert client.post("/import/", form).status_code == 403
    assert not TokenWorker.objects.exists() and not Job.objects.exists()
