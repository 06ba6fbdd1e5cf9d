import sys

from django.apps import AppConfig
from django.db import connections, router

from schedapp.conf import app_options
from schedapp.routing import Router


class SchedappConfig(AppConfig):
    name = "schedapp"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from schedapp import checks  # noqa: F401

        if "celery" in sys.modules and not app_options().standalone:  # A Celery worker has imported it by now.
            from schedapp.services.celery_reports import signals  # noqa: F401
        router.routers.insert(0, Router())
        database = connections[app_options().database]
        if database.vendor == "sqlite":
            # The scheduler writes every few seconds. A transaction that read before that, be it ours or the
            # project's, could not wait for the write lock and would fail with "database is locked".
            database.settings_dict["OPTIONS"].setdefault("transaction_mode", "IMMEDIATE")
