"""Empties the outbox. An alert stays in it until its receiver has taken it, so a crash can repeat one but lose none."""

import logging
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet

from schedapp.alerts.apprise_services import TIMEOUT_SECONDS, Delivery, send
from schedapp.engine.secrets.store import decrypt
from schedapp.engine.transactions import write_transaction
from schedapp.models import Alert, Channel
from schedapp.models.enums import AlertState
from schedapp.runner.reasons import tidy

log = logging.getLogger(__name__)

LEASE = timedelta(seconds=TIMEOUT_SECONDS + 10)
FIRST_RETRY, SLOWEST_RETRY = timedelta(seconds=5), timedelta(minutes=10)
GIVE_UP_AFTER = timedelta(days=3)
_LEAST_TRIES = 10  # So that days during which no scheduler ran do not count against a receiver.
_CHANGED_BY_A_TRY = ("state", "error", "tries", "settled", "sent_at", "next_try_at")


def channels_with_work(now: datetime) -> list[str]:
    return [name for name in _free_channels(now).values_list("name", flat=True) if _due_alerts(name, now).exists()]


def deliver_next(name: str, now: datetime) -> bool:
    """Try the channel's oldest alert that is due. Return whether it left the outbox. No lock is held while sending."""
    with write_transaction():
        channel, alert = _free_channels(now).filter(name=name).first(), _due_alerts(name, now).first()
        if channel is None or alert is None:
            return False
        Channel.objects.filter(pk=channel.pk).update(busy_until=now + LEASE)
    can_retry = now - alert.created_at <= GIVE_UP_AFTER or alert.tries + 1 < _LEAST_TRIES
    try_channel(channel, alert, now, can_retry)
    if alert.error:
        log.warning("An alert could not be sent to the channel %s: %s", name, alert.error)
    is_over = alert.state != AlertState.PENDING
    with write_transaction():
        fields = {field: getattr(alert, field) for field in _CHANGED_BY_A_TRY}
        Alert.objects.filter(pk=alert.pk, state=AlertState.PENDING).update(**fields)
        Channel.objects.filter(pk=channel.pk).update(busy_until=None if is_over else now + FIRST_RETRY)
    return is_over


def try_channel(channel: Channel, alert: Alert, now: datetime, can_retry: bool) -> None:
    """Try to send the alert, and note on it how that went, without saving it."""
    try:
        url = decrypt(channel.encrypted)
    except LookupError as error:
        delivery = Delivery(alert.settled, str(error))
    else:
        delivery = send(url, alert.to, alert.occasion, alert.title, alert.body, alert.settled)
    alert.settled, alert.tries, alert.next_try_at = delivery.settled, alert.tries + 1, None
    alert.error = tidy(" ".join(dict.fromkeys([*alert.settled.values(), delivery.reason_to_retry])))
    if not alert.error or "" in alert.settled.values():
        alert.sent_at = alert.sent_at or now
    if delivery.reason_to_retry and can_retry:
        alert.next_try_at = now + min(FIRST_RETRY * 2 ** min(alert.tries - 1, 10), SLOWEST_RETRY)
    else:
        alert.state = AlertState.FAILED if alert.error else AlertState.SENT


def _free_channels(now: datetime) -> QuerySet[Channel]:
    # A lease that ends later than any could was taken before the clock was set back.
    return Channel.objects.filter(Q(busy_until=None) | Q(busy_until__lte=now) | Q(busy_until__gt=now + 2 * LEASE))


def _due_alerts(name: str, now: datetime) -> QuerySet[Alert]:
    """A job's alerts keep their order, so that "recovered" never arrives before "failed"."""
    pending = Alert.objects.filter(channel=name, state=AlertState.PENDING)
    earlier = pending.filter(job_id=OuterRef("job_id"), to=OuterRef("to"), pk__lt=OuterRef("pk"))
    is_due = Q(next_try_at__lte=now) | Q(next_try_at__gt=now + 2 * SLOWEST_RETRY)
    return pending.filter(is_due, ~Exists(earlier)).order_by("id")
