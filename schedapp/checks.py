"""Django's system checks, for what a project may have chosen that the app cannot work with."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core import checks
from django.core.checks import CheckMessage, Error, Tags
from django.db import connections
from django.template import engines
from django.urls import NoReverseMatch, reverse
from django.utils import formats, translation
from django.utils.module_loading import import_string

from schedapp.conf import app_options
from schedapp.sign_in import sign_in_url

TAG = "schedapp"  # The checks that matter to the scheduler, the worker and the commands.
_MIDDLEWARE = [
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
_CONTEXT_PROCESSORS = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
]


@checks.register(TAG)
def check_database(**_: Any) -> list[CheckMessage]:
    return list(_database_problems())


@checks.register(Tags.urls)
def check_pages(**_: Any) -> list[CheckMessage]:
    try:
        reverse("schedapp:overview")
    except NoReverseMatch:
        hint = 'Add path("schedules/", include("schedapp.urls")) to the root URLconf, in no other namespace.'
        return [checks.Warning("schedapp's pages and API are not served.", hint, id="schedapp.W002")]
    return list(_page_problems())


@checks.register(deploy=True)
def check_public_url(**_: Any) -> list[CheckMessage]:
    if app_options().standalone or app_options().public_url:
        return []
    hint = 'Set SCHEDAPP["PUBLIC_URL"] to the address of its overview, such as https://example.com/schedules.'
    return [checks.Warning("schedapp has to guess the address for the links in alerts.", hint, id="schedapp.W005")]


def _database_problems() -> Iterator[CheckMessage]:
    database = connections[app_options().database]
    given, name = database.settings_dict["OPTIONS"], f'DATABASES["{database.alias}"]'
    apart = 'give schedapp a database alias of its own, and name it in SCHEDAPP["DATABASE"].'
    if database.vendor == "sqlite":
        if str(given.get("transaction_mode")).upper() not in ("IMMEDIATE", "EXCLUSIVE"):
            message = f'schedapp needs the transaction_mode "IMMEDIATE" in {name}.'
            yield Error(message, f"Remove that option, or {apart}", id="schedapp.E002")
        if database.settings_dict["ATOMIC_REQUESTS"]:
            message = "With ATOMIC_REQUESTS on SQLite, each request holds up the others, and schedapp's scheduler."
            yield checks.Warning(message, f"If requests are slow or many, {apart}", id="schedapp.W001")
    elif database.vendor == "postgresql":
        from django.db.backends.postgresql.psycopg_any import IsolationLevel, is_psycopg3

        if not is_psycopg3:
            yield Error("schedapp needs psycopg 3.", "pip install 'schedapp[postgres]'", id="schedapp.E003")
        for key, usual in {"isolation_level": IsolationLevel.READ_COMMITTED, "server_side_binding": False}.items():
            if given.get(key, usual) != usual:
                message = f"schedapp does not work with the {key} of {name}."
                yield Error(message, f"Remove that option, or {apart}", id="schedapp.E002")
    else:
        message = f"schedapp works on PostgreSQL and SQLite, and {name} is {database.display_name}."
        yield Error(message, f"To use one of those beside it, {apart}", id="schedapp.E001")
    if not database.settings_dict["AUTOCOMMIT"]:
        yield Error(f"schedapp needs AUTOCOMMIT in {name}.", f"Turn it on, or {apart}", id="schedapp.E002")
    if not settings.USE_TZ:
        yield Error("schedapp needs USE_TZ = True.", id="schedapp.E004")


def _page_problems() -> Iterator[CheckMessage]:
    listed = [found for found in map(import_string, settings.MIDDLEWARE) if isinstance(found, type)]
    missing = [
        f"{name} in MIDDLEWARE"
        for name in _MIDDLEWARE
        if not any(issubclass(found, import_string(name)) for found in listed)
    ]
    if not apps.is_installed("django.contrib.staticfiles"):
        missing.append("django.contrib.staticfiles in INSTALLED_APPS")
    if engine := next((found.engine for found in engines.all() if hasattr(found, "engine")), None):
        missing += [f"{name} in TEMPLATES" for name in _CONTEXT_PROCESSORS if name not in engine.context_processors]
    if not engine or "app_directories" not in str(engine.loaders):
        missing.append("Django's template engine, with APP_DIRS, in TEMPLATES")
    for what in missing:
        yield Error(f"schedapp's pages need {what}.", id="schedapp.E005")
    if not sign_in_url():
        yield checks.Warning("schedapp has no sign-in page to send people to.", "Set LOGIN_URL.", id="schedapp.W003")
    with translation.override(None):
        if formats.localize(1234.5) != "1234.5":
            message = "The project's number format will break the charts and links of schedapp's pages."
            hint = "Set USE_I18N = True, and leave NUMBER_GROUPING and DECIMAL_SEPARATOR to the locale."
            yield checks.Warning(message, hint, id="schedapp.W004")
