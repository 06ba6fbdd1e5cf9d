"""What a trigger's page says of its webhook."""

from typing import Any

from schedapp.engine.access import Actor
from schedapp.engine.webhooks.addresses import read_address
from schedapp.models import Secret, Trigger, Webhook
from schedapp.spec.events import WebhookSpec
from schedapp.spec.problems import Conflict


def webhook_panel(trigger: Trigger, actor: Actor) -> dict[str, Any]:
    stored, spec = Webhook.objects.filter(trigger=trigger).first(), WebhookSpec.of(trigger.definition)
    address = ""
    why_no_address = (
        "Only editors can see its address." if stored or not actor.sees(trigger) else "It has no address yet."
    )
    if stored and actor.edits(trigger):
        try:
            address = read_address(stored, actor)
        except Conflict as error:
            why_no_address = str(error)
    lacks_secret = spec.secret and not Secret.objects.filter(name=spec.secret, team=trigger.job.team_id).exists()
    return {
        "stored": stored,
        "spec": spec,
        "address": address,
        "why_no_address": why_no_address,
        "lacks_secret": lacks_secret,
    }
