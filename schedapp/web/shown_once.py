"""Carries a new token or link to the page that shows it, so that reloading that page loses and repeats nothing.

It travels encrypted in the page's address, and only the same browser and session can open it. Nothing is stored.
"""

import json
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import get_token

from schedapp.engine.secrets.store import cipher
from schedapp.web.submissions import browser_key

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

_MINUTES = 10


def show_once(request: HttpRequest, **context: str) -> HttpResponse:
    """Redirect to the form's own page, where `shown_once` returns this context."""
    sealed = _cipher(request).encrypt(json.dumps(context).encode()).decode()
    return HttpResponseRedirect(f"{request.path}?{urlencode({'new': sealed})}")


def shown_once(request: HttpRequest) -> dict[str, str]:
    if request.method != "GET" or not (sealed := request.GET.get("new")):
        return {}
    from cryptography.fernet import InvalidToken

    try:
        return dict(json.loads(_cipher(request).decrypt(sealed.encode(), ttl=_MINUTES * 60)))
    except InvalidToken:
        messages.info(request, f"A new token or link is shown only where it was made, and for {_MINUTES} minutes.")
        return {}


def _cipher(request: HttpRequest) -> "Fernet":
    get_token(request)  # Gives a CSRF cookie to a client that has none.
    return cipher(browser_key(request, f"shown once at {request.path} to {request.session.session_key}"))
