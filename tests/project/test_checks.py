"""The system checks. None of them connects to a database."""

import pytest
from django.core.checks import run_checks
from django.db.utils import ConnectionHandler
from django.urls import include, path

from schedapp import checks

SQLITE = {"ENGINE": "django.db.backends.sqlite3", "OPTIONS": {"transaction_mode": "immediate"}}
POSTGRES = {"ENGINE": "django.db.backends.postgresql"}
urlpatterns = [path("schedules/", include("schedapp.urls"))]  # A project with no admin and no sign-in.


def found(**options):
    ids = (str(message.id) for message in run_checks(**options))
    return [name.removeprefix("schedapp.") for name in ids if name.startswith("schedapp.")]


@pytest.mark.parametrize(
    ("database", "expected"),
    [
        (SQLITE, []),
        (SQLITE | {"OPTIONS": {"transaction_mode": "DEFERRED"}}, ["E002"]),
        (SQLITE | {"AUTOCOMMIT": False}, ["E002"]),
        (SQLITE | {"ATOMIC_REQUESTS": True}, ["W001"]),
        (POSTGRES | {"ATOMIC_REQUESTS": True, "OPTIONS": {"isolation_level": 2}}, []),  # Read committed.
        (POSTGRES | {"OPTIONS": {"isolation_level": 4}}, ["E002"]),
        (POSTGRES | {"OPTIONS": {"server_side_binding": True}}, ["E002"]),
    ],
)
def test_options_of_the_database(monkeypatch, database, expected):
    monkeypatch.setattr(checks, "connections", ConnectionHandler({"default": dict(database)}))
    assert found(tags=[checks.TAG]) == expected


def test_psycopg2_is_refused(monkeypatch):
    monkeypatch.setattr(checks, "connections", ConnectionHandler({"default": dict(POSTGRES)}))
    monkeypatch.setattr("django.db.backends.postgresql.psycopg_any.is_psycopg3", False)
    assert found(tags=[checks.TAG]) == ["E003"]


def test_pages_that_are_not_included(settings):
    settings.ROOT_URLCONF = "django.conf.urls.i18n"
    assert found(tags=["urls"]) == ["W002"]


def test_a_project_with_nowhere_to_sign_in(settings):
    settings.ROOT_URLCONF, settings.LOGIN_URL = __name__, "/accounts/login/"
    assert found(tags=["urls"]) == ["W003"]
    settings.LOGIN_URL = "/sign-in/"
    assert found(tags=["urls"]) == []


@pytest.mark.parametrize(("address", "expected"), [("", ["schedapp.W005"]), ("https://example.com/schedules", [])])
def test_a_deployed_project_needs_its_public_address(settings, address, expected):
    settings.SCHEDAPP = {"PUBLIC_URL": address}
    assert [message.id for message in checks.check_public_url()] == expected
