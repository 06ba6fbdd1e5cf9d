"""What belongs to users, beyond Django's own tables. A user's role is the Django group of that name."""

from django.conf import settings
from django.db import models

from schedapp.models.fields import TimeField


class Token(models.Model):
    """An API token. Only its hash is kept."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.TextField(default="")
    digest = models.TextField(unique=True)
    created_at = TimeField()
    expires_at = TimeField(null=True)
    revoked_at = TimeField(null=True)

    def __str__(self) -> str:
        return self.name or f"token {self.pk}"
