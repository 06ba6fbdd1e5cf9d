"""What belongs to users, beyond Django's own tables. A user's role is the Django group of that name."""

from datetime import datetime
from hashlib import sha256

from django.conf import settings
from django.db import models

from schedapp.models.fields import EpochMicrosField


def credential_digest(credential: str) -> str:
    """Return what is stored of a token or a feed's address. They are long and random, so a quick hash is enough."""
    return sha256(credential.encode()).hexdigest()


class Token(models.Model):
    """An API token. Only its hash is kept."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.TextField(default="")
    digest = models.TextField(unique=True)
    created_at = EpochMicrosField()
    expires_at = EpochMicrosField(null=True)
    revoked_at = EpochMicrosField(null=True)

    def __str__(self) -> str:
        return self.name or f"token {self.pk}"

    def state(self, now: datetime) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= now else "active"


class Identity(models.Model):
    """Who a user is at an OpenID Connect provider. Names and email addresses can change there; the subject cannot."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identities")
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="identity_once")]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"
