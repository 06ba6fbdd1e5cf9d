"""django-celery-beat with django-celery-results and persistent connections."""

import json
from pathlib import Path

import environ

PLAN = json.loads(Path("plan.json").read_text())
SECRET_KEY = "only for the benchmark"
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "beat_urls"
STATIC_URL = "/static/"
TIME_ZONE = "UTC"
DATABASES = {"default": environ.Env.db_url_config(PLAN["database"].replace("+psycopg", "")) | {"CONN_MAX_AGE": None}}
INSTALLED_APPS = [
    *(f"django.contrib.{name}" for name in ("admin", "auth", "contenttypes", "sessions", "messages")),
    *("django_celery_beat", "django_celery_results"),
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
SILENCED_SYSTEM_CHECKS = ["admin.E402", "admin.E404", "admin.W411"]

CELERY_BROKER_URL = PLAN["broker"]
CELERY_RESULT_BACKEND = "django-db"
CELERY_BEAT_SCHEDULER = "django_celery_beat.schedulers:DatabaseScheduler"
CELERY_DB_REUSE_MAX = 1_000_000
