"""The secret addresses that external jobs report to."""

from django.db import models

from schedapp.models.fields import EpochMicrosField
from schedapp.models.job import Job


class PingAddress(models.Model):
    """Made when an editor first asks for it. It lasts until its job is deleted, so that a move can be undone."""

    job = models.OneToOneField(Job, models.PROTECT, primary_key=True, related_name="ping_address")
    digest = models.TextField(unique=True)  # Of the secret, by which a report finds its job.
    encrypted = models.TextField()  # The secret, so that an editor can see it again.
    reported_at = EpochMicrosField(null=True)  # Of the latest report. Unset, the job is not yet connected.
    last_report = models.TextField(default="")  # Its digest, by which a repeat is known.
    stray_at = EpochMicrosField(null=True)  # Of the latest report that came while the job had steps of its own.
