"""The only module that calls Apprise, which is imported late: it costs most of a second and tens of megabytes."""

import logging
import re
from bisect import bisect_left
from itertools import count
from typing import Any, NamedTuple

from schedapp.alerts.recipients import Recipients
from schedapp.models.enums import Occasion
from schedapp.spec.problems import InvalidInput

REPLY_SECONDS, TIMEOUT_SECONDS = 20, 30  # For one reply, and for one try.
# Apprise's names for the services that send email. Those with names hold a recipient as (name, address).
_EMAIL_WITH_NAMES = {"E-Mail", "AWS Simple Email Service (SES)", "Mailgun", "Office 365", "SMTP2Go", "SparkPost"}
_OTHER_EMAIL = {"Brevo", "Groundmail", "MailerSend", "Postmark", "Resend", "SendGrid", "SendPulse", "Sequenzy"}
EMAIL_SERVICES = _EMAIL_WITH_NAMES | _OTHER_EMAIL
_NO_MARKUP = EMAIL_SERVICES | {"JSON", "XML", "Form"}
# Services whose host is fixed, so that an address cannot make the scheduler call a machine on its own network.
HOSTED_SERVICES = (
    *("Slack", "Discord", "Telegram", "Google Chat", "Cisco Webex Teams", "Pager Duty", "Opsgenie", "Pushover"),
    *("Twilio", "Brevo", "MailerSend", "Postmark", "Resend", "SendGrid"),
)
_MENTION = re.compile(r"<(?=\s*[!@#a-z])|@(?=\w)", re.IGNORECASE)
_NOTIFY_TYPES: dict[str, str] = {
    Occasion.FAILED: "failure",
    Occasion.RECOVERED: "success",
    Occasion.OUTPUT: "info",
    Occasion.DIGEST: "info",
    Occasion.TEST: "info",
}


class Delivery(NamedTuple):
    settled: dict[str, str]  # See `Alert.settled`.
    reason_to_retry: str


def service_of(url: str, *, hosted_only: bool = False) -> str:
    """Return the name of the service that the address is for. A refusal never repeats the address."""
    if service := _open(url):
        if hosted_only:
            _require_hosted(service)
        return str(service.service_name)
    if url.startswith(("http://", "https://")):
        raise InvalidInput(
            "for a plain webhook, start with json:// in place of http://, or jsons:// for https://", "url"
        )
    examples = "mailtos://USER:PASSWORD@example.com?to=ops@example.com, slack://A/B/C or jsons://HOST/PATH"
    raise InvalidInput(f"Apprise cannot use this address; write one such as {examples}", "url")


def _require_hosted(service: Any) -> None:
    """The scheduler sends every alert, so any other address would lend a team's editor its network or its files."""
    from apprise import AppriseAttachment

    if service.service_name not in HOSTED_SERVICES:
        advice = f"ask one, or use one of: {', '.join(HOSTED_SERVICES)}"
        raise InvalidInput(f"only an administrator can set an address for {service.service_name}; {advice}", "url")
    if any(isinstance(value, AppriseAttachment) and len(value) for value in vars(service).values()):
        raise InvalidInput("only an administrator can set an address that has a template", "url")


def send(url: str, to: list[str], occasion: str, title: str, body: str, settled: dict[str, str]) -> Delivery:
    """Send the message to those recipients that earlier tries have not `settled`."""
    from apprise import Apprise, OverflowMode

    if (service := _open(url)) is None:
        return Delivery(settled, "Apprise cannot use the channel's address; set it again.")
    if service.service_name in EMAIL_SERVICES:
        _address_singly(service, to)
    elif to:
        return Delivery(
            settled, "The job's alert names email addresses under to, and this channel does not send email."
        )
    if service.service_name not in _NO_MARKUP:
        # A zero-width space, so that a log line cannot ping a whole chat room or pose as a link.
        title, body = (_MENTION.sub("\\g<0>\u200b", text) for text in (title, body))
    if service.overflow_mode == OverflowMode.UPSTREAM and service.service_name not in EMAIL_SERVICES:
        body, service.overflow_mode = _shorten_to_fit(url, title, body), OverflowMode.TRUNCATE
    for wait in ("socket_connect_timeout", "socket_read_timeout"):  # 4 seconds, unless the address has set them.
        vars(service).setdefault(wait, REPLY_SECONDS)
    recipients = Recipients(url, settled, TIMEOUT_SECONDS - REPLY_SECONDS)
    service.is_delivered, service.mark_delivered = recipients.is_delivered, recipients.mark_delivered
    apprise = Apprise(service, log_callback=recipients.note, log_level=logging.DEBUG)
    result = apprise.notify(body, title, _NOTIFY_TYPES.get(occasion, "warning"), "text", timeout=TIMEOUT_SECONDS)
    if result.timeout_count:
        return Delivery(dict(recipients.settled), f"There was no answer within {TIMEOUT_SECONDS} seconds.")
    return Delivery(recipients.settled, recipients.reason_to_retry(has_failed=not result))


def _address_singly(service: Any, to: list[str]) -> None:
    """Give each address a message of its own. Apprise would send a copy of every one of them to each `cc`."""
    has_names = service.service_name in _EMAIL_WITH_NAMES
    own = [target[1] if has_names else target for target in service.targets]
    addresses = dict.fromkeys(to or [*own, *sorted(service.cc), *sorted(service.bcc)])
    service.targets = [(False, address) if has_names else address for address in addresses]
    service.cc, service.bcc = set(), set()


def _shorten_to_fit(url: str, title: str, body: str) -> str:
    """Cut the start of the log if the service needs that, keeping the cause, the link and the last lines."""
    from apprise import Apprise, OverflowMode

    # Only Apprise knows how much its escaping adds, so it is asked to split the text, and to send none of the pieces.
    probe = _open(url)
    probe.overflow_mode = OverflowMode.SPLIT

    def fits(text: str) -> bool:
        pieces = count()
        probe.is_delivered = lambda _: next(pieces) >= 0
        Apprise(probe).notify(text, title, body_format="text")
        return next(pieces) <= 1

    if fits(body):
        return body
    opening, _, log = body.partition("\n\n")
    log = log[-probe.body_maxlen :]
    start = bisect_left(range(len(log)), True, key=lambda start: fits(f"{opening}\n\n…{log[start:]}"))
    return f"{opening}\n\n…{log[start:]}" if log[start:] else opening


def _open(url: str) -> Any:
    from apprise import Apprise, AppriseAsset

    # Its complaints are shown with the alert instead, once the address is masked out of them. Some are only debug
    # lines. This is not done on import, since a project may use Apprise itself.
    logging.getLogger("apprise").propagate = False
    logging.getLogger("apprise").setLevel(logging.DEBUG)
    asset = AppriseAsset(app_id="schedapp", app_desc="schedapp", image_url_mask="", image_url_logo="")
    return Apprise.instantiate(url, asset=asset)
