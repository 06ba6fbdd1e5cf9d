"""A webhook's secret address, which only editors may read."""

import secrets
from datetime import datetime

from schedapp import page_paths
from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.public_address import link_to
from schedapp.engine.secrets.keys import WrongKey
from schedapp.engine.secrets.store import decrypt, encrypt
from schedapp.engine.transactions import write_transaction
from schedapp.models import Trigger, Webhook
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


def read_address(webhook: Webhook, actor: Actor) -> str:
    actor.require_over(Role.EDITOR, webhook.trigger)
    try:
        return link_to(page_paths.webhook(decrypt(webhook.encrypted)))
    except WrongKey:
        raise Conflict("The address still works, but this secret key cannot read it. Rotate it to see one.") from None
