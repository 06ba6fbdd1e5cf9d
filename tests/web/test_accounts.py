from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client

from schedapp.engine.access import SYSTEM, Role, role_of
from schedapp.engine.accounts import passwords, users
from schedapp.engine.accounts.first_admin import setup_path
from schedapp.models import Event, Token
from schedapp.models.clock import current_time
from schedapp.spec.problems import InvalidInput
from tests.support.people import PASSWORD

pytestmark = pytest.mark.django_db
NEW = "quartz-lantern-9-field"


def sign_in(name, password=PASSWORD, next="", **extra):
    return Client().post("/login/", {"username": name, "password": password, "next": next}, **extra)


def is_signed_in(client):
    return client.get("/account/").status_code == 200


def test_the_setup_link_makes_one_administrator_and_then_nothing(client):
    link = setup_path()
    assert link == setup_path()
    for wrong in ("/setup/", "/setup/?token=", link + "0", "/setup/?token=é"):
        assert client.post(wrong, {"username": "first", "password": PASSWORD}).url == "/login/"
    assert link.partition("=")[2] not in client.get("/login/").text
    client.post(link, {"username": "first", "password": PASSWORD})
    assert is_signed_in(client)
    Client().post(link, {"username": "second", "password": PASSWORD})
    assert [(user.username, role_of(user)) for user in User.objects.all()] == [("first", Role.ADMIN)]
    assert setup_path() is None
    User.objects.all().delete()
    assert setup_path() != link


@pytest.mark.parametrize(
    ("asked", "gets"),
    [("/runs/?state=failed", "/runs/?state=failed"), ("//example.com/", "/"), ("https://example.com/", "/")],
)
def test_signing_in_leads_on_only_within_the_site(user_with, asked, gets):
    user_with("viewer")
    assert sign_in(" Viewer ", next=asked).url == gets


@pytest.mark.parametrize("name", ["nobody", "a\0b", "x" * 5000, ""])
def test_an_unknown_name_is_refused_like_a_wrong_password(name):
    assert "do not match" in sign_in(name).text


def test_guessing_locks_one_name_at_one_address_for_a_while(user_with):
    user_with("admin"), user_with("viewer")
    statuses = [sign_in(name, "guess").status_code for name in ("admin", "ADMIN", "Admin", "admin ", "admiN")]
    assert statuses == [200, 200, 200, 200, 429]
    assert sign_in("admin").status_code == 429
    assert sign_in("admin", headers={"X-Forwarded-For": "192.0.2.9"}).status_code == 429
    assert sign_in("viewer").status_code == 302
    assert sign_in("admin", REMOTE_ADDR="192.0.2.9").status_code == 302
    assert "guess" not in str(list(AccessAttempt.objects.values()))
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=11))
    assert sign_in("admin").status_code == 302


def test_behind_a_proxy_the_guesser_is_locked_out_and_the_owner_is_not(user_with, settings):
    settings.SCHEDAPP = settings.SCHEDAPP | {"PUBLIC_URL": "https://jobs.example.com"}
    user_with("admin")
    for guess in range(5):
        last = sign_in("admin", "guess", headers={"X-Forwarded-For": f"198.51.100.{guess}, 192.0.2.1"})
    assert last.status_code == 429
    assert sign_in("admin", headers={"X-Forwarded-For": "192.0.2.2"}).status_code == 302


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(pages):
    here, elsewhere = pages("viewer"), pages("viewer")
    form = {"form": "password", "new_password": NEW}
    assert "not your current" in here.post("/account/", form | {"current_password": "wrong"}).text
    assert NEW not in str(list(AccessAttempt.objects.values()))
    assert "too short" in here.post("/account/", form | {"current_password": PASSWORD, "new_password": "x9"}).text
    here.post("/account/", form | {"current_password": PASSWORD})
    assert (is_signed_in(here), is_signed_in(elsewhere)) == (True, False)
    assert sign_in("viewer", NEW).status_code == 302


