"""What belongs to users, beyond Django's own tables."""

from datetime import datetime
from hashlib import sha256
from typing import Literal

from django.conf import settings
from django.db import models

from schedapp.models.fields import EpochMicrosField, JsonField
from schedapp.models.team import Team


def credential_digest(credential: str) -> str:
    """Return what is stored of a token or a feed's address. They are long and random, so a quick hash is enough."""
    return sha256(credential.encode()).hexdigest()


class Grant(models.Model):
    """A user's role. It is not a Django group, since a project may have its own `editor` or `admin`."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="schedapp_grant"
    )
    role = models.TextField()  # The label of a `Role`.


class Token(models.Model):
    """An API token. Only its hash is kept."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="schedapp_tokens")
    # The only one that it acts in. It may be in another database: see `Membership`.
    team = models.ForeignKey(Team, models.DO_NOTHING, null=True, related_name="tokens", db_constraint=False)
    name = models.TextField(default="")
    digest = models.TextField(unique=True)
    created_at = EpochMicrosField()
    expires_at = EpochMicrosField(null=True)
    revoked_at = EpochMicrosField(null=True)

    def __str__(self) -> str:
        return self.name or f"token {self.pk}"

    def state(self, now: datetime) -> Literal["active", "expired", "revoked"]:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= now else "active"


class Identity(models.Model):
    """Who a user is at an OpenID Connect provider. Names and email addresses can change there; the subject cannot."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="schedapp_identities")
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="identity_once")]


class Feed(models.Model):
    """A calendar feed of coming fires. Its address is its only credential, so just a hash of that is kept."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="schedapp_feeds")
    name = models.TextField()
    digest = models.TextField(unique=True)
    filter = JsonField(default=dict)  # The fields of a `models.scope.Scope`.
    created_at = EpochMicrosField()
    created_by = models.TextField()
    revoked_at = EpochMicrosField(null=True)

    def __str__(self) -> str:
        return self.name


class Submission(models.Model):
    """A form that a browser has sent. See `web/submissions.py`."""

    digest = models.TextField(unique=True)
    received_at = EpochMicrosField()
    answer = models.TextField(default="")  # Encrypted, and empty while the first request is under way.
