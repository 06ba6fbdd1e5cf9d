"""Creates, changes, deletes and tests the channels that alerts go to."""

from datetime import datetime
from typing import Any

from schedapp import page_paths
from schedapp.alerts.apprise_services import service_of
from schedapp.alerts.deliver import try_channel
from schedapp.alerts.detect import move_cursor
from schedapp.engine import audit
from schedapp.engine.access import Actor
from schedapp.engine.accounts.teams import owning_team
from schedapp.engine.public_address import link_to
from schedapp.engine.secrets.store import encrypt
from schedapp.engine.team_names import refuse_name_in_use, refuse_other_owner
from schedapp.engine.transactions import write_transaction
from schedapp.models import Alert, Channel, Incident, Job, sql
from schedapp.models.enums import AlertState, Occasion
from schedapp.models.lookup import find_named
from schedapp.models.references import jobs_by_channel
from schedapp.spec.alerts import ChannelSpec
from schedapp.spec.digest import next_digest
from schedapp.spec.problems import InvalidInput


def find_channel(name: str) -> Channel:
    return find_named(Channel.objects.all(), name)


def missing_channels() -> dict[str, list[str]]:
    """Return the channels that jobs name and that nobody has made or another team owns, each with those jobs."""
    if not (named := jobs_by_channel()):
        return {}
    with sql.reading():  # Any job may name a channel of no team, even if its members cannot see that channel.
        owners = dict(Channel.objects.values_list("name", "team"))
    teams = dict(Job.objects.live().values_list("name", "team"))
    missing = {
        name: [job for job in jobs if name not in owners or owners[name] not in (None, teams.get(job))]
        for name, jobs in named.items()
    }
    return {name: jobs for name, jobs in missing.items() if name and jobs}  # Other teams' jobs name only "".


def set_channel(spec: ChannelSpec, actor: Actor, now: datetime) -> Channel:
    """Create a channel, or change the keys that were given. Alerts that are waiting for it are tried again at once."""
    actor.require_manager_anywhere()
    url, team = spec.url.strip(), owning_team(spec.team)
    service = url and service_of(url, hosted_only=not actor.is_admin)
    with write_transaction():
        channel = Channel.objects.filter(name=spec.name).first()
        if channel and team:
            refuse_other_owner(channel, team)
        owner = channel.team if channel else team
        actor.require_manager(owner.pk if owner else None)
        before = channel and _state(channel)
        if channel is None:
            if not url:
                raise InvalidInput("a new channel needs an address", "url")
            if team:
                refuse_name_in_use(jobs_by_channel().get(spec.name, []), team, actor)
            if not Channel.objects.exists():
                move_cursor(now)  # It stood still while there was nobody to tell.
            is_first = bool(team and not team.channels.exists())
            channel = Channel(name=spec.name, team=team, default=is_first, on=spec.on, created_at=now)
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
    actor.require_manager(channel.team_id)
    with write_transaction():
        waiting = Alert.objects.filter(channel=channel.name, state=AlertState.PENDING)
        waiting.update(state=AlertState.FAILED, next_try_at=None, error="The channel was deleted.")
        Incident.objects.filter(channel=channel.name).delete()
        audit.record(actor, now, "channel.deleted", channel, _state(channel))
        Channel.objects.filter(pk=channel.pk).delete()


def send_test(channel: Channel, actor: Actor, now: datetime) -> Alert:
    """Send a test at once and without retries, so that whoever asked sees how it went."""
    actor.require_manager(channel.team_id)
    alert = Alert(
        channel=channel.name,
        team_id=channel.team_id,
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
