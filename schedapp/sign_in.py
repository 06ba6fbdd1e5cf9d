"""Where people who are not signed in are sent."""

from contextlib import suppress

from django.conf import global_settings, settings
from django.shortcuts import resolve_url
from django.urls import NoReverseMatch, is_valid_path, reverse


def sign_in_url() -> str | None:
    """Return LOGIN_URL, unless it is Django's default and leads nowhere, as in a new project. Then try the admin's."""
    if settings.LOGIN_URL != global_settings.LOGIN_URL or is_valid_path(global_settings.LOGIN_URL):
        return resolve_url(settings.LOGIN_URL)
    with suppress(NoReverseMatch):
        return reverse("admin:login")
    return None
