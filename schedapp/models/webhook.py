"""The secret addresses of webhooks."""

from django.db import models

from schedapp.models.fields import EpochMicrosField
from schedapp.models.trigger import Trigger


class Webhook(models.Model):
    """Made when an editor first asks for the address, and deleted once the trigger is no longer a live webhook."""

    trigger = models.OneToOneField(Trigger, models.PROTECT, primary_key=True, related_name="+")
    digest = models.TextField(unique=True)  # Of the secret, by which a delivery finds its trigger.
    encrypted = models.TextField()  # The secret, so that an editor can see it again.
    # The latest delivery that was turned away, of which there is no other record.
    refused_at = EpochMicrosField(null=True)
    refusal = models.TextField(default="")
