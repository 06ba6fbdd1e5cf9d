"""What a project may have that a standalone installation has not."""

from dataclasses import replace
from urllib.parse import urlencode

import pytest
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.test import Client
from django.views.debug import ExceptionReporter

from schedapp.engine.access import Actor, Role
from schedapp.engine.accounts.feeds import create_feed, feeds_of
from schedapp.engine.accounts.users import create_token, find_user, tokens_of
from schedapp.models import Job
from schedapp.models.clock import current_time
from schedapp.models.enums import Door
from schedapp.models.scope import Scope
from schedapp.spec.problems import NotFound
from schedapp.web import MAX_FORM_FIELDS


def test_error_reports_hold_no_secret(pages, monkeypatch):
    """Django mails them to a project's ADMINS."""
    client, value = pages(), "-".join(["the", "bank", "password"])
    client.raise_request_exception = False
    monkeypatch.setattr("schedapp.engine.secrets.store.encrypt", lambda text: 1 / 0)
    response = client.post("/secrets/", {"name": "bank", "value": value})
    report = ExceptionReporter(response.wsgi_request, *response.exc_info, is_email=True).get_traceback_html()
    assert "ZeroDivisionError" in report
    assert report.count(value) == 0


def test_the_admin_ignores_a_request_actor_of_the_projects_own(rf, user_with):
    import schedapp.admin  # noqa: F401

    request = rf.get("/admin/")
    request.user = request.actor = user_with("viewer")
    assert admin.site.get_model_admin(Job).has_module_permission(request)


def test_a_namesake_has_nothing_of_a_users(user_with):
    """A project's user names need not be unique."""
    user, now = user_with("viewer"), current_time()
    owner = Actor.of(user, Door.PAGE)
    namesake = replace(Actor.of(user_with("operator"), Door.PAGE), name=owner.name)
    create_token(user, owner, now)
    create_feed("mine", Scope(), owner, now)
    assert [(tokens_of(actor).count(), feeds_of(actor).count()) for actor in (owner, namesake)] == [(1, 1), (0, 0)]
    with pytest.raises(PermissionDenied):
        create_token(user, namesake, now)


def test_feeds_stay_with_a_renamed_user_and_do_not_count_against_the_name(user_with, monkeypatch):
    monkeypatch.setattr("schedapp.engine.accounts.feeds.MOST_FEEDS_EACH", 1)
    first, second, now = user_with("viewer"), user_with("operator"), current_time()
    old, _ = create_feed("old", Scope(), Actor.of(first, Door.PAGE), now)
    first.username, second.username = "renamed", first.username
    first.save()
    second.save()
    new, _ = create_feed("new", Scope(), Actor.of(second, Door.PAGE), now)
    assert [feeds_of(Actor.of(user, Door.PAGE)).get() for user in (first, second)] == [old, new]


@pytest.mark.parametrize("standalone", [True, False])
def test_the_shells_account_is_no_user_of_a_project(user_with, settings, standalone):
    user = user_with("viewer")
    settings.SCHEDAPP = {"STANDALONE": standalone}
    feed, _ = create_feed("all", Scope(), Actor(user.username, Role.ADMIN, Door.CLI), current_time())
    assert feed.owner == (user if standalone else None)


def test_the_editor_may_post_more_fields_than_the_project_allows(form, world, settings):
    world.deploy({"jobs": [{"name": "job", "steps": [{"name": f"s{n}", "shell": "true"} for n in range(3)]}]})
    page, strict = form("/jobs/job/edit/"), Client(enforce_csrf_checks=True)
    values = page.fill({"step2.shell": "echo é"}).values
    assert sum(map(len, values.values())) > 100
    settings.DATA_UPLOAD_MAX_NUMBER_FIELDS = 100

    def post(**more):
        return strict.post(page.url, urlencode(values | more, doseq=True), "application/x-www-form-urlencoded")

    assert post().status_code == 400  # Not signed in.
    strict.cookies = page.client.cookies
    assert post(csrfmiddlewaretoken="x" * 64).status_code == 403
    assert post(more=[""] * MAX_FORM_FIELDS).status_code == 400
    assert post().status_code == 302
    assert world.job().current.steps[2]["shell"] == "echo é"


def test_a_request_over_the_projects_size_limit_names_it(api, pages, settings):
    settings.DEBUG, settings.DATA_UPLOAD_MAX_MEMORY_SIZE = True, 1000
    by_api = api().post("/api/v1/deploy", {"text": "x" * 1000}, "application/json")
    by_page = pages().post("/import/", "text=" + "x" * 1000, "application/x-www-form-urlencoded")
    for response in (by_api, by_page):
        assert response.status_code == 413
        assert "1,000 bytes" in response.text and "DATA_UPLOAD_MAX_MEMORY_SIZE" in response.text
    assert by_api.json()["problems"] == []


def test_a_name_that_fits_two_users_picks_neither(django_user_model):
    lower, _ = (django_user_model.objects.create(username=name) for name in ("clerk", "Clerk"))
    assert find_user("clerk") == lower
    with pytest.raises(NotFound, match="more than one"):
        find_user("CLERK")
