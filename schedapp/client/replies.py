"""Writes the API's paths and reads its replies, wherever they come from."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from schedapp.spec.problems import Conflict, InvalidInput, NeedsConfirmation, NotFound, Problem

_BAD_INPUT = {400: InvalidInput, 409: Conflict, 422: InvalidInput, 428: NeedsConfirmation}


class CallFailed(Exception):
    """The server could not be reached, would not take the token or its role, or could not do what was asked."""


class ServerAway(CallFailed):
    """Nothing answered, or only a proxy did."""


def segment(name: object) -> str:
    """Quote a user's text as one part of a path."""
    text = str(name)
    if "/" in text or not text.strip(".") or not text.isprintable():
        raise InvalidInput(f"{text!r} is not a name")
    return quote(text, safe="")


def accepted(status: int, content: Iterator[bytes]) -> Iterator[bytes]:
    """Return the reply's content, or raise its refusal."""
    if status < 300:
        return content
    reply = read_json(content)
    if not isinstance(reply, dict) or "problems" not in reply:
        raise CallFailed(f"The server answered {status}: {reply}")
    if status == 404:
        raise NotFound(reply["detail"])
    if status not in _BAD_INPUT:
        raise CallFailed(reply["detail"])
    raise _BAD_INPUT[status]([Problem(p["message"], tuple(p["path"]), p["file"], p["line"]) for p in reply["problems"]])


def read_json(content: Iterator[bytes]) -> Any:
    try:
        return json.loads(b"".join(content) or "null")
    except ValueError:
        raise CallFailed("The reply is not JSON. Is that the address of schedapp?") from None


def key_header(key: str | None) -> dict[str, str]:
    """A header holds only ASCII, and loses spaces at its ends."""
    return {} if key is None else {"Idempotency-Key": quote(key, errors="surrogatepass")}
