"""The installation's address, for links that are read away from the pages."""

from contextlib import suppress

from django.urls import NoReverseMatch, reverse

from schedapp.conf import app_options
from schedapp.engine.transactions import write_transaction
from schedapp.models import Setting

_KEY = "address"
_LOCAL = "http://localhost:8000"


def remember_address(address: str) -> None:
    """The web server says where it listens, since a scheduler or a command may not share its settings."""
    if Setting.read(_KEY) != address:
        with write_transaction():
            Setting.write(_KEY, address)


def link_to(path: str) -> str:
    return f"{app_options().public_url or Setting.read(_KEY) or _under_runserver()}{path}"


def _under_runserver() -> str:
    with suppress(NoReverseMatch):
        if not app_options().standalone:
            return _LOCAL + reverse("schedapp:overview").removesuffix("/")
    return _LOCAL
