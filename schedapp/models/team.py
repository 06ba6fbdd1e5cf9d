"""Teams, and who is in them."""

from django.conf import settings
from django.db import models

from schedapp.models.fields import EpochMicrosField, JsonField


class TeamQuerySet(models.QuerySet["Team"]):
    def live(self) -> "TeamQuerySet":
        return self.filter(deleted_at=None)


class Team(models.Model):
    name = models.TextField(unique=True)
    uses_shared_workers = models.BooleanField(default=False)  # Its jobs may also run on workers of no team.
    groups = JsonField(default=dict)  # The role that each of the sign-on provider's groups has in it.
    deleted_at = EpochMicrosField(null=True)

    objects = TeamQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name


class Membership(models.Model):
    """It is stored with the users, who may be in another database than the teams. So no query may join the two."""

    team = models.ForeignKey(Team, models.DO_NOTHING, related_name="memberships", db_index=False, db_constraint=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="schedapp_memberships")
    role = models.TextField()  # The label of a `Role`: viewer, operator or editor.
    from_provider = models.BooleanField(default=False)  # A group gave it, so leaving the group ends it.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "user"], name="membership_once")]
