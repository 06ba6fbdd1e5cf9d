"""The only module that speaks to Apprise, which is imported late: it costs most of a second and tens of megabytes."""

import logging
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from schedapp.models.enums import Occasion
from schedapp.runner.masking import Masker
from schedapp.runner.reasons import tidy
from schedapp.spec.problems import InvalidInput

if TYPE_CHECKING:
    from apprise import NotifyBase

TIMEOUT_SECONDS = 20
EMAIL = "E-Mail"
_NO_MARKUP = (EMAIL, "JSON", "XML", "Form")
_MENTION = re.compile(r"<(?=\s*[!@#a-z])|@(?=\w)", re.IGNORECASE)
_NOTIFY_TYPES: dict[str, str] = {
    Occasion.FAILED: "failure",
    Occasion.RECOVERED: "success",
    Occasion.OUTPUT: "info",
    Occasion.TEST: "info",
}

# Its complaints are shown with the alert instead, once the address is masked out of them.
logging.getLogger("apprise").propagate = False


def service_of(url: str) -> str:
    """Return the name of the service that the address is for. A refusal never repeats the address."""
    if service := _open(url):
        return str(service.service_name)
    if url.startswith(("http://", "https://")):
        raise InvalidInput(
            "for a plain webhook, start with json:// in place of http://, or jsons:// for https://", "url"
        )
    examples = "mailtos://USER:PASSWORD@example.com?to=ops@example.com, slack://A/B/C or jsons://HOST/PATH"
    raise InvalidInput(f"Apprise cannot use this address; write one such as {examples}", "url")


def send(url: str, to: list[str], occasion: str, title: str, body: str) -> str:
    """Return why the message could not be sent, or "" if it was sent."""
    from apprise import Apprise, OverflowMode

    service: Any = _open(url)
    if service is None:
        return "Apprise cannot use the channel's address; set it again."
    if to and service.service_name != EMAIL:
        return "The job's alert names email addresses under to, and this channel does not send email."
    if to:
        service.targets, service.cc, service.bcc = [(False, address) for address in to], set(), set()
    if service.service_name not in _NO_MARKUP:
        # A zero-width space, so that a log line cannot ping a whole chat room or pose as a link.
        title, body = (_MENTION.sub("\\g<0>\u200b", text) for text in (title, body))
    if service.overflow_mode == OverflowMode.UPSTREAM and len(title) + len(body) > service.body_maxlen:
        service.overflow_mode = OverflowMode.TRUNCATE
    result = Apprise(service).notify(
        body, title, _NOTIFY_TYPES.get(occasion, "warning"), body_format="text", timeout=TIMEOUT_SECONDS
    )
    if result:
        return ""
    complaint = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
    pieces = [piece for part in re.split(r"[/:@?&=]", url)[1:] for piece in (part, unquote(part)) if len(piece) > 3]
    return tidy(Masker(pieces).text(complaint)) or f"There was no answer within {TIMEOUT_SECONDS} seconds."


def _open(url: str) -> "NotifyBase | None":
    from apprise import Apprise, AppriseAsset

    asset = AppriseAsset(app_id="schedapp", app_desc="schedapp", image_url_mask="", image_url_logo="")
    return Apprise.instantiate(url, asset=asset)
