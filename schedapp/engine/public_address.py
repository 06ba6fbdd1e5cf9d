"""The installation's address, for links that are read away from the pages."""

from django.conf import settings

from schedapp.engine.transactions import write_transaction
from schedapp.models import Setting

_KEY = "address"


def remember_address(address: str) -> None:
    """The web server says where it listens, since a scheduler or a command may not share its settings."""
    if Setting.read(_KEY) != address:
        with write_transaction():
            Setting.write(_KEY, address)


def link_to(path: str) -> str:
    return f"{settings.SCHEDAPP_PUBLIC_URL or Setting.read(_KEY) or 'http://localhost:8000'}{path}"
