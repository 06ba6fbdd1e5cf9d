"""The app's options: a key of the `SCHEDAPP` setting or, where that is left out, the variable of the same name."""

import os
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver

from schedapp import environment
from schedapp.home import home_folder
from schedapp.spec.problems import did_you_mean

KEYS = ["DATABASE", "HOME", "PUBLIC_URL", "BROKER_URL", "HEARTBEAT_URL", "GIVE_UP_AFTER"]


@dataclass(frozen=True)
class Options:
    # Set by our own settings. The accounts, the secret key, the web server and the whole database are then ours.
    standalone: bool
    database: str  # An alias.
    home: Path
    public_url: str
    broker_url: str
    heartbeat_url: str
    give_up_after: float | None


@cache
def app_options() -> Options:
    given = dict(getattr(settings, "SCHEDAPP", {}))
    standalone = given.pop("STANDALONE", False)
    if unknown := next((str(key) for key in given if key not in KEYS), None):
        raise ImproperlyConfigured(f"SCHEDAPP has no key {unknown!r}{did_you_mean(unknown.upper(), KEYS)}")
    if (alias := given.get("DATABASE", "default")) not in settings.DATABASES:
        raise ImproperlyConfigured(f'SCHEDAPP["DATABASE"] must be one of: {", ".join(settings.DATABASES)}')
    values = os.environ | {f"SCHEDAPP_{key}": str(value or "") for key, value in given.items()}
    home = values.get("SCHEDAPP_HOME") or (home_folder() if standalone else _home_of_project(alias))
    return Options(
        standalone=standalone,
        database=alias,
        home=Path(home).expanduser().absolute(),
        public_url=environment.public_url(values),
        broker_url=environment.broker_url(values),
        heartbeat_url=environment.heartbeat_url(values),
        give_up_after=environment.give_up_after(values),
    )


def _home_of_project(alias: str) -> Path:
    """One for each database, since a worker adopts the jobs that it finds in its home."""
    place = [str(settings.DATABASES[alias].get(key) or "") for key in ("HOST", "PORT", "NAME")]
    return home_folder() / "projects" / sha256(repr(place).encode()).hexdigest()[:16]


@receiver(setting_changed)
def _read_again(setting: str, **_: object) -> None:
    if setting == "SCHEDAPP":
        app_options.cache_clear()
