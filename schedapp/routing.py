"""Which of a project's databases holds which of our tables."""

from django.contrib.auth import get_user_model
from django.db import router
from django.db.models import Model

from schedapp.conf import app_options

# A foreign key cannot reach into another database.
_WITH_THE_USERS = {"token", "identity", "feed", "grant", "membership"}


class Router:
    """Answers for our models only. The app puts it before the project's own routers."""

    def db_for_read(self, model: type[Model], **_: object) -> str | None:
        return _alias_of(model._meta.model_name) if model._meta.app_label == "schedapp" else None

    db_for_write = db_for_read

    def allow_relation(self, first: Model, second: Model, **_: object) -> bool | None:
        """A user may have been read from a replica."""
        return "schedapp" in (first._meta.app_label, second._meta.app_label) or None

    def allow_migrate(self, db: str, app_label: str, model_name: str | None = None, **_: object) -> bool | None:
        return db == _alias_of(model_name) if app_label == "schedapp" else None


def users_alias() -> str:
    return router.db_for_write(get_user_model())


def _alias_of(model_name: str | None) -> str:
    return users_alias() if model_name in _WITH_THE_USERS else app_options().database
