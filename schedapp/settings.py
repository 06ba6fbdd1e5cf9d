"""Django's settings. Users set the SCHEDAPP_ variables and never edit this file."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from schedapp.home import home_folder, secret_key

SCHEDAPP_HOME = home_folder()
SCHEDAPP_BROKER_URL = os.environ.get("SCHEDAPP_BROKER_URL", "")
SCHEDAPP_PUBLIC_URL = os.environ.get("SCHEDAPP_PUBLIC_URL", "").rstrip("/")

# A wheel holds templates and static files inside the package; a checkout holds them beside it.
_PACKAGE = Path(__file__).parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

DEBUG = False
SECRET_KEY = secret_key(SCHEDAPP_HOME)
ROOT_URLCONF = "schedapp.urls"
WSGI_APPLICATION = "schedapp.wsgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "schedapp",
    "django.contrib.admin.apps.SimpleAdminConfig",  # Registrations load with the URLs, so only where pages are served.
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "django_htmx",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "schedapp.web.security.content_security_policy",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "schedapp.web.access.AccessMiddleware",
    "schedapp.web.display.display_zone",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["schedapp.web.tags"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True


def _database() -> dict[str, Any]:
    url = os.environ.get("SCHEDAPP_DATABASE_URL")
    database: dict[str, Any] = (
        environ.Env.db_url_config(url)
        if url
        else {"ENGINE": "django.db.backends.sqlite3", "NAME": str(SCHEDAPP_HOME / "schedapp.db")}
    )
    if database.get("ENGINE") == "django.db.backends.sqlite3":
        # The database holds commands and logs, so it is private even in a home that others can enter.
        if not Path(database["NAME"]).exists():
            Path(database["NAME"]).touch(0o600)
        options = {
            "transaction_mode": "IMMEDIATE",  # A transaction that reads first could not wait for the write lock.
            "timeout": 30,
            # FULL, or a power cut could undo a finished run. For checkpoints see engine/checkpoints.py.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
            " PRAGMA wal_autocheckpoint=0; PRAGMA journal_size_limit=0",
        }
    else:
        options = {"connect_timeout": 5}
    return database | {
        "OPTIONS": options | database.get("OPTIONS", {}),
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
        "DISABLE_SERVER_SIDE_CURSORS": True,  # They do not survive PgBouncer's transaction mode.
    }


DATABASES = {"default": _database()}
DATA_UPLOAD_MAX_MEMORY_SIZE = 64_000_000  # A 20 MB file and its code, once encoded as JSON.

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if SCHEDAPP_PUBLIC_URL:
    _public = urlsplit(SCHEDAPP_PUBLIC_URL)
    ALLOWED_HOSTS.append(_public.hostname or "")
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"

LOGIN_URL = "login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "/"
# Cookies ignore ports, so other Django projects on localhost would overwrite the usual session name.
SESSION_COOKIE_NAME = "schedapp_session"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}"}
    for name in ("MinimumLengthValidator", "CommonPasswordValidator")
]

LOGGING_CONFIG = "schedapp.logs.configure"
LOGGING = {"format": os.environ.get("SCHEDAPP_LOG_FORMAT", "text")}
