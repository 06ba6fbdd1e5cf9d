"""Follows a message to each of its recipients, since Apprise reports only whether all of them got it.

Apprise asks a service `is_delivered` before each recipient, and tells it `mark_delivered` afterwards. `Recipients`
takes the place of both, so that what one try achieved can be stored for the next.
"""

import hashlib
import re
import smtplib
import sys
import time
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from schedapp.runner.masking import Masker
from schedapp.runner.reasons import tidy

if TYPE_CHECKING:
    from apprise import NotifyLogEntry

# These refuse the message itself. A wrong password or path is retried, because mending the channel cures it.
_HTTP_REFUSAL = re.compile(r"error=(400|410|413|422)\b")
_SMTP_SIGN_IN_FIRST = 530


class _Trouble(NamedTuple):
    cause: str
    is_permanent: bool = False


class Recipients:
    """One try at sending one message."""

    def __init__(self, url: str, settled: dict[str, str], seconds: float) -> None:
        self.settled = dict(settled)  # See `Alert.settled`.
        self._troubles: dict[str, _Trouble] = {}
        self._url, self._settled_before, self._deadline = url, len(settled), time.monotonic() + seconds
        self._piece, self._current, self._address = 0, "", ""
        self._is_postponed, self._has_exception = False, False

    def is_delivered(self, recipient: object, per_message: bool = False) -> bool:
        if type(recipient) is object:  # Apprise's mark for the start of the message, or of its next piece.
            self._piece += 1
        key = self._key(recipient, per_message)
        if key in self.settled:
            return True
        if len(self.settled) > self._settled_before and time.monotonic() > self._deadline:
            self._is_postponed = True
            return True
        self._current, self._has_exception = key, False
        self._address = recipient if isinstance(recipient, str) and "@" in recipient else ""
        return False

    def mark_delivered(self, recipient: object, per_message: bool = False) -> None:
        if not self._is_postponed:
            key = self._key(recipient, per_message)
            self.settled[key] = ""
            self._troubles.pop(key, None)

    def note(self, entry: "NotifyLogEntry", service: object) -> None:
        """Note the cause of a failure. Apprise words most of them alike, but logs while it handles the exception."""
        if isinstance(error := sys.exception(), OSError):
            trouble, self._has_exception = _trouble_from(error), True
        elif entry.level in ("WARNING", "ERROR") and service and not self._has_exception:
            trouble = _Trouble(entry.message, bool(_HTTP_REFUSAL.search(entry.message)))
        else:
            return
        cause = ": ".join(filter(None, [self._address, _without_secrets(trouble.cause, self._url)]))
        self._troubles[self._current] = trouble._replace(cause=cause)
        if trouble.is_permanent:
            self.settled[self._current] = cause

    def reason_to_retry(self, has_failed: bool) -> str:
        """Return what is still wrong once the try is over, or "" if another would achieve nothing."""
        causes = [trouble.cause for trouble in self._troubles.values() if has_failed and not trouble.is_permanent]
        if has_failed and not self._troubles:
            causes.append("The service did not take the message.")
        if self._is_postponed:
            causes.append("The service is slow, so some recipients wait for the next try.")
        return " ".join(dict.fromkeys(causes))

    def _key(self, recipient: object, per_message: bool) -> str:
        """Return a digest, since a recipient can be a secret such as a device's token."""
        name = "" if type(recipient) is object else repr(recipient)
        if isinstance(recipient, int):  # A position in the channel's list, which a new address may reorder.
            name += self._url
        return hashlib.sha256(f"{0 if per_message else self._piece} {name}".encode()).hexdigest()[:16]


def _trouble_from(error: BaseException) -> _Trouble:
    match error:
        case smtplib.SMTPRecipientsRefused():
            code, reply = next(iter(error.recipients.values()))
            return _Trouble(_smtp_reply(code, reply), code >= 500 and code != _SMTP_SIGN_IN_FIRST)
        case smtplib.SMTPResponseException():
            is_about_message = isinstance(error, smtplib.SMTPDataError)
            return _Trouble(_smtp_reply(error.smtp_code, error.smtp_error), is_about_message and error.smtp_code >= 500)
    while earlier := error.__cause__ or error.__context__:  # What wraps the first error repeats the address.
        error = earlier
    if isinstance(error, TimeoutError):
        return _Trouble("The server did not answer in time.")
    return _Trouble(f"The connection failed: {getattr(error, 'strerror', None) or error}")


def _smtp_reply(code: int, reply: bytes | str) -> str:
    return f"The mail server answered {code} {reply.decode(errors='replace') if isinstance(reply, bytes) else reply}"


def _without_secrets(text: str, url: str) -> str:
    parts = re.split(r"[?&][\w-]+=|[/:@?&=]", url)[1:]
    return tidy(Masker([piece for part in parts for piece in (part, unquote(part)) if len(piece) > 3]).text(text))
