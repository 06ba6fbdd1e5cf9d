"""The installation's address, for links that are read away from the pages."""

from django.conf import settings

from schedapp.engine.transactions import writing
from schedapp.models import Setting

_KEY = "address"


def remember_address(address: str) -> None:
    """The web server says where it listens, since a scheduler or a command may not share its settings."""
    if _remembered() != address:
        with writing():
            Setting.objects.update_or_create(key=_KEY, defaults={"value": address})


def link_to(path: str) -> str:
    return f"{settings.SCHEDAPP_PUBLIC_URL or _remembered() or 'http://localhost:8000'}{path}"


def _remembered() -> str | None:
    return Setting.objects.filter(key=_KEY).values_list("value", flat=True).first()
