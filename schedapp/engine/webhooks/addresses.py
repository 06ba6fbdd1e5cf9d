"""The secret addresses of webhooks and of external jobs, which only editors may read."""

import secrets
import uuid
from datetime import datetime

from schedapp import page_paths
from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.public_address import link_to
from schedapp.engine.secrets.keys import WrongKey
from schedapp.engine.secrets.store import decrypt, encrypt
from schedapp.engine.transactions import write_transaction
from schedapp.models import Job, PingAddress, Trigger, Webhook
from schedapp.models.account import credential_digest
from schedapp.spec.events import WEBHOOK
from schedapp.spec.problems import Conflict, InvalidInput


def address_for(trigger: Trigger, actor: Actor, now: datetime, *, rotate: bool = False) -> str:
    """Return the address, which is made if there is none yet. With `rotate`, the old one stops working."""
    actor.require_over(Role.EDITOR, trigger)
    with write_transaction():
        if not Trigger.objects.live().filter(pk=trigger.pk, automation=WEBHOOK).exists():
            raise InvalidInput(f"{trigger} is not a webhook, so it has no address; give it `webhook: true`")
        webhook = Webhook.objects.filter(trigger=trigger).first()
        if rotate or not webhook:
            audit.record(actor, now, "trigger.address_rotated" if webhook else "trigger.address_created", trigger)
            secret = secrets.token_hex(24)
            webhook = Webhook(trigger=trigger, digest=credential_digest(secret), encrypted=encrypt(secret))
            webhook.save()
    return read_address(webhook, actor)


def ping_address_for(job: Job, actor: Actor, now: datetime, *, rotate: bool = False) -> str:
    """As `address_for`, for an external job. Its secret is a UUID, as Healthchecks' clients expect."""
    actor.require_over(Role.EDITOR, job)
    with write_transaction():
        if not Job.objects.live().filter(pk=job.pk, external=True).exists():
            raise InvalidInput(f"{job} is not external, so it has no address to report to; give it `external: true`")
        stored = PingAddress.objects.filter(job=job).first()
        if rotate or not stored:
            audit.record(actor, now, "job.address_rotated" if stored else "job.address_created", job)
            secret, stored = str(uuid.uuid4()), stored or PingAddress(job=job)
            stored.digest, stored.encrypted = credential_digest(secret), encrypt(secret)
            stored.save()
    return read_address(stored, actor)


def read_address(stored: Webhook | PingAddress, actor: Actor) -> str:
    owner, path = (stored.trigger, page_paths.webhook) if isinstance(stored, Webhook) else (stored.job, page_paths.ping)
    actor.require_over(Role.EDITOR, owner)
    try:
        return link_to(path(decrypt(stored.encrypted)))
    except WrongKey:
        raise Conflict("The address still works, but this secret key cannot read it. Rotate it to see one.") from None
