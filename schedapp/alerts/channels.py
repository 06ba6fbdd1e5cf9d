"""Creates, changes, deletes and tests the channels that alerts go to."""

from datetime import datetime
from typing import Any

from schedapp import page_paths
from schedapp.alerts.apprise_services import service_of
from schedapp.alerts.deliver import try_channel
from schedapp.alerts.detect import move_cursor
from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.public_address import link_to
from schedapp.engine.secrets.store import encrypt
from schedapp.engine.transactions import write_transaction
from schedapp.models import Alert, Channel, Incident
from schedapp.models.enums import AlertState, Occasion
from schedapp.models.lookup import find_named
from schedapp.models.references import jobs_by_channel
from schedapp.spec.alerts import ChannelSpec
from schedapp.spec.digest import next_digest
from schedapp.spec.problems import InvalidInput


def find_channel(name: str) -> Channel:
    return find_named(Channel.objects.all(), name)


def missing_channels() -> dict[str, list[str]]:
    """Return the channels that jobs name and nobody has made, each with those jobs."""
    known = set(Channel.objects.values_list("name", flat=True))
    return {name: jobs for name, jobs in jobs_by_channel().items() if name not in known}


def set_channel(spec: ChannelSpec, actor: Actor, now: datetime) -> Channel:
    """Create a channel, or change the keys that were given. Alerts that are waiting for it are tried again at once."""
    actor.require(Role.ADMIN)
    url = spec.url.strip()
    service = url and service_of(url)
    with write_transaction():
        channel = Channel.objects.filter(name=spec.name).first()
        before = channel and _state(channel)
        if channel is None:
            if not url:
                raise InvalidInput("a new channel needs an address", "url")
            if not Channel.objects.exists():
                move_cursor(now)  # It stood still while there was nobody to tell.
            channel = Channel(name=spec.name, on=spec.on, created_at=now)
        if url:
            channel.encrypted, channel.service = encrypt(url), service
        for key in spec.model_fields_set & {"labels", "default", "on"}:
            setattr(channel, key, getattr(spec, key))
        if "digest" in spec.model_fields_set and spec.digest != channel.digest:
            channel.digest, channel.digest_due_at = spec.digest, next_digest(spec.digest, now)
        channel.save()
        Alert.objects.filter(channel=channel.name, state=AlertState.PENDING).update(next_try_at=now)
        after = _state(channel) | ({"url": "(replaced)"} if url and before else {})
        if after != before:
            audit.record(actor, now, "channel.updated" if before else "channel.created", channel, before, after)
    return channel


def delete_channel(channel: Channel, actor: Actor, now: datetime) -> None:
    actor.require(Role.ADMIN)
    with write_transaction():
        waiting = Alert.objects.filter(channel=channel.name, state=AlertState.PENDING)
        waiting.update(state=AlertState.FAILED, next_try_at=None, error="The channel was deleted.")
        Incident.objects.filter(channel=channel.name).delete()
        audit.record(actor, now, "channel.deleted", channel, _state(channel))
        Channel.objects.filter(pk=channel.pk).delete()


def send_test(channel: Channel, actor: Actor, now: datetime) -> Alert:
    """Send a test at once and without retries, so that whoever asked sees how it went."""
    actor.require(Role.ADMIN)
    alert = Alert(
        channel=channel.name,
        occasion=Occasion.TEST,
        title="A test from schedapp",
        body=f"{actor.name} sent this to check the channel {channel}. Nothing is wrong.\n{link_to(page_paths.ALERTS)}",
        path=page_paths.ALERTS,
        created_at=now,
    )
    try_channel(channel, alert, now, can_retry=False)
    with write_transaction():
        alert.save()
        audit.record(actor, now, "channel.tested", channel, after={"state": alert.state})
    return alert


def _state(channel: Channel) -> dict[str, Any]:
    return {key: getattr(channel, key) for key in ("service", "labels", "default", "on", "digest")}
