"""Checks that a delivery was signed with the webhook's secret. Each check returns what is wrong, or None."""

import hmac
from base64 import b64decode, b64encode
from collections.abc import Mapping
from datetime import datetime

_TOLERANCE_SECONDS = 300


def github(secret: str, headers: Mapping[str, str], body: bytes, now: datetime) -> str | None:
    if not (given := headers.get("X-Hub-Signature-256")):
        return "It has no X-Hub-Signature-256 header. Give the sender the secret too."
    return _mismatch(b"sha256=" + hmac.digest(secret.encode(), body, "sha256").hex().encode(), [given])


def standard_webhooks(secret: str, headers: Mapping[str, str], body: bytes, now: datetime) -> str | None:
    """The symmetric scheme, `v1`. A sender that is changing its secret lists several signatures."""
    message_id, timestamp, given = (headers.get(f"Webhook-{name}", "") for name in ("Id", "Timestamp", "Signature"))
    if not (message_id and timestamp and given):
        return "It lacks one of the headers webhook-id, webhook-timestamp and webhook-signature."
    if not (
        timestamp.isdecimal() and len(timestamp) < 20 and abs(int(timestamp) - now.timestamp()) <= _TOLERANCE_SECONDS
    ):
        return "Its webhook-timestamp is not a time in seconds within 5 minutes of ours."
    try:
        encoded = secret.strip().removeprefix("whsec_").rstrip("=")
        key = b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        return "Our secret is not in the form that Standard Webhooks uses: whsec_ and then base64."
    signed = f"{message_id}.{timestamp}.".encode() + body
    return _mismatch(b"v1," + b64encode(hmac.digest(key, signed, "sha256")), given.split())


def _mismatch(expected: bytes, given: list[str]) -> str | None:
    if any(hmac.compare_digest(expected, signature.encode()) for signature in given):
        return None
    return "Its signature does not match. Check that the sender has the same secret."


CHECKS = {"github": github, "standard": standard_webhooks}
