"""Secrets, encrypted at rest with the installation's key."""

import base64
import hashlib
from collections.abc import Iterable

from cryptography.fernet import Fernet
from django.conf import settings

from schedapp.models import Secret


class MissingSecret(LookupError):
    pass


def cipher(key: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(f"schedapp secrets {key}".encode()).digest()))


def reveal(names: Iterable[str]) -> dict[str, str]:
    """For the worker, which hands the values to the steps that name them."""
    stored = dict(Secret.objects.filter(name__in=list(names)).values_list("name", "encrypted"))
    if missing := next((name for name in names if name not in stored), None):
        raise MissingSecret(f"The secret {missing} is not set; set it with: schedapp secrets set {missing}")
    return {name: cipher(settings.SECRET_KEY).decrypt(encrypted).decode() for name, encrypted in stored.items()}
