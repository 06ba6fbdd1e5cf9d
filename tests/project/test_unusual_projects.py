"""What a project may have that a standalone installation has not."""

import pytest
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.views.debug import ExceptionReporter

from schedapp.engine.access import Actor, Role
from schedapp.engine.accounts.users import create_token
from schedapp.models import Job
from schedapp.models.clock import current_time
from schedapp.models.enums import Door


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


def test_nobody_gets_a_token_for_a_namesake_with_a_higher_role(user_with):
    """A project's user names need not be unique."""
    with pytest.raises(PermissionDenied):
        create_token(user_with("editor"), Actor("editor", Role.VIEWER, Door.PAGE), current_time())
