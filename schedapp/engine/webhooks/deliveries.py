"""Turns a request to a webhook's address into an event, or refuses it."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from hashlib import sha256
from http import HTTPStatus
from typing import Any

from django.db.models import QuerySet

from schedapp.engine.scheduling.events import MOST_UNFINISHED, Occurrence, room_for_events
from schedapp.engine.scheduling.outside_events import Fired, fire_event
from schedapp.engine.secrets.store import reveal
from schedapp.engine.transactions import write_transaction
from schedapp.engine.webhooks.bodies import read_event, read_json
from schedapp.engine.webhooks.signatures import CHECKS
from schedapp.models import Trigger, Webhook
from schedapp.models.account import credential_digest
from schedapp.models.compiled import compiled
from schedapp.models.fields import to_micros
from schedapp.models.queries.events import events_since
from schedapp.spec.base import MAX_VALUE_BYTES
from schedapp.spec.events import EVENT_INPUTS, WEBHOOK, WebhookSpec
from schedapp.spec.problems import NotFound

_DELIVERY_IDS = ("Webhook-Id", "X-GitHub-Delivery", "Idempotency-Key")
_NOTE_EVERY = timedelta(seconds=10)  # So that a flood of refusals is not a flood of writes.


class Refused(Exception):
    """Nothing was recorded, so the sender may try again."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def deliver(secret: str, headers: Mapping[str, str], read: Callable[[int], bytes], now: datetime) -> Fired | None:
    """Return once the event is committed. GitHub's test of a new webhook is no event, and gives None."""
    digest = credential_digest(secret)
    trigger_id, definition, team_id, refused_at = _webhook_at(digest)
    spec = WebhookSpec.of(definition)
    try:
        body = _body(headers, read)
        _check_signature(spec, team_id, headers, body, now)
        if headers.get("X-GitHub-Event") == "ping":
            return None
        event = _occurrence(headers, body)
        with write_transaction():
            _webhook_at(digest)  # It may have been rotated meanwhile.
            return fire_event(trigger_id, event, now, admit=lambda trigger: _check_flood(trigger, spec, now))
    except Refused as refused:
        if not refused_at or now - refused_at >= _NOTE_EVERY:
            with write_transaction():
                Webhook.objects.filter(pk=trigger_id).update(refused_at=now, refusal=str(refused))
        raise


def _webhook_at(digest: str) -> tuple[Any, ...]:
    if not (found := _webhooks_at(digest)):
        raise NotFound("There is no such webhook. Its address may have been rotated.")
    return found[0]


@compiled
def _webhooks_at(digest: str) -> "QuerySet[Webhook, tuple[Any, ...]]":
    return Webhook.objects.filter(digest=digest).values_list(
        "trigger", "trigger__definition", "trigger__job__team", "refused_at"
    )


def _body(headers: Mapping[str, str], read: Callable[[int], bytes]) -> bytes:
    body, length = read(MAX_VALUE_BYTES + 1), headers.get("Content-Length", "")
    if len(body) > MAX_VALUE_BYTES:
        raise Refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "Its body is over the limit of 1 MB.")
    if not body and not length and "Transfer-Encoding" in headers:  # Under WSGI, Django reads such a body as empty.
        raise Refused(HTTPStatus.LENGTH_REQUIRED, "It has no Content-Length, without which this server reads no body.")
    if length.isdecimal() and len(body) < float(length):
        raise Refused(HTTPStatus.BAD_REQUEST, "Its body was cut short.")
    if headers.get("Content-Encoding", "identity").lower() in ("gzip", "deflate", "br", "zstd"):
        raise Refused(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Its body is compressed. Send it as it is.")
    return body


def _check_signature(
    spec: WebhookSpec, team_id: int | None, headers: Mapping[str, str], body: bytes, now: datetime
) -> None:
    if not (spec.signature and spec.secret):
        return
    try:
        secret = reveal([spec.secret], team_id)[spec.secret]
    except LookupError:
        reason = "The secret for checking its signature is not set, or cannot be decrypted."
        raise Refused(HTTPStatus.SERVICE_UNAVAILABLE, reason) from None
    if fault := CHECKS[spec.signature](secret, headers, body, now):
        raise Refused(HTTPStatus.UNAUTHORIZED, fault)


def _occurrence(headers: Mapping[str, str], body: bytes) -> Occurrence:
    content_type, of_github = headers.get("Content-Type", ""), headers.get("X-GitHub-Event", "")
    try:
        value = read_event(body, content_type)
        if of_github and isinstance(value, dict) and body.startswith(b"payload="):
            value = read_json(str(value["payload"]))  # So that the job need not care which of the two GitHub sends.
    except ValueError as error:
        raise Refused(HTTPStatus.BAD_REQUEST, str(error)) from None
    delivery_id = next(filter(None, map(headers.get, _DELIVERY_IDS)), None)
    return Occurrence(
        started_by=f"a GitHub {of_github} webhook" if re.fullmatch("[a-z_0-9]{1,50}", of_github) else "a webhook",
        inputs={EVENT_INPUTS[WEBHOOK]: value},
        key=delivery_id and sha256(delivery_id.encode()).hexdigest(),
    )


def _check_flood(trigger: Trigger, spec: WebhookSpec, now: datetime) -> None:
    if events_since(trigger.pk, to_micros(now - timedelta(minutes=1))) >= spec.per_minute:
        raise Refused(HTTPStatus.TOO_MANY_REQUESTS, f"It is past the limit of {spec.per_minute:,} events a minute.")
    if not room_for_events(trigger):
        raise Refused(HTTPStatus.TOO_MANY_REQUESTS, f"The job has {MOST_UNFINISHED:,} unfinished runs from events.")