def test_a_reset_ends_the_password_the_sessions_and_earlier_links(pages, user_with, client):
    session, user = pages("viewer"), user_with("viewer")
    for _ in range(5):
        sign_in("viewer", "forgotten")
    earlier = passwords.reset_password(user, SYSTEM, current_time())
    link = pages("admin").post(f"/users/{user.pk}/", {"form": "reset"}, follow=True).context["link"]
    assert not is_signed_in(session)
    assert client.get(earlier).status_code == 404
    client.post(link, {"password": NEW})
    assert is_signed_in(client)
    assert Client().get(link).status_code == 404
    assert (sign_in("viewer").status_code, sign_in("viewer", NEW).status_code) == (200, 302)


def test_an_invitation_ends_after_three_days(api, client, monkeypatch):
    link = api().post("/api/v1/users", {"name": "new", "role": "Editor"}, "application/json").json()["link"]
    assert client.get(link).status_code == 200
    later = passwords.link_tokens._now() + timedelta(days=3, minutes=1)
    monkeypatch.setattr(passwords.link_tokens, "_now", lambda: later)
    assert client.get(link).status_code == 404


def test_an_invitation_outlasts_a_change_of_email_address(pages, client):
    admin = pages()
    link = admin.post("/users/", {"name": "new", "role": "editor"}, follow=True).context["link"]
    user = users.find_user("new")
    admin.post(f"/users/{user.pk}/", {"form": "user", "role": "editor", "email": "new@example.com"})
    assert users.find_user("new").email == "new@example.com"
    client.post(link, {"password": NEW})
    assert is_signed_in(client)


def test_a_new_role_or_being_disabled_applies_to_open_sessions_and_tokens(pages, api, user_with):
    session, token, user = pages("editor"), api("editor"), user_with("editor")
    api().patch("/api/v1/users/editor", {"role": "viewer"}, "application/json")
    assert token.get("/api/v1/me").json()["role"] == "viewer"
    pages().post(f"/users/{user.pk}/disable/")
    assert (is_signed_in(session), token.get("/api/v1/me").status_code) == (False, 401)
    assert sign_in("editor").status_code == 200
    assert Event.objects.get(action="user.disabled").before == {"role": "viewer", "active": True}


@pytest.mark.parametrize("change", [{"role": "editor"}, {"active": False}])
def test_the_last_administrator_stays(user_with, change):
    admin, now = user_with("admin"), current_time()
    invited = users.create_user("invited", "admin", None, SYSTEM, now)
    with pytest.raises(InvalidInput, match="last administrator"):
        users.update_user(admin, SYSTEM, now, **change)
    assert role_of(User.objects.get(pk=admin.pk)) == Role.ADMIN
    passwords.change_password(invited, NEW, SYSTEM, now)
    users.update_user(admin, SYSTEM, now, **change)
    assert role_of(admin) < Role.ADMIN


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *[("name", name) for name in ("ADMIN", "two words", "", "a/b", "x" * 151, "..")],
        *[("password", password) for password in ("short", "password1", "long enough\0", "long enough\nand more")],
        ("role", "owner"),
        ("email", "nobody"),
    ],
)
def test_a_bad_user_is_refused_by_field(api, field, value):
    body = {"name": "new", "role": "viewer", "password": PASSWORD, field: value}
    reply = api().post("/api/v1/users", body, "application/json")
    assert (reply.status_code, reply.json()["problems"][0]["path"][-1]) == (422, field)
    assert User.objects.count() == 1


def test_a_token_is_stored_hashed_and_expires(user_with):
    user, now = user_with("viewer"), current_time()
    token = users.create_token(user, SYSTEM, now, "ci", "1h")
    assert token not in str([*Token.objects.values(), *Event.objects.values()])
    assert users.actor_for_token(token, "api", now + timedelta(minutes=59)).user_id == user.pk
    assert users.actor_for_token(token, "api", now + timedelta(hours=1)) is None


def test_only_its_owner_or_an_administrator_sees_or_revokes_a_token(api):
    viewer, editor = api("viewer"), api("editor")
    [token] = viewer.get("/api/v1/tokens").json()["items"]
    assert editor.delete(f"/api/v1/tokens/{token['id']}").status_code == 404
    assert api().delete(f"/api/v1/tokens/{token['id']}").json()["state"] == "revoked"
    assert viewer.get("/api/v1/me").status_code == 401
