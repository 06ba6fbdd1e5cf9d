"""Calendar feeds of coming fires."""

from django.conf import settings
from django.db import models

from schedapp.models.fields import EpochMicrosField, JsonField


class Feed(models.Model):
    """Its address is its only credential, so just a hash of that is kept."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="feeds")
    name = models.TextField()
    digest = models.TextField(unique=True)
    filter = JsonField(default=dict)  # The fields of a `models.scope.Scope`.
    created_at = EpochMicrosField()
    created_by = models.TextField()
    revoked_at = EpochMicrosField(null=True)

    def __str__(self) -> str:
        return self.name
